"""From a finding of steps to its `Reduction`."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from apitest.backends.paddle.to_static import forget_programs
from apitest.core.instructions import Slot
from apitest.core.reason import Kind, Reduction
from apitest.core.status import Status
from apitest.core.wording import describe_blame
from apitest.modes.blame.child import Child
from apitest.modes.blame.mechanisms import mechanism_at_fault
from apitest.modes.blame.parts import Parts
from apitest.modes.blame.search import fewest_calls
from apitest.modes.blame.tries import Check, Cut, Tries
from apitest.modes.trial import Checked, Trial
from apitest.ops.autograd.gradients import TAKE_GRADIENTS
from apitest.oracle.verdict import Verdict
from apitest.results.causes import generalised

# A count and not a time, so that a finding is reduced alike in every run.
_MOST_TRIES = 100
_LONGEST_SHOWN = 3000


def checked_in_child(check: Check, trial: Trial) -> Checked:
    """A crash is then a verdict like any other."""
    with closing(Child(trial, lambda enter: check(trial._replace(enter=enter, is_retry=True)).verdict)) as child:
        return Checked(child.ask())


def with_reduction(check: Check, trial: Trial, verdict: Verdict) -> Verdict:
    trial, parts = trial._replace(is_retry=True), Parts(trial.source.case, trial.draw)
    if not parts.computing:
        return verdict
    # A child cannot end the threads of the executors that this holds.
    forget_programs()
    with closing(Child(trial, Tries(check, trial, parts))) as child:
        reducer = _Reducer(child, trial, parts, verdict)
        reducer.reduce()
        found = reducer.reduction()
    lines = [f"blame: {describe_blame(found)}"]
    if reducer.cut.calls:
        lines += [f"reduced to: {found.case[:_LONGEST_SHOWN]}", f"  {reducer.verdict.message}"]
    return replace(verdict, detail="\n".join(filter(None, [*lines, verdict.detail]))).amended(reduction=found)


class _Reducer:
    """It holds the last cut that failed, which is the smallest."""

    def __init__(self, child: Child, trial: Trial, parts: Parts, verdict: Verdict) -> None:
        self._child, self._trial, self._parts, self._whole = child, trial, parts, verdict
        self.cut, self.verdict = Cut(), verdict
        self._gradient_calls = [number for number in parts.computing if parts.calls[number].api in TAKE_GRADIENTS]
        self._tried: dict[Cut, bool] = {}

    @property
    def _kept(self) -> list[int]:
        return list(self.cut.calls) or self._parts.computing

    def reduce(self) -> None:
        if self._whole.suspect in self._kept and self._fails([self._whole.suspect]):
            return
        if self._gradient_calls:
            # The check's own backward pass shows a wrong gradient too, and at the step that has it.
            self._fails([number for number in self._kept if number < self._gradient_calls[0]])
        fewest_calls(self._kept, self._fails)
        if self._fails(self._kept):
            for slot in (outputs := self._parts.outputs(self._kept)):
                if len(self.cut.dropped_outputs) + 1 < len(outputs):
                    self._fails(self._kept, self.cut.dropped_outputs | {slot})

    def reduction(self) -> Reduction:
        draw, source, settings = self._trial.draw, self._trial.source, self._trial.settings
        apis, step = tuple(self._parts.calls[number].api for number in self._kept), self._parts.step_of(self._kept[-1])
        cures = mechanism_at_fault(self._ask, settings, self._whole.status, len(apis) == 1)
        reason = self.verdict.amended(note=draw.note, special=draw.special).reason
        assert reason is not None
        text = self._ask("text")
        found = Reduction(
            step, apis[-1], text if isinstance(text, str) else "", apis, self.verdict.stage, reason, *cures
        )
        recording = source.recording and source.recording()
        origin = recording and recording.origins.get(source.case.steps[step].name or str(step))
        return replace(found, source=origin.source, layer=origin.layer) if origin else found

    def _ask(self, question: str, *arguments: Any, cut: Cut | None = None) -> Any:
        if self._whole.status is Status.CRASH:
            # An earlier try may have damaged the heap.
            self._child.close()
        return self._child.ask(question, self.cut if cut is None else cut, *arguments)

    def _fails(self, kept: list[int], dropped: frozenset[Slot] = frozenset()) -> bool:
        cut = Cut(tuple(kept), dropped)
        if kept and cut not in self._tried and len(self._tried) < _MOST_TRIES:
            verdict = self._ask("verdict", {}, cut=cut)
            self._tried[cut] = self._is_alike(verdict)
            if self._tried[cut]:
                self.cut, self.verdict = cut, verdict
        return self._tried.get(cut, False)

    def _is_alike(self, verdict: Verdict) -> bool:
        whole = self._whole
        if verdict.status is not whole.status or not verdict.reason or not whole.reason:
            return False
        if verdict.stage is not whole.stage and not self._gradient_calls:
            return False
        if verdict.status is Status.PADDLE_ERROR and whole.reason.kind is Kind.ERROR:
            return generalised(verdict.reason).text == generalised(whole.reason).text
        return verdict.reason.side == whole.reason.side or "baseline" not in (verdict.reason.side, whole.reason.side)
