"""Further tries in a child process, since a reduced program or a deleted pass may crash where the case did not."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any

from apitest.core.modes import mode_of
from apitest.core.outcome import EnterStage, describe_error
from apitest.core.reason import Kind, Reason
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict

_FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)
# A child that stays in one stage for so many seconds is given up.
_PATIENCE = 120


class Child:
    """Calls `work(enter, *request)`. One process serves until it dies, since a fork costs several small tries."""

    def __init__(self, trial: Trial, work: Callable[..., Any]) -> None:
        self._work, self._enter, self._can_fork = work, trial.enter, _can_fork(trial.settings)
        self._process: tuple[int, Connection] | None = None

    def ask(self, *request: Any) -> Any:
        """What the work gives, or else a `Verdict` on how it ended."""
        if not self._can_fork:
            return self._attempt(self._enter, request)
        _, pipe = self._process = self._process or self._start()
        stage = Stage.INPUTS
        try:
            pipe.send(request)
            while self._has_spoken(pipe):
                if not isinstance(answer := pipe.recv(), Stage):
                    return answer
                stage = answer
        except (EOFError, OSError):
            pass
        if (number := -self.close()) in _FATAL_SIGNALS and stage in (Stage.FORWARD, Stage.BACKWARD):
            return Verdict(Status.CRASH, stage, Reason(Kind.SIGNAL, signal=signal.Signals(number).name))
        return Verdict.stated(Status.REFERENCE_ERROR, stage, "a further try gave no answer")

    def close(self) -> int:
        """Gives the exit code."""
        if self._process is None:
            return 0
        (pid, pipe), self._process = self._process, None
        pipe.close()
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _start(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            pid = os.fork()
        if pid:
            theirs.close()
            return pid, ours
        try:
            ours.close()
            # An executor that is destroyed here would wait for threads that only the parent has.
            gc.freeze()
            for number in _FATAL_SIGNALS:
                # Paddle's handler would spend long on a stack trace.
                signal.signal(number, signal.SIG_DFL)
            while True:
                theirs.send(self._attempt(theirs.send, theirs.recv()))
        finally:
            os._exit(0)

    def _attempt(self, enter: EnterStage, request: tuple[Any, ...]) -> Any:
        try:
            return self._work(enter, *request)
        except Exception as error:
            return Verdict.stated(Status.REFERENCE_ERROR, Stage.COMPARE, describe_error(error))

    def _has_spoken(self, pipe: Connection) -> bool:
        for _ in range(_PATIENCE):
            # So that the watchdog does not take the wait for a hang.
            self._enter(Stage.COMPARE)
            if pipe.poll(1.0):
                return True
        return False


def _can_fork(settings: Settings) -> bool:
    """A card or a pool of threads does not survive it, and torch's autograd starts a thread for each card."""
    torch = sys.modules.get("torch")
    has_card_threads = torch is not None and mode_of(settings.mode).has_backward and torch.cuda.device_count() > 0
    return settings.device == settings.reference_device == "cpu" and settings.threads == 1 and not has_card_threads
