from collections.abc import Callable, Hashable
from typing import NamedTuple

from apitest.core.outcome import EnterStage, Failure, Leaf, Outcome
from apitest.core.reason import Reason
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status
from apitest.generate.draft import Source
from apitest.generate.draw import Draw
from apitest.modes.reuse import Passes
from apitest.oracle.account import preview_inputs
from apitest.oracle.verdict import Verdict

# As `eager.run`: a draw, the stage marker, and a seed in place of the draw's own. Raises `Failure`.
Backend = Callable[[Draw, EnterStage, int | None], Outcome]
# For a broken call that says nothing about Paddle: the rule gives it a meaning, or cannot tell.
NOT_COUNTED = Verdict(Status.INVALID, Stage.INPUTS)


class Trial(NamedTuple):
    """One draw of one case, as a mode sees it."""

    draw: Draw
    source: Source
    settings: Settings
    # Notes the stage, so that a crash or a hang can be pinned on it.
    enter: EnterStage
    variation: str = "plain"
    # Whether it only serves to place the blame for a finding, so that the status is all that is wanted.
    is_retry: bool = False
    # For such a try in mode `inference`, a pass that the predictor leaves out.
    deleted_pass: str = ""
    # In mode `accuracy`, what knows the draws that need no reference.
    passes: Passes | None = None
    # What the torch rule gave for its other draws, which all the draws of a variation share.
    other_results: dict[Hashable, list[list[Leaf]]] | None = None

    def other_draw(self, number: int) -> Draw:
        """Other plain values for the same case, with gradients for the same operands."""
        needs_grad = iter([operand.needs_grad for operand in self.draw.operands])
        other = self.source.draw(f"other {number}")
        return other.with_operands(lambda operand: operand if next(needs_grad) else operand.no_grad())


class Checked(NamedTuple):
    verdict: Verdict
    # What the subject computed, to be digested.
    subject: Outcome | None = None


def verdict_of(failure: Failure) -> Verdict:
    return Verdict(failure.status, failure.stage, failure.reason)


def paddle_error(trial: Trial, stage: Stage, reason: Reason | None) -> Verdict:
    """Paddle declined a call that it should have taken."""
    return Verdict(Status.PADDLE_ERROR, stage, reason, "\n".join(preview_inputs(trial.draw)))
