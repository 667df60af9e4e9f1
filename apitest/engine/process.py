"""A slot's worker, seen from the coordinator: starting it, watching it, and replacing it."""

import math
import os
import shutil
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from apitest.core.errors import ApitestError, IncompleteError
from apitest.core.result import Result
from apitest.core.settings import Settings
from apitest.engine import sanitizer
from apitest.engine.admission import Grant
from apitest.engine.deaths import Death
from apitest.engine.job import Job
from apitest.engine.journal import Journal, Position
from apitest.engine.launching import START_SECONDS, Launcher
from apitest.engine.remote import Remote, WorkerDied, start_supervisor
from apitest.engine.watchdog import Watchdog
from apitest.engine.worker import CaseWorker, Worker, WorkerState
from apitest.results.provenance import Provenance

# Is offered the last jobs of a slow batch, and says whether another slot takes them.
HandOver = Callable[[Sequence[Job]], bool]

_POLL_SECONDS = 0.1
_START_ATTEMPTS = 3
# How long a hung worker gets to print its stack.
_GRACE_SECONDS = 5.0
# The least work that is worth a new worker's start.
_FORK_WORTH_SECONDS, _SPAWN_WORTH_SECONDS = 0.1, 10.0


class Stopped(Exception):
    """The run is being stopped."""


class OutOfTime(Stopped):
    """The worker was ended at a deadline. That is no fault of the job that it was running."""

    # Of the first jobs, which were finished by then.
    results: Sequence[Result | None] = ()


class CannotStart(IncompleteError):
    pass


class BatchOutcome(NamedTuple):
    # Of the first jobs; None where the variation did not apply.
    results: list[Result | None]
    # What ended the next job.
    death: Death | None = None
    # Whether the last of the results left the process unfit for more.
    is_broken: bool = False


