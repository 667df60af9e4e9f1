"""A lane's worker, seen from the coordinator: starting it, watching it, and replacing it."""

import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from apitest.core.errors import ApitestError, IncompleteError
from apitest.core.result import Result
from apitest.core.settings import Settings
from apitest.engine import sanitizer, worker
from apitest.engine.admission import Grant
from apitest.engine.deaths import Death
from apitest.engine.job import Job
from apitest.engine.journal import Journal, Position
from apitest.engine.launching import START_SECONDS, Launcher
from apitest.engine.remote import Remote, has_answer
from apitest.engine.watchdog import StuckInHandler, Watchdog
from apitest.engine.worker import Condition
from apitest.results.provenance import Provenance

T = TypeVar("T")
# Is offered the last jobs of a slow batch, and says whether another lane takes them.
HandOver = Callable[[Sequence[Job]], bool]

_POLL_SECONDS = 0.1
_START_ATTEMPTS = 3
# How long a hung worker gets to print its stack.
_GRACE_SECONDS = 5.0
# The least work that is worth a new worker's start.
_FORK_WORTH_SECONDS, _SPAWN_WORTH_SECONDS = 0.1, 10.0


class Stopped(Exception):
    """The run is being stopped."""


class CannotStart(IncompleteError):
    pass


class Ran(NamedTuple):
    # Of the first jobs; None where the variation did not apply.
    results: list[Result | None]
    # What ended the next job.
    death: Death | None = None
    # Whether the last of the results left the process unfit for more.
    is_spoiled: bool = False


