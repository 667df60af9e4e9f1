"""Telling a worker that is stuck from one that is slow."""

import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

from apitest.engine.deaths import FATAL_SIGNALS
from apitest.engine.journal import Position
from apitest.engine.remote import WorkerDied

# Paddle's handler needs a tenth of a second to print a stack.
_HANDLER_SECONDS = 3.0


class Watchdog:
    """It asks the system about the worker only while that stays in one stage."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._steps = -1
        self._since = time.monotonic()
        # The clock and the worker's CPU time at the last look.
        self._last: tuple[float, float] | None = None
        # The seconds that count against the stage, and their count when the worker was first seen in a handler.
        self._used = 0.0
        self._used_before_handler: float | None = None

    @property
    def waited(self) -> float:
        """Since the worker was first seen in its present stage."""
        return time.monotonic() - self._since

    def observe(self, position: Position) -> None:
        now = time.monotonic()
        if position.steps != self._steps:
            self._steps, self._since = position.steps, now
            self._last, self._used, self._used_before_handler = None, 0.0, None
            return
        with suppress(psutil.Error):
            process = psutil.Process(self._pid)
            busy, state = sum(process.cpu_times()[:2]), process.status()
            before, busy_before = self._last or (self._since, busy)
            # Time spent waiting for a core does not count, so that a loaded machine does not turn slow into hung.
            self._used += min(now - before, busy - busy_before) if state == psutil.STATUS_RUNNING else now - before
            self._last = now, busy
            if (number := _fatal_signal_in_hand(self._pid)) is None:
                self._used_before_handler = None
            elif self._used_before_handler is None:
                self._used_before_handler = self._used
            elif state == psutil.STATUS_SLEEPING or self._used - self._used_before_handler > _HANDLER_SECONDS:
                # Paddle's handler allocates, so on a damaged heap it may never return.
                raise WorkerDied(-number)

    def is_past(self, time_limit: float) -> bool:
        return self._used > time_limit and self._used_before_handler is None


def _fatal_signal_in_hand(pid: int) -> int | None:
    """Linux shows the signal whose handler runs by blocking it meanwhile."""
    with suppress(OSError):
        if blocked := re.search(r"^SigBlk:\s*(\w+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE):
            numbers = [number for number in (signal.SIGWINCH, *FATAL_SIGNALS) if int(blocked[1], 16) >> number - 1 & 1]
            # Starting a thread or a process blocks every signal for a moment.
            if numbers and signal.SIGWINCH not in numbers:
                return int(numbers[0])
    return None
