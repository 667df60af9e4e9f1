"""Progress on standard error: a bar on a terminal, and a plain line now and then elsewhere."""

import math
import time
from datetime import timedelta

from rich import progress as bars

from apitest.core.result import Result
from apitest.core.status import FINDINGS
from apitest.report.terminal import make_console
from apitest.results.provenance import Provenance

_SECONDS_BETWEEN_LINES = 5.0


class RunProgress:
    def __init__(self, quiet: bool = False, budget_seconds: float | None = None, mode: str = "") -> None:
        """`mode` is named where a run has several."""
        self._mode = mode
        self._budget_seconds = math.inf if budget_seconds is None else budget_seconds
        self._console = make_console(stderr=True)
        self._console.quiet = quiet
        columns = (bars.BarColumn(), bars.TextColumn("{task.description}", markup=False))
        self._bar = bars.Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
        self._has_bar = self._console.is_interactive and not quiet
        self._task = self._bar.add_task("")
        self._total = self._ran = self._passed_over = self._findings = 0
        # Those passed over before the first result, as on resuming, say nothing about the cases to come.
        self._passed_over_at_first = 0
        self._started = self._last_line = time.monotonic()

    def __enter__(self) -> "RunProgress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._has_bar:
            self._bar.stop()
        if self._total:
            elapsed = time.monotonic() - self._started
            self._console.print(f"{self._ran:,} run in {elapsed:.1f} s, {self._ran / elapsed:,.0f}/s")

    def start(self, provenance: Provenance, total: int) -> None:
        reference = f", torch {provenance.torch}" if provenance.torch else ""
        mode = f", mode {self._mode}" if self._mode else ""
        self._console.print(f"{provenance.title}{reference}{mode}")
        self._total = total
        self._started = self._last_line = time.monotonic()
        if self._has_bar:
            self._bar.update(self._task, total=total, description=self._line())
            self._bar.start()

    def advance(self, results: list[Result], ran: int, passed_over: int) -> None:
        if not self._ran:
            self._passed_over_at_first = passed_over
        self._ran += ran
        self._passed_over = passed_over
        self._findings += sum(result.status in FINDINGS for result in results)
        if self._has_bar:
            self._bar.update(self._task, completed=self._ran + passed_over, description=self._line())
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._console.print(self._line())

    def _line(self) -> str:
        done = self._ran + self._passed_over
        total = max(self._total, done)
        elapsed = max(time.monotonic() - self._started, 1e-9)
        rate, done_per_second = self._ran / elapsed, (done - self._passed_over_at_first) / elapsed
        needed = (total - done) / done_per_second if done_per_second else math.inf
        seconds = min(needed, max(0.0, self._budget_seconds - elapsed))
        left = timedelta(seconds=round(seconds)) if math.isfinite(seconds) else "?"
        return f"{done:,}/{total:,}, {self._findings:,} findings, {rate:,.0f}/s, {left} left"