class WorkerProcess:
    def __init__(self, scratch: Path, settings: Settings, pinning: dict[str, str]) -> None:
        self._journal = Journal(scratch)
        self._settings = settings
        log = self._journal.sanitizer_path
        wrapper = sanitizer.write_wrapper(settings.sanitizer, log) if settings.sanitizer else None
        self._launcher = Launcher(settings, pinning, wrapper)
        self._news = threading.Event()
        self.stopped = threading.Event()
        self._remote: Remote | None = None
        self._pid = 0
        # Whether the process has run a job.
        self._is_used = False

    def describe_build(self) -> Provenance:
        for _ in range(_START_ATTEMPTS):
            with suppress(BrokenProcessPool):
                return self._answer(self.start().call(worker.describe_build))
            self.retire()
        raise CannotStart("workers die as soon as they have started")

    def run(self, jobs: Sequence[Job], grant: Grant, hand_over: HandOver | None = None) -> Ran:
        for _ in range(_START_ATTEMPTS):
            remote, own = self.start(), list(jobs)
            self._journal.clear(len(own))
            self._is_used = True
            try:
                ending = self._watch(remote.call(worker.run_jobs, list(jobs), grant), own, hand_over)
            except BrokenProcessPool:
                self.retire()
                continue
            if ending is not Condition.FIT:
                self.retire()
            # The worker may have begun on jobs that were being handed over.
            results = self._journal.results()
            if not isinstance(ending, Death) or len(results) >= len(own):
                return Ran(results[: len(own)], None, ending is Condition.SPOILED and len(results) <= len(own))
            # A worker that died while idle is no case's fault.
            if self._journal.position().steps:
                return Ran(results, ending)
        raise CannotStart(f"workers keep dying before their first case: {self._journal.last_output()[-2000:]}")

    def start(self, settings: Settings | None = None) -> Remote:
        """Does nothing if a worker is running. Other settings than the lane's hold until it is retired."""
        if self._remote is not None and self._remote.is_alive:
            return self._remote
        temporary = self._journal.folder / "tmp"
        for _ in range(_START_ATTEMPTS):
            self.retire()
            if self.stopped.is_set():
                raise Stopped
            try:
                shutil.rmtree(temporary, ignore_errors=True)
                temporary.mkdir(exist_ok=True)
                self._journal.clear()
                self._journal.sanitizer_path.unlink(missing_ok=True)
                remote = self._remote = Remote(self._launcher, self._news)
                self._pid = self._answer(
                    remote.call(worker.start, self._journal, settings or self._settings, temporary)
                )
                assert remote.child is not None
                remote.child.group = self._pid
                return remote
            except BrokenProcessPool as error:
                if not isinstance(error.__cause__, (type(None), EOFError, ConnectionError, InterruptedError)):
                    raise CannotStart(f"a worker cannot start: {error.__cause__}") from error
            except IncompleteError as error:
                raise CannotStart(str(error)) from error
            except (Stopped, ApitestError):
                raise
            except Exception as error:
                raise CannotStart(f"a worker cannot start: {type(error).__name__}: {error}") from error
        output = "\n".join([self._journal.last_output()[-2000:], *sanitizer.take_report(self._journal.sanitizer_path)])
        raise CannotStart(f"workers die while loading the frameworks; try `import paddle, torch`\n{output}".strip())

    def retire(self) -> None:
        """Ends the process, so that the next job gets a fresh one."""
        if self._remote is not None:
            self._remote.close()
        self._remote, self._is_used = None, False

    def retire_if_used(self) -> None:
        if self._is_used:
            self.retire()

    def stop(self) -> None:
        """From any thread: whatever waits for this worker raises `Stopped`."""
        self.stopped.set()
        self._news.set()
        self._launcher.cancel()
        if remote := self._remote:
            remote.kill()

    def _await_news(self, future: "Future[Any]") -> bool:
        """Waits a moment. False once the task has an answer or the process has ended."""
        assert self._remote is not None
        self._news.clear()
        if not has_answer(future) and self._remote.is_alive and not self.stopped.is_set():
            self._news.wait(_POLL_SECONDS)
        if self.stopped.is_set():
            raise Stopped
        if future.done() and not has_answer(future):
            # The channel is broken, so a process that still lives is of no use.
            self._remote.kill()
        return not has_answer(future) and self._remote.is_alive

    def _answer(self, future: "Future[T]") -> T:
        deadline = time.monotonic() + START_SECONDS
        while self._await_news(future):
            self._journal.stem_flood()
            if time.monotonic() > deadline:
                raise CannotStart(f"a worker does not start within {START_SECONDS} s")
        if not has_answer(future):
            raise BrokenProcessPool
        return future.result()

    def _watch(self, future: "Future[Condition]", jobs: list[Job], hand_over: HandOver | None) -> Condition | Death:
        """Jobs that are handed over are taken off the list."""
        assert self._remote is not None
        assert self._remote.child is not None
        watchdog, began = Watchdog(self._pid), time.monotonic()
        while self._await_news(future):
            position = self._journal.position()
            self._journal.stem_flood()
            try:
                watchdog.observe(position)
            except StuckInHandler as stuck:
                return self._death(-stuck.number, watchdog.waited)
            if watchdog.is_past(jobs[min(position.done, len(jobs) - 1)].time_limit):
                seconds = watchdog.waited
                # Paddle's handler prints the native stack for this signal.
                with suppress(ProcessLookupError):
                    os.kill(self._pid, signal.SIGABRT)
                self._remote.child.join(_GRACE_SECONDS)
                return self._death(None, seconds)
            if hand_over is not None and position.steps:
                self._offer(jobs, position, time.monotonic() - began, hand_over)
        if not has_answer(future):
            return self._death(self._remote.child.exitcode, watchdog.waited)
        if isinstance(error := future.exception(), OSError):
            raise IncompleteError(f"a worker cannot write to {self._journal.folder}: {error.strerror or error}")
        if error is not None and not isinstance(error, ApitestError):
            raise IncompleteError(f"a worker failed: {type(error).__name__}: {error}") from error
        return future.result()

    def _offer(self, jobs: list[Job], position: Position, seconds: float, hand_over: HandOver) -> None:
        """Half of the jobs that are still to begin, if at the pace so far they would take long."""
        begun = position.done + 1
        kept = begun + (len(jobs) - begun) // 2
        worth = _FORK_WORTH_SECONDS if self._launcher.forks else _SPAWN_WORTH_SECONDS
        if seconds / begun * (len(jobs) - kept) > worth and hand_over(jobs[kept:]):
            self._journal.set_limit(kept)
            del jobs[kept:]

    def _death(self, exit_code: int | None, seconds: float) -> Death:
        output = "\n".join([self._journal.last_output(), *sanitizer.take_report(self._journal.sanitizer_path)])
        return Death(self._journal.position().stage, exit_code, output, seconds)
