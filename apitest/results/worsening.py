"""Whether a case that was already a finding is clearly more wrong in head."""

from collections.abc import Iterator, Sequence

from apitest.core.result import Fault, Result
from apitest.core.status import FINDINGS, Status

# How many times as large an error must be. Rounding to float32 varies by a few times with the order of the work.
_CLEARLY, _CLEARLY_IF_IMPRECISE = 2, 10


def worsening(base: Result, head: Result) -> str | None:
    """In words. Only what repeats counts, since stale memory is off by another amount in every run."""
    if base.status not in FINDINGS or head.status not in FINDINGS or not head.faults:
        return None
    if base.is_erratic or head.is_erratic:
        return None
    if base.faults is not None:
        return next(_worsenings(base.faults, head.faults), None)
    # Format 1 kept one error for the whole result.
    is_comparable = base.stage is head.stage and all(fault.repeats for fault in head.faults)
    if is_comparable and _has_grown(base.error, head.error, head.status):
        return f"the error grew from {base.error:.1e} to {head.error:.1e}"
    return None


def largest_change_of_error(base: Result, head: Result) -> float:
    """Relative to the right values, or to the wrong ones where those are far larger."""
    before = {(fault.draw, fault.subject): fault.error for fault in base.faults or () if fault.repeats}
    pairs = ((before.get((fault.draw, fault.subject)), fault.error) for fault in head.faults or () if fault.repeats)
    changes = [abs(new - old) / max(1.0, min(old, new)) for old, new in pairs if old and new and old != new]
    return max(changes, default=0.0)


def _worsenings(before: Sequence[Fault], after: Sequence[Fault]) -> Iterator[str]:
    for fault in after:
        if fault.repeats and fault.status in FINDINGS:
            earlier = {old.subject: old for old in before if old.draw == fault.draw}
            has_values = any(other.subject for other in after if other.draw == fault.draw)
            if words := _compared(earlier, fault, has_values):
                yield f"{fault.note}: {words}" if fault.note else words


def _compared(earlier: dict[str, Fault], fault: Fault, has_values: bool) -> str | None:
    """`earlier` is what the same draw had in base, by subject."""
    if (old := earlier.get(fault.subject)) is None:
        # Base never compared these values; or an exception has taken the place of wrong ones, which is no worse.
        if "" in earlier or (not has_values and any(old.status == Status.MISMATCH for old in earlier.values())):
            return None
        return f"the {fault.subject} was right, and is now wrong too" if fault.subject else f"a further {fault.status}"
    if old.repeats and _has_grown(old.error, fault.error, fault.status):
        return f"the error of the {fault.subject} grew from {old.error:.1e} to {fault.error:.1e}"
    if old.repeats and fault.status == Status.MISMATCH and fault.elements > _CLEARLY * old.elements > 0:
        return f"{fault.elements:,} elements of the {fault.subject} are wrong, where {old.elements:,} were"
    return None


def _has_grown(before: float | None, after: float | None, status: str) -> bool:
    factor = _CLEARLY_IF_IMPRECISE if status == Status.IMPRECISE else _CLEARLY
    return before is not None and after is not None and after > factor * before > 0
