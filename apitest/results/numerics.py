"""The answer to "does this change numerics?": which APIs' outputs moved, how far, and which way."""

from dataclasses import dataclass

from apitest.core.result import Result
from apitest.core.status import Status
from apitest.core.wording import counted
from apitest.results.changes import Change, ChangedResult, Regression, outputs_differ

# From best to worst.
_COMPARED = (Status.PASS, Status.IMPRECISE, Status.MISMATCH)
# An error that changes by less than this share has moved neither way.
_NOTICEABLE = 0.01


@dataclass
class Movement:
    """One API's results whose outputs changed, in one class of change."""

    api: str
    change: Change
    example: Result
    count: int = 0
    # The largest relative change; None if none could be measured.
    size: float | None = None
    # How many changed in shape or dtype, and how many others by an amount that is not known.
    reshaped: int = 0
    unmeasured: int = 0
    toward: int = 0
    away: int = 0
    # The largest errors of these results against the reference.
    error_before: float | None = None
    error_after: float | None = None

    @property
    def amount(self) -> str:
        parts = ["shape or dtype"] if self.reshaped else []
        if self.size is not None:
            parts.append(f"{self.size:.0e}" if self.size else "last bits")
        if self.unmeasured:
            parts.append(f"{self.unmeasured:,} not measured" if parts else "not measured")
        return ", ".join(parts)

    @property
    def errors(self) -> str:
        errors = (self.error_before, self.error_after)
        words = ["?" if error is None else f"{error:.1e}" if error else "0" for error in errors]
        return "" if errors == (None, None) else " → ".join(words)

    @property
    def direction(self) -> str:
        parts = [f"{count:,} {name}" for name, count in (("toward", self.toward), ("away", self.away)) if count]
        if neither := self.count - self.toward - self.away:
            parts.append(f"{neither:,} {'no reference' if self.error_after is None else 'as close'}")
        return ", ".join(parts)


class Numerics:
    def __init__(self) -> None:
        self._movements: dict[tuple[str, Change], Movement] = {}
        # Results whose outputs have the same bits in both runs.
        self.identical = 0
        # Those that differ by no more than one build's own runs do.
        self.within_spread = 0
        # All of head's results that have outputs, whether or not those could be compared.
        self.with_outputs = 0
        # Why outputs cannot be compared at all.
        self.obstacle = ""

    def add(self, changed: ChangedResult) -> None:
        base, head = changed.base, changed.head
        if base is None or head is None or None in (base.outputs, head.outputs):
            return
        if not outputs_differ(base, head) and (changed.kind is not Regression.WORSE or base.error == head.error):
            return
        if changed.change is Change.DRIFT:
            size, worsening = changed.size, _difference(base.error, head.error)
            if abs(worsening) < _NOTICEABLE * min(base.error or 0.0, head.error or 0.0):
                worsening = 0
        elif (
            changed.change not in (Change.UNKNOWN, Change.SPURIOUS)
            and base.status in _COMPARED
            and head.status in _COMPARED
        ):
            size = abs(_difference(base.error, head.error)) or None
            worsening = changed.kind is Regression.WORSE or _COMPARED.index(head.status) - _COMPARED.index(base.status)
        else:
            return
        key = head.api, changed.change
        movement = self._movements.get(key) or self._movements.setdefault(key, Movement(*key, head))
        if changed.is_change_of_form:
            movement.reshaped += 1
        elif size is None:
            movement.unmeasured += 1
        elif movement.size is None or size > movement.size:
            movement.size, movement.example = size, head
        movement.count += 1
        movement.toward += worsening < 0
        movement.away += worsening > 0
        movement.error_before = _larger(movement.error_before, base.error)
        movement.error_after = _larger(movement.error_after, head.error)

    @property
    def movements(self) -> list[Movement]:
        """Changes of shape or dtype, then the largest, then those not measured. Fixes follow all others."""
        return sorted(
            self._movements.values(),
            key=lambda it: (it.change is Change.FIXED, not it.reshaped, it.size is None, -(it.size or 0), it.api),
        )

    @property
    def answer(self) -> str:
        movements = self._movements.values()
        if self.obstacle:
            return f"Cannot tell: {self.obstacle}."
        count, toward, away = (sum(getattr(it, name) for it in movements) for name in ("count", "toward", "away"))
        total = count + self.identical + self.within_spread
        if not total:
            return "Cannot tell: no result has outputs that can be compared in both runs."
        rest = ""
        if others := self.with_outputs - total:
            rest = f" {others:,} more could not be compared: their values are undefined, do not repeat, or are new."
        if movements:
            apis = counted(len({it.api for it in movements}), "API")
            if fixes := sum(it.count for it in movements if it.change is Change.FIXED):
                rest = f" {fixes:,} of the changes {'is a fix' if fixes == 1 else 'are fixes'}.{rest}"
            directions = f"{toward:,} moved toward the reference and {away:,} away from it"
            return f"Yes. Outputs changed in {count:,} of {total:,} results, in {apis}: {directions}.{rest}"
        noise = f", and {self.within_spread:,} differ only as one build's own runs do" if self.within_spread else ""
        answer = "Not where it can be told" if others else "No"
        return f"{answer}. Outputs are the same bit for bit in {self.identical:,} results{noise}.{rest}"


def _difference(before: float | None, after: float | None) -> float:
    return 0.0 if before is None or after is None or before == after else after - before


def _larger(left: float | None, right: float | None) -> float | None:
    return right if left is None else left if right is None else max(left, right)
