"""One worker process, seen from the coordinator: starting it, watching it, and replacing it."""

import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import Any, TypeVar

import pebble
import psutil

from apitest.engine import worker
from apitest.engine.deaths import Death, fatal_signal_in_hand
from apitest.engine.job import Job
from apitest.engine.journal import Journal
from apitest.errors import ApitestError, IncompleteError
from apitest.results.provenance import Provenance
from apitest.results.result import Result
from apitest.settings import Settings

T = TypeVar("T")

_POLL_SECONDS = 0.05
_STUCK_SECONDS = 0.1
_MOST_SLOWDOWN = 4
_START_SECONDS = 300
_START_ATTEMPTS = 3
# How long a dying worker gets to print its stack, and pebble to notice how it died.
_GRACE_SECONDS = 2.0

# pebble notices deaths and shuts down at this pace; its default would dominate the cost of a restart.
pebble.CONSTS.sleep_unit = 0.01


class Stopped(Exception):
    """The run is being stopped."""


class WorkerProcess:
    """Each has a pebble pool to itself: workers of one pool share a lock, which a killed one can take with it."""

    def __init__(
        self, context: BaseContext, scratch: Path, settings: Settings, memory_budget: int, stop: threading.Event
    ) -> None:
        self._context = context
        self._journal = Journal(scratch)
        self._settings = settings
        self._memory_budget = memory_budget
        self._stop = stop
        self._pool: pebble.ProcessPool | None = None
        self._process: psutil.Process | None = None

    def describe_build(self) -> Provenance:
        self._start()
        return self._finished(self._schedule(worker.describe_build, self._settings))

    def run(self, jobs: Sequence[Job], settings: Settings | None = None) -> tuple[list[Result | None], Death | None]:
        """The results so far, and the death that ended the next job if there was one."""
        for _ in range(_START_ATTEMPTS):
            self._start()
            self._journal.clear()
            try:
                death = self._watch(self._schedule(worker.run_jobs, list(jobs), settings or self._settings), jobs)
            except BrokenProcessPool:
                death = Death(self._journal.position().stage, -signal.SIGKILL, "", 0.0)
            results = self._journal.results()
            if death is None:
                return results, None
            self.retire()
            if len(results) == len(jobs):
                return results, None
            # A worker that died while idle is no case's fault.
            if self._journal.position().steps:
                return results, death
        raise IncompleteError(f"workers keep dying before their first case: {self._journal.last_output()[-2000:]}")

    def retire(self) -> None:
        """Ends the process, so that the next job gets a fresh one."""
        if self._pool is not None:
            self._pool.stop()
            self._signal(signal.SIGKILL)
            self._pool.join()
        self._pool = self._process = None

    def _start(self) -> None:
        if self._pool is not None and self._is_alive():
            return
        for _ in range(_START_ATTEMPTS):
            self.retire()
            self._journal.clear()
            self._pool = pebble.ProcessPool(max_workers=1, context=self._context)
            try:
                task = self._schedule(worker.start, self._journal, self._settings, self._memory_budget)
                self._process = psutil.Process(self._finished(task))
                return
            except (Stopped, ApitestError):
                raise
            except (BrokenProcessPool, pebble.ProcessExpired, psutil.NoSuchProcess, EOFError, ConnectionError):
                output = self._journal.last_output()
            except Exception as error:
                raise IncompleteError(f"a worker cannot start: {type(error).__name__}: {error}") from error
        raise IncompleteError(f"workers die while loading the frameworks; try `import paddle, torch`\n{output}".strip())

    def _schedule(self, task: Callable[..., T], *args: Any) -> "Future[T]":
        assert self._pool is not None
        try:
            return self._pool.schedule(task, args)
        except RuntimeError as error:
            raise BrokenProcessPool from error

    def _is_done(self, future: "Future[Any]") -> bool:
        if self._stop.is_set():
            raise Stopped
        return bool(wait([future], _POLL_SECONDS).done)

    def _finished(self, future: "Future[T]") -> T:
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_done(future):
            if time.monotonic() > deadline:
                raise TimeoutError(f"no answer within {_START_SECONDS} s")
        return future.result()

    def _watch(self, future: "Future[None]", jobs: Sequence[Job]) -> Death | None:
        """pebble can only time a whole batch, and does not notice an exit with status 0. This does both."""
        position, since = self._journal.position(), time.monotonic()
        busy_before = self._busy_seconds()
        shortest_limit = min(job.time_limit for job in jobs)
        exit_code: int | None = 0
        while not self._is_done(future) and self._is_alive():
            if (latest := self._journal.position()) != position:
                position, since, busy_before = latest, time.monotonic(), self._busy_seconds()
            waited = time.monotonic() - since
            is_stuck = waited > shortest_limit or (waited > _STUCK_SECONDS and self._is_asleep())
            if is_stuck and self._process and (number := fatal_signal_in_hand(self._process.pid)):
                return Death(position.stage, -number, self._journal.last_output(), waited)
            # Time spent waiting for a core hardly counts, so that a loaded machine does not turn slow into hung.
            used = waited if self._is_asleep() else max(self._busy_seconds() - busy_before, waited / _MOST_SLOWDOWN)
            used = min(used, waited)
            if used > shortest_limit and used > jobs[min(len(self._journal.results()), len(jobs) - 1)].time_limit:
                # Paddle's handler prints the native stack for this signal.
                self._signal(signal.SIGABRT)
                exit_code = None
                break
        seconds = time.monotonic() - since
        if wait([future], _GRACE_SECONDS).done:
            error = future.exception()
            if error is None and exit_code is not None:
                return None
            if isinstance(error, pebble.ProcessExpired):
                exit_code = None if exit_code is None else error.exitcode
            elif isinstance(error, BrokenProcessPool):
                raise error
            elif error is not None:
                raise IncompleteError(f"a worker failed: {type(error).__name__}: {error}") from error
        return Death(self._journal.position().stage, exit_code, self._journal.last_output(), seconds)

    def _is_alive(self) -> bool:
        return self._state() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)

    def _is_asleep(self) -> bool:
        return self._state() == psutil.STATUS_SLEEPING

    def _busy_seconds(self) -> float:
        with suppress(psutil.NoSuchProcess):
            if self._process is not None:
                return sum(self._process.cpu_times()[:2])
        return 0.0

    def _state(self) -> str:
        with suppress(psutil.NoSuchProcess):
            if self._process is not None:
                return self._process.status()
        return psutil.STATUS_DEAD

    def _signal(self, number: int) -> None:
        # psutil first checks that the id has not passed to another process.
        if self._process is not None:
            with suppress(psutil.NoSuchProcess):
                self._process.send_signal(number)
