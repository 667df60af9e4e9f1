"""Further tries in a child process, since a reduced program or a deleted pass may crash where the case did not."""

import gc
import mmap
import os
import pickle
import select
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from apitest.core.modes import mode_of
from apitest.core.outcome import EnterStage
from apitest.core.reason import Kind, Reason
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict

T = TypeVar("T")

_STAGES = list(Stage)
_FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)
# A child that stays in one stage for so many seconds is given up.
_PATIENCE = 60


def in_child(trial: Trial, work: Callable[[EnterStage], T]) -> T | Verdict:
    """What `work` gives, or else a verdict on how it ended."""
    if not _can_fork(trial.settings):
        return _attempt(work, trial.enter)
    # The child's stage, and a count of its changes.
    position = mmap.mmap(-1, 2)

    def enter(stage: Stage) -> None:
        position[:] = bytes([_STAGES.index(stage), (position[1] + 1) % 256])

    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if not child:
        try:
            # An executor that is destroyed here would wait for threads that only the parent has.
            gc.freeze()
            for number in _FATAL_SIGNALS:
                # Paddle's handler would spend long on a stack trace.
                signal.signal(number, signal.SIG_DFL)
            with open(writing, "wb") as pipe:
                pickle.dump(_attempt(work, enter), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    answer = b""
    with open(reading, "rb") as source:
        try:
            answer = source.read() if _has_answered(reading, position, trial.enter) else b""
        finally:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with suppress(EOFError, pickle.UnpicklingError):
        given: T | Verdict = pickle.loads(answer)
        return given
    stage = _STAGES[position[0]]
    if -code in _FATAL_SIGNALS and stage in (Stage.FORWARD, Stage.BACKWARD):
        return Verdict(Status.CRASH, stage, Reason(Kind.SIGNAL, signal=signal.Signals(-code).name))
    return Verdict.stated(Status.REFERENCE_ERROR, stage, "a further try gave no answer")


def _can_fork(settings: Settings) -> bool:
    """A card or a pool of threads does not survive it, and torch's autograd starts a thread for each card."""
    torch = sys.modules.get("torch")
    has_card_threads = torch is not None and mode_of(settings.mode).has_backward and torch.cuda.device_count() > 0
    return settings.device == settings.reference_device == "cpu" and settings.threads == 1 and not has_card_threads


def _attempt(work: Callable[[EnterStage], T], enter: EnterStage) -> T | Verdict:
    try:
        return work(enter)
    except Exception as error:
        return Verdict.stated(Status.REFERENCE_ERROR, Stage.COMPARE, f"a further try raised {type(error).__name__}")


def _has_answered(pipe: int, position: mmap.mmap, enter: EnterStage) -> bool:
    """It keeps the watchdog from taking the wait for a hang."""
    last, seconds = position[:], 0
    while seconds < _PATIENCE:
        enter(Stage.COMPARE)
        if select.select([pipe], [], [], 1.0)[0]:
            return True
        last, seconds = position[:], seconds + 1 if position[:] == last else 0
    return False
