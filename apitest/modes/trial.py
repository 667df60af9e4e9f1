from collections.abc import Callable
from dataclasses import dataclass

from apitest.core.outcome import EnterStage, Failure, Outcome
from apitest.core.settings import Settings
from apitest.generate.draw import Draw
from apitest.oracle.verdict import Verdict


@dataclass
class Trial:
    """One draw of one case, as a mode sees it."""

    draw: Draw
    settings: Settings
    # Notes the stage, so that a crash or a hang can be pinned on it.
    enter: EnterStage
    # Other plain values for the same case, by number.
    redraw: Callable[[int], Draw]
    # The canonical case.
    text: str = ""
    variation: str = "plain"
    # The mode leaves the subject's outcome here, to be digested.
    subject: Outcome | None = None
    # Runs the subject again under a seed, for the check of random APIs. None where the subject is eager Paddle.
    rerun: Callable[[Draw, EnterStage, int], Outcome] | None = None


def verdict_of(failure: Failure) -> Verdict:
    return Verdict(failure.status, failure.stage, failure.message)
