"""The class of change between one case's results in two runs."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from apitest.core.reason import WRONG_FORM
from apitest.core.result import DrawResult, Result
from apitest.core.status import FINDINGS, Label, Stage, Status
from apitest.results.causes import cause_of
from apitest.results.fingerprint import size_of_change
from apitest.results.invalid_calls import may_end_by_chance, may_regress
from apitest.results.measures import Shift, largest_shift
from apitest.results.worsening import Worsening, worsenings


class Change(Label):
    """In the order in which reports show them."""

    REGRESSED = "regressed"
    UNKNOWN = "unknown"
    FIXED = "fixed"
    NEW = "new"
    CHANGED = "changed"
    DRIFT = "drift"
    SPURIOUS = "spurious"


class Regression(Label):
    """The kinds of regression, the gravest first."""

    BROKEN = "broken"
    NEW_AND_WRONG = "new-and-wrong"
    WORSE = "worse"
    SLOWER = "slower"


def count_by_kind(kinds: Counter[Regression]) -> str:
    return ", ".join(f"{kinds[kind]:,} {kind}" for kind in Regression if kinds[kind])


_SAYS_NOTHING = frozenset({Status.FLAKY, Status.TOO_BIG, Status.SKIPPED})
_WORSE_THAN_PASS = FINDINGS | {Status.UNSUPPORTED, Status.INVALID, Status.OOM}
# What a call that misuses memory may end in, by chance.
_SIGNS_OF_DAMAGE = frozenset({Status.MISMATCH, Status.CRASH, Status.TIMEOUT})
_DEATHS = frozenset({Status.CRASH, Status.TIMEOUT, Status.REFERENCE_ERROR})
# A spread is seen in only a few runs, so others can lie further apart.
_SPREAD_FACTOR = 4


def classify(base: Result | None, head: Result | None, is_same_build: bool = False) -> Change | None:
    if base is None or head is None or _differ(base.inputs, head.inputs):
        return Change.UNKNOWN
    if base.status is not head.status and _is_chance(base, head, is_same_build):
        return Change.SPURIOUS
    # In one build, which of the draws that misuse memory die is chance.
    is_chance = is_same_build and base.is_erratic and head.is_erratic
    if _has_regressed(base, head, is_chance) and may_regress(base, head, is_same_build):
        return Change.REGRESSED
    if base.status is not head.status:
        if base.status in FINDINGS and _passes(head, base):
            return Change.FIXED
        return Change.NEW if base.status is Status.UNSUPPORTED else Change.CHANGED
    if shift := _shift(base, head):
        return Change.CHANGED if shift.is_confirmed else Change.SPURIOUS
    if base.is_erratic or head.is_erratic:
        return None
    differs = _has_drifted(base, head) or _differ(base.returned, head.returned)
    return Change.DRIFT if differs or _has_moved(base, head) else None


def outputs_differ(base: Result, head: Result) -> bool:
    """Whether they are known to. Wrong values that did not repeat are not compared."""
    return _differ(base.outputs, head.outputs) or _differ(base.withheld or None, head.withheld or None)


def _passes(result: Result, other: Result) -> bool:
    """The weaker check counts as a pass, but not against wrong values that it took a rule to see."""
    if not result.is_weakly_checked:
        return result.status is Status.PASS
    return not other.needs_rule


def _has_regressed(base: Result, head: Result, is_chance: bool) -> bool:
    if base.status is not head.status and (
        (_passes(base, head) and head.status in _WORSE_THAN_PASS)
        or head.status is Status.CRASH
        or (base.status in (Status.UNSUPPORTED, Status.IMPRECISE) and head.status in FINDINGS)
    ):
        return True
    shift = _shift(base, head)
    if shift:
        return shift.is_confirmed and shift.ratio > 1
    return any(not (is_chance and it.draw and it.draw.status in _DEATHS) for it in worsenings(base, head))


def _is_chance(base: Result, head: Result, is_same_build: bool) -> bool:
    """Whether two statuses may differ through no change in Paddle."""
    sides = (base, head)
    if any(map(_is_spurious, sides)) or (is_same_build and may_end_by_chance(*sides)):
        return True
    if not is_same_build:
        # Stray writes that a pass did not show may well be new.
        return (base.is_erratic or head.is_erratic) and _SIGNS_OF_DAMAGE.issuperset(side.status for side in sides)
    if any(side.is_erratic and side.status in _DEATHS for side in sides):
        return True
    return base.status in FINDINGS and head.status in FINDINGS and any(map(_may_depend_on_memory, sides))


def _may_depend_on_memory(result: Result) -> bool:
    is_crash_in_paddle = result.status is Status.CRASH and bool(cause_of(result).frames)
    return result.is_erratic or is_crash_in_paddle or any(not fault.repeats for fault in result.faults or ())


def _differ(before: str | None, after: str | None) -> bool:
    return before is not None and after is not None and before != after


def _shift(base: Result, head: Result) -> Shift | None:
    return largest_shift(base.measures, head.measures) if base.status is head.status is Status.PASS else None


def _has_drifted(base: Result, head: Result) -> bool:
    """A kernel that differs from run to run in one build must differ by more than that between two."""
    if not outputs_differ(base, head):
        return False
    spread = max((side.measures or {}).get("spread", 0.0) for side in (base, head))
    size = size_of_change(base.sketch, head.sketch) if spread else None
    return size is None or size > _SPREAD_FACTOR * spread


def _has_moved(base: Result, head: Result) -> bool:
    """Whether the same status now comes from another pass. Where a damaged heap gives way is chance."""
    # A log folder has no stages.
    is_other_stage = base.stage is not head.stage and Stage.NONE not in (base.stage, head.stage)
    return is_other_stage and base.status in (Status.MISMATCH, Status.PADDLE_ERROR, Status.UNSUPPORTED)


def _is_spurious(result: Result) -> bool:
    return result.status in _SAYS_NOTHING or (result.status is Status.OOM and not result.confirmed)


@dataclass(frozen=True)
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
    def kind(self) -> Regression | None:
        if self.change is not Change.REGRESSED or self.base is None or self.head is None:
            return None
        if _passes(self.base, self.head):
            return Regression.SLOWER if self.head.status is Status.PASS else Regression.BROKEN
        if self.base.status is not Status.UNSUPPORTED:
            return Regression.WORSE
        # Base lacked only the backward kernel, and its forward pass was right.
        has_worked = (self.base.stage, self.head.stage) == (Stage.BACKWARD, Stage.FORWARD)
        return Regression.BROKEN if has_worked else Regression.NEW_AND_WRONG

    @property
    def worsenings(self) -> list[Worsening]:
        is_worse = self.kind is Regression.WORSE
        return list(worsenings(self.base, self.head)) if is_worse and self.base and self.head else []

    @property
    def worse_draws(self) -> list[DrawResult]:
        """Empty unless they are the whole of the regression."""
        draws = list(dict.fromkeys(draw for _, draw in self.worsenings if draw))
        statuses = {self.base and self.base.status, *(draw.status for draw in draws)}
        return draws if self.either.status in statuses else []

    @property
    def is_unconfirmed_time(self) -> bool:
        return self.change is Change.SPURIOUS and all(
            side and side.status is Status.PASS for side in (self.base, self.head)
        )

    @property
    def transition(self) -> str:
        return " -> ".join(str(side.status) if side else "no result" for side in (self.base, self.head))

    @property
    def is_change_of_form(self) -> bool:
        """Whether a shape, a dtype or the number of outputs is known to differ."""
        return _wrong_form(self.base) != _wrong_form(self.head)

    @cached_property
    def size(self) -> float | None:
        """For a drift, or a change in time or memory, its relative size. None if it cannot be measured."""
        if self.change is Change.UNKNOWN or self.base is None or self.head is None:
            return None
        if shift := _shift(self.base, self.head):
            return shift.ratio - 1
        size = size_of_change(self.base.sketch, self.head.sketch) if self.change is Change.DRIFT else None
        if size is None:
            return None
        # A sketch holds no wrong values, so it cannot show that a change in them is small.
        size = max(size, _largest_change_of_error(self.base, self.head))
        return None if not size and _differ(self.base.withheld or None, self.head.withheld or None) else size

    @property
    def topic(self) -> tuple[str, ...]:
        """What sets it apart from other changes of its class, where no result's reason does."""
        if self.base is None or self.head is None:
            return ("base" if self.base is None else "head",)
        if self.change is Change.UNKNOWN:
            return ("inputs",)
        if shift := _shift(self.base, self.head):
            return shift.measure, "more" if shift.is_confirmed and shift.ratio > 1 else "less"
        return (str(self.base.returned), str(self.head.returned)) if self.change is Change.DRIFT else ()

    @property
    def explanation(self) -> str:
        if self.base is None or self.head is None:
            return f"{'base' if self.base is None else 'head'} has no result"
        if self.change is Change.UNKNOWN:
            return "the two runs drew different inputs (another seed, or another version of apitest)"
        if shift := _shift(self.base, self.head):
            return shift.account
        for words, draw in self.worsenings:
            return f"{words}; now {(self.head.as_draw(draw) if draw else self.head).message}"
        if self.change is Change.SPURIOUS and not (_is_spurious(self.base) or _is_spurious(self.head)):
            message = self.head.message or self.base.message
            return f"it uses memory that is not its own, so how it ends is chance: {message}"
        if self.change is not Change.DRIFT:
            has_passed = self.head.status is Status.PASS or self.change is Change.FIXED
            return self.base.message if has_passed else self.head.message
        if _differ(self.base.returned, self.head.returned):
            return f"what the call returns changed from {self.base.returned} to {self.head.returned}"
        if _has_moved(self.base, self.head):
            return f"moved from the {self.base.stage} to the {self.head.stage} stage: {self.head.message}"
        if self.is_change_of_form:
            return "the form of the output changed"
        if (size := self.size) is None:
            what = "the output" if _differ(self.base.outputs, self.head.outputs) else "its wrong values"
            return f"{what} changed, by an amount that could not be measured"
        return f"output changed by about {size:.0e}, relative" if size else "output bits changed, too little to measure"


def _wrong_form(result: Result | None) -> tuple[str, str] | None:
    reason = result.reason if result else None
    return (reason.observation, reason.got) if reason and reason.kind in WRONG_FORM else None


def _largest_change_of_error(base: Result, head: Result) -> float:
    """Relative to the right values, or to the wrong ones where those are far larger."""
    before = {(fault.draw, fault.subject): fault.error for fault in base.faults or () if fault.repeats}
    pairs = ((before.get((fault.draw, fault.subject)), fault.error) for fault in head.faults or () if fault.repeats)
    changes = [abs(new - old) / max(1.0, min(old, new)) for old, new in pairs if old and new and old != new]
    return max(changes, default=0.0)
