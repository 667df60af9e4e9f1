"""One run of one job, and what several runs of a finding agree on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from apitest.core.reason import Reason
from apitest.core.result import Result
from apitest.core.status import FINDINGS, Stage, Status
from apitest.engine.admission import tells_of_refused_memory
from apitest.engine.deaths import Death
from apitest.engine.job import Job


@dataclass(slots=True)
class Attempt:
    job: Job
    # None where the variation does not apply.
    result: Result | None
    death: Death | None = None
    # For a death, the jobs of this batch that the same process had run.
    earlier: Sequence[Job] = ()
    # Whether it left a process that lives but is unfit for more.
    broke_worker: bool = False

    @property
    def status(self) -> Status | None:
        return self.result.status if self.result else None

    @property
    def outcome(self) -> Result:
        """The result of a job whose variation is known to apply."""
        assert self.result is not None
        return self.result

    @property
    def ending(self) -> tuple[Status, Stage, Reason | None]:
        """For a crash, with its signal and place."""
        return self.outcome.status, self.outcome.stage, self.outcome.reason if self.has_crashed else None

    @property
    def has_crashed(self) -> bool:
        return self.death is not None and self.death.exit_code is not None

    @property
    def error_text(self) -> str:
        """What Paddle, torch or the dying process said."""
        return (self.outcome.reason.text if self.outcome.reason else "") + self.outcome.detail

    @property
    def lacks_memory(self) -> bool:
        if self.result is None or self.result.status is Status.PASS:
            return False
        return self.result.status is Status.OOM or tells_of_refused_memory(self.error_text)

    @property
    def needs_isolation(self) -> bool:
        return self.death is not None or self.broke_worker or self.lacks_memory

    @property
    def is_suspect(self) -> bool:
        return self.needs_isolation or self.status in FINDINGS


def is_same_outcome(first: Result, second: Result) -> bool:
    return _outcome(first) == _outcome(second) and first.reason == second.reason


def with_repeats(result: Result, alike: Sequence[Result], refilled: Sequence[Result] = ()) -> Result:
    """Keeps of a finding's wrong values only what every run agrees on.

    `alike` are further runs under the same conditions. In those of `refilled`, fresh memory held other bytes, and
    without one nothing counts as repeating.
    """
    others = [*alike, *refilled]
    is_erratic = any(other.is_erratic or _outcome(other) != _outcome(result) for other in (result, *alike))
    is_tried = bool(refilled) and not is_erratic
    faults = result.faults and tuple(
        fault._replace(repeats=is_tried and all(fault in (other.faults or ()) for other in others))
        for fault in result.faults
    )
    is_same = is_tried and all(_outcome(other) == _outcome(result) for other in others)
    is_digested = result.withheld is None and not is_erratic
    withheld = result.withheld if is_same or is_digested or result.outputs is None else ""
    return replace(result, faults=faults, withheld=withheld, is_erratic=is_erratic, confirmed=True)


def _outcome(result: Result) -> tuple[object, ...]:
    return result.status, result.stage, result.outputs, result.withheld, result.faults
