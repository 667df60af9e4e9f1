import math
from typing import NamedTuple

from apitest.core.reason import Kind, Reason
from apitest.core.result import Result
from apitest.core.status import Stage, Status
from apitest.modes.reuse import NOTHING_REUSABLE, Reusable
from apitest.oracle.verdict import Verdict


class Cutoff(NamedTuple):
    """When work is given up, leaving no result: in seconds from when a pool gets it, since nodes' clocks differ."""

    running: float = math.inf
    # For confirming what has been found by then.
    confirming: float = math.inf

    def later_by(self, seconds: float) -> "Cutoff":
        return Cutoff(self.running + seconds, self.confirming + seconds)


NO_CUTOFF = Cutoff()


class Job(NamedTuple):
    """One variation of one case."""

    text: str
    api: str
    variation: str
    # See `cost_of`.
    cost: int
    # The seconds that any one stage of it may take.
    time_limit: float
    # The bytes that it is expected to need at its peak, on the host and on a card.
    memory: int = 0
    card_memory: int = 0
    # Whether fresh memory holds other bytes than usual, to see if the result depends on them.
    is_refilled: bool = False
    # See `Survival`: the draws that have killed a worker, and whether those after them are given up.
    deaths: tuple[Verdict, ...] = ()
    gives_up: bool = False
    # Whether its result is to say what it reached.
    notes_reach: bool = False
    # Whether a finding needs no confirming, as for the many tries of shrinking.
    is_tentative: bool = False
    # The verdicts that need no reference, if Paddle gives the same bits.
    reusable: Reusable = NOTHING_REUSABLE
    # The same for all jobs of a batch.
    cutoff: Cutoff | None = None

    def result(self, mode: str, status: Status, stage: Stage, reason: Reason | str | None) -> Result:
        """A string is the text of an error."""
        reason = Reason(Kind.ERROR, reason) if isinstance(reason, str) else reason
        return Result(self.text, self.api, mode, self.variation, status, stage, reason)
