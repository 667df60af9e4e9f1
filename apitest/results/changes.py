"""The class of change between one case's results in two runs."""

from dataclasses import dataclass

from apitest.results.fingerprint import size_of_change
from apitest.results.measures import Shift, largest_shift
from apitest.results.result import Result
from apitest.status import FINDINGS, Label, Status


class Change(Label):
    """In the order in which reports show them."""

    REGRESSED = "regressed"
    UNKNOWN = "unknown"
    FIXED = "fixed"
    NEW = "new"
    CHANGED = "changed"
    DRIFT = "drift"
    SPURIOUS = "spurious"


MEANINGS = {
    Change.REGRESSED: "worse in head",
    Change.UNKNOWN: "one side has no result, or the two saw different inputs",
    Change.FIXED: "a finding became a pass",
    Change.NEW: "base lacks the API or the kernel",
    Change.CHANGED: "another change of status, or a gain in time or memory",
    Change.DRIFT: "the same status, but different output",
    Change.SPURIOUS: "flaky, skipped or short of memory on one side",
}

_SAYS_NOTHING = frozenset({Status.FLAKY, Status.TOO_BIG, Status.SKIPPED})
_WORSE_THAN_PASS = FINDINGS | {Status.UNSUPPORTED, Status.INVALID, Status.OOM}
# A spread is seen in only a few runs, so others can lie further apart.
_SPREAD_FACTOR = 4


def classify(base: Result | None, head: Result | None) -> Change | None:
    if base is None or head is None or _differ(base.inputs, head.inputs):
        return Change.UNKNOWN
    if base.status is head.status:
        if shift := _shift(base, head):
            return Change.REGRESSED if shift.ratio > 1 else Change.CHANGED
        differs = _has_drifted(base, head) or _differ(base.returned, head.returned)
        return Change.DRIFT if differs or _has_moved(base, head) else None
    if _is_spurious(base) or _is_spurious(head):
        return Change.SPURIOUS
    if (
        (base.status is Status.PASS and head.status in _WORSE_THAN_PASS)
        or head.status is Status.CRASH
        or (base.status is Status.UNSUPPORTED and head.status in FINDINGS)
    ):
        return Change.REGRESSED
    if base.status in FINDINGS and head.status is Status.PASS:
        return Change.FIXED
    return Change.NEW if base.status is Status.UNSUPPORTED else Change.CHANGED


def _differ(before: str | None, after: str | None) -> bool:
    return before is not None and after is not None and before != after


def _shift(base: Result, head: Result) -> Shift | None:
    return largest_shift(base.measures, head.measures) if base.status is head.status is Status.PASS else None


def _has_drifted(base: Result, head: Result) -> bool:
    """A kernel that differs from run to run in one build must differ by more than that between two."""
    if not _differ(base.outputs, head.outputs):
        return False
    spread = max((side.measures or {}).get("spread", 0.0) for side in (base, head))
    size = size_of_change(base.sketch, head.sketch) if spread else None
    return size is None or size > _SPREAD_FACTOR * spread


def _has_moved(base: Result, head: Result) -> bool:
    """Whether the same status now comes from another pass. Where a damaged heap gives way is chance."""
    return base.stage is not head.stage and base.status in (Status.MISMATCH, Status.PADDLE_ERROR, Status.UNSUPPORTED)


def _is_spurious(result: Result) -> bool:
    return result.status in _SAYS_NOTHING or (result.status is Status.OOM and not result.confirmed)


@dataclass(frozen=True, slots=True)
class ChangedResult:
    change: Change
    base: Result | None
    head: Result | None

    @property
    def either(self) -> Result:
        result = self.head or self.base
        assert result is not None
        return result

    @property
    def transition(self) -> str:
        return " -> ".join(str(side.status) if side else "no result" for side in (self.base, self.head))

    @property
    def size(self) -> float | None:
        """For a drift, or a change in time or memory, its relative size."""
        if self.change is Change.UNKNOWN or self.base is None or self.head is None:
            return None
        if shift := _shift(self.base, self.head):
            return shift.ratio - 1
        return size_of_change(self.base.sketch, self.head.sketch) if self.change is Change.DRIFT else None

    @property
    def explanation(self) -> str:
        if self.base is None or self.head is None:
            return f"{'base' if self.base is None else 'head'} has no result"
        if self.change is Change.UNKNOWN:
            return "the two runs drew different inputs (another seed, or another version of apitest)"
        if shift := _shift(self.base, self.head):
            return shift.account
        if self.change is not Change.DRIFT:
            return self.base.message if self.head.status is Status.PASS else self.head.message
        if _differ(self.base.returned, self.head.returned):
            return f"what the call returns changed from {self.base.returned} to {self.head.returned}"
        if _has_moved(self.base, self.head):
            return f"moved from the {self.base.stage} to the {self.head.stage} stage: {self.head.message}"
        size = self.size
        if size is None:
            return "the form of the output changed"
        return f"output changed by about {size:.0e}, relative" if size else "output bits changed, too little to measure"
