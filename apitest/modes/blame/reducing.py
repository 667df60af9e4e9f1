"""From a finding of steps to its `Reduction`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from apitest.backends.paddle.to_static import forget_programs
from apitest.cases.printer import format_case
from apitest.core.instructions import Slot
from apitest.core.outcome import EnterStage
from apitest.core.reason import Kind, Reduction
from apitest.core.status import Status
from apitest.core.wording import describe_blame
from apitest.modes.blame.child import in_child
from apitest.modes.blame.mechanisms import mechanism_at_fault
from apitest.modes.blame.parts import Part, Parts
from apitest.modes.blame.search import fewest_calls
from apitest.modes.trial import Checked, Trial
from apitest.ops.autograd.gradients import TAKE_GRADIENTS
from apitest.oracle.verdict import Verdict
from apitest.results.causes import generalised

Check = Callable[[Trial], Checked]

# A count and not a time, so that a finding is reduced alike in every run.
_MOST_TRIES = 80
_LONGEST_SHOWN = 3000


def checked_in_child(check: Check, trial: Trial) -> Checked:
    return Checked(in_child(trial, lambda enter: check(trial._replace(enter=enter)).verdict))


def with_reduction(check: Check, trial: Trial, verdict: Verdict) -> Verdict:
    reducer = _Reducer(check, trial._replace(is_retry=True), verdict)
    if not reducer.kept:
        return verdict
    # A child cannot end the threads of the executors that this holds.
    forget_programs()
    reducer.reduce()
    found, left = reducer.reduction(), reducer.verdict
    lines = [f"blame: {describe_blame(found)}", f"reduced to: {found.case[:_LONGEST_SHOWN]}", f"  {left.message}"]
    detail = "\n".join(filter(None, [*(lines if reducer.part else lines[:1]), verdict.detail]))
    return replace(verdict, detail=detail).amended(reduction=found)


class _Reducer:
    """It holds the last part that failed, which is the smallest."""

    def __init__(self, check: Check, trial: Trial, verdict: Verdict) -> None:
        self._check, self._trial, self._whole = check, trial, verdict
        self._parts = Parts(trial)
        self.kept, self.verdict = self._parts.computing, verdict
        self.part: Part | None = None
        self._takes_gradients = [number for number in self.kept if self._parts.calls[number].api in TAKE_GRADIENTS]
        self._tried: dict[tuple[tuple[int, ...], frozenset[Slot]], bool] = {}

    def reduce(self) -> None:
        if self._whole.suspect in self.kept and self._fails([self._whole.suspect]):
            return
        if self._takes_gradients:
            # The check's own backward pass shows a wrong gradient too, and at the step that has it.
            self._fails([number for number in self.kept if number < self._takes_gradients[0]])
        fewest_calls(self.kept, self._fails)
        dropped = frozenset[Slot]()
        if self._fails(self.kept) and self.part:
            for slot in (outputs := self.part.outputs):
                if len(dropped) + 1 < len(outputs) and self._fails(self.kept, dropped | {slot}):
                    dropped |= {slot}

    def reduction(self) -> Reduction:
        calls, draw = [self._parts.calls[number] for number in self.kept], self._trial.draw
        step = self._parts.origins[self.kept[-1]][0]
        graph_pass, library = mechanism_at_fault(self._trial, self._reduced, self._check, len(calls) == 1)
        reason = self.verdict.amended(note=draw.note, special=draw.special).reason
        assert reason is not None
        case = format_case(self.part.case) if self.part else self._trial.source.text
        apis = tuple(call.api for call in calls)
        found = Reduction(step, apis[-1], case, apis, self.verdict.stage, reason, graph_pass, library)
        source = self._trial.source
        recording = source.recording and source.recording()
        origin = recording and recording.origins.get(source.case.steps[step].name or str(step))
        return replace(found, source=origin.source, layer=origin.layer) if origin else found

    def _reduced(self, enter: EnterStage) -> Trial:
        return (self.part.trial(self._trial) if self.part else self._trial)._replace(enter=enter)

    def _fails(self, kept: list[int], dropped: frozenset[Slot] = frozenset()) -> bool:
        key = tuple(kept), dropped
        if kept and key not in self._tried and len(self._tried) < _MOST_TRIES:
            self._tried[key] = False
            with suppress(LookupError, TypeError, MemoryError):
                part = self._parts.part(kept, dropped)
                verdict = in_child(self._trial, lambda enter: self._verdict_on(part, enter))
                if self._is_alike(verdict):
                    self.kept, self.part, self.verdict, self._tried[key] = kept, part, verdict, True
        return self._tried.get(key, False)

    def _verdict_on(self, part: Part, enter: EnterStage) -> Verdict:
        return self._check(part.trial(self._trial)._replace(enter=enter)).verdict

    def _is_alike(self, verdict: Verdict) -> bool:
        whole = self._whole
        if verdict.status is not whole.status or not verdict.reason or not whole.reason:
            return False
        if verdict.stage is not whole.stage and not self._takes_gradients:
            return False
        if verdict.status is Status.PADDLE_ERROR and whole.reason.kind is Kind.ERROR:
            return generalised(verdict.reason).text == generalised(whole.reason).text
        return verdict.reason.side == whole.reason.side or "baseline" not in (verdict.reason.side, whole.reason.side)