class WorkerProcess:
    def __init__(self, scratch: Path, settings: Settings, pinning: dict[str, str]) -> None:
        self._journal = Journal(scratch)
        self._settings = settings
        self._launcher = Launcher(settings, pinning)
        self.stopped = threading.Event()
        self._supervisor: socket.socket | None = None
        self._remote: Remote | None = None
        # Whether the process has run a job.
        self._is_used = False
        self._deadline = math.inf

    @contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        """At that `time.monotonic`, the worker is ended and the block is left."""
        outer, self._deadline = self._deadline, deadline
        try:
            with suppress(OutOfTime):
                yield
        finally:
            self._deadline = outer

    def check_deadline(self) -> None:
        if time.monotonic() >= self._deadline:
            self.retire()
            raise OutOfTime

    def describe_build(self) -> Provenance:
        for _ in range(_START_ATTEMPTS):
            remote = self.start()
            remote.call(CaseWorker.describe_build)
            with suppress(WorkerDied):
                build: Provenance = self._answer(remote)
                return build
            self.retire()
        raise CannotStart("workers die as soon as they have started")

    def run(self, jobs: Sequence[Job], grant: Grant, hand_over: HandOver | None = None) -> BatchOutcome:
        for _ in range(_START_ATTEMPTS):
            own = list(jobs)
            ending = self._run_batch(own, grant, hand_over)
            if ending is not WorkerState.HEALTHY:
                self.retire()
            # The worker may have begun on jobs that were being handed over.
            results = self._journal.results()
            if not isinstance(ending, Death) or len(results) >= len(own):
                is_broken = ending is WorkerState.BROKEN and len(results) <= len(own)
                return BatchOutcome(results[: len(own)], None, is_broken)
            # A worker that died while idle is no case's fault.
            if self._journal.position().steps:
                return BatchOutcome(results, ending)
        raise CannotStart(f"workers keep dying before their first case: {self._journal.last_output()[-2000:]}")

    def apply(self, task: str, items: list[Any], grant: Grant, seconds: float) -> Any:
        """What `Worker.apply` returns, or a `Death`."""
        remote = self.start(kind=Worker)
        remote.call(Worker.apply, task, items, grant)
        return self._watch(remote, lambda _: seconds)

    def start(self, settings: Settings | None = None, kind: type[Worker] = CaseWorker) -> Remote:
        """Does nothing if a worker is running. Other settings than the slot's hold until it is retired."""
        self.check_deadline()
        if self._remote is not None and not self._remote.poll(0):
            return self._remote
        for _ in range(_START_ATTEMPTS):
            self.retire()
            if self.stopped.is_set():
                raise Stopped
            try:
                return self._launch(kind, settings or self._settings)
            except (WorkerDied, EOFError, ConnectionError, InterruptedError):
                continue
            except IncompleteError as error:
                raise CannotStart(str(error)) from error
            except (Stopped, ApitestError):
                raise
            except TimeoutError as error:
                raise CannotStart(f"a worker cannot start: {error}") from error
            except Exception as error:
                raise CannotStart(f"a worker cannot start: {type(error).__name__}: {error}") from error
        output = "\n".join([self._journal.last_output()[-2000:], *sanitizer.take_report(self._journal.sanitizer_path)])
        raise CannotStart(f"workers die while loading the frameworks; try `import paddle, torch`\n{output}".strip())

    def retire(self) -> None:
        """Ends the process, so that the next job gets a fresh one."""
        if self._remote is not None:
            self._remote.close()
        self._remote, self._is_used = None, False

    def close(self) -> None:
        """Ends the supervisor too."""
        self.retire()
        if self._supervisor is not None:
            self._supervisor.close()

    def retire_if_used(self) -> None:
        if self._is_used:
            self.retire()

    def stop(self) -> None:
        """From any thread: whatever waits for this worker raises `Stopped`."""
        self.stopped.set()
        self._launcher.cancel()
        if remote := self._remote:
            remote.kill()

    def _launch(self, kind: type[Worker], settings: Settings) -> Remote:
        temporary, log = self._journal.folder / "tmp", self._journal.sanitizer_path
        shutil.rmtree(temporary, ignore_errors=True)
        temporary.mkdir(exist_ok=True)
        self._journal.clear()
        log.unlink(missing_ok=True)
        if not self._launcher.forks:
            # A card's worker shares nothing with the one before it.
            self.close()
        if self._supervisor is None or self._supervisor.fileno() < 0:
            wrapper = () if self._launcher.forks else sanitizer.command(self._settings.sanitizer)
            self._supervisor = start_supervisor(self._launcher, wrapper, log)
        remote = self._remote = Remote(self._supervisor)
        try:
            remote.pid = self._answer(remote)
            remote.call(kind, self._journal, settings, temporary)
            self._answer(remote)
        except Exception:
            self.close()
            raise
        return remote

    def _waiting(self, remote: Remote) -> Iterator[None]:
        """Yields now and then, until the worker has answered or ended."""
        while not self.stopped.is_set() and not remote.poll(_POLL_SECONDS):
            self.check_deadline()
            self._journal.cap_output()
            yield
        if self.stopped.is_set():
            raise Stopped

    def _answer(self, remote: Remote) -> Any:
        deadline = time.monotonic() + START_SECONDS
        for _ in self._waiting(remote):
            if time.monotonic() > deadline:
                raise CannotStart(f"a worker does not start within {START_SECONDS} s")
        return remote.answer()

    def _run_batch(self, jobs: list[Job], grant: Grant, hand_over: HandOver | None) -> WorkerState | Death:
        """Jobs that are handed over are taken off the list."""
        remote = self.start()
        self._journal.clear(len(jobs))
        self._is_used = True
        remote.call(CaseWorker.run_jobs, jobs, grant)
        began, worth = time.monotonic(), _FORK_WORTH_SECONDS if self._launcher.forks else _SPAWN_WORTH_SECONDS

        def offer(position: Position) -> None:
            """Half of the jobs that are still to begin, if at the rate so far they would take long."""
            begun = position.done + 1
            kept = begun + (len(jobs) - begun) // 2
            is_slow = (time.monotonic() - began) / begun * (len(jobs) - kept) > worth
            if hand_over is not None and position.steps and is_slow and hand_over(jobs[kept:]):
                self._journal.set_limit(kept)
                del jobs[kept:]

        try:
            ending: WorkerState | Death = self._watch(
                remote, lambda done: jobs[min(done, len(jobs) - 1)].time_limit, offer
            )
        except OutOfTime as stop:
            stop.results = self._journal.results()[: len(jobs)]
            raise
        except (Stopped, ApitestError):
            raise
        except OSError as error:
            cause = error.strerror or error
            raise IncompleteError(f"a worker cannot write to {self._journal.folder}: {cause}") from None
        except Exception as error:
            raise IncompleteError(f"a worker failed: {type(error).__name__}: {error}") from error
        return ending

    def _watch(
        self,
        remote: Remote,
        time_limit: Callable[[int], float],
        on_progress: Callable[[Position], None] = lambda _: None,
    ) -> Any:
        """The call's answer, or a `Death`. `time_limit` is for any one stage, given the number of jobs done."""
        watchdog = Watchdog(remote.pid)
        try:
            for _ in self._waiting(remote):
                position = self._journal.position()
                watchdog.observe(position)
                if watchdog.is_past(time_limit(position.done)):
                    seconds = watchdog.waited
                    # Paddle's handler prints the native stack for this signal.
                    with suppress(ProcessLookupError):
                        os.kill(remote.pid, signal.SIGABRT)
                    remote.poll(_GRACE_SECONDS)
                    return self._death(None, seconds)
                on_progress(position)
            return remote.answer()
        except WorkerDied as death:
            return self._death(death.exit_code, watchdog.waited)

    def _death(self, exit_code: int | None, seconds: float) -> Death:
        self.retire()
        output = "\n".join([self._journal.last_output(), *sanitizer.take_report(self._journal.sanitizer_path)])
        position = self._journal.position()
        return Death(position.stage, exit_code, output, seconds, position.draw)
