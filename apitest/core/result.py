from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import xxhash

from apitest.core.launches import Reached
from apitest.core.program import owner_of
from apitest.core.reason import Kind, Reason, Reduction
from apitest.core.status import DEATHS, FINDINGS, GAPS, Stage, Status
from apitest.core.wording import render


def result_id(case: str, mode: str, variation: str) -> str:
    """The same in every run and build, so that results can be matched up by it."""
    return xxhash.xxh3_64_hexdigest(f"{mode}|{variation}|{case}".encode(errors="replace"))


def weight_of(status: Status, reason: Reason | None) -> float:
    """Which draw speaks for a variation. A pass outweighs only a draw whose values both sides reject."""
    if status in FINDINGS:
        if reason and reason.is_shared_with_torch:
            return 3.5
        return 6 if status in DEATHS else 4 if status is Status.IMPRECISE else 5
    if status in GAPS:
        # Some draws may leave nothing to compare.
        return 3.25 if reason and reason.kind is Kind.WEAK_CHECK else 3 if status is Status.NO_REFERENCE else 3.3
    if reason and reason.kind is Kind.ACCEPTED and reason.broken:
        # More than the broken calls that Paddle refused.
        return 1.5
    return 1 if status is Status.PASS else 0 if status is Status.INVALID else 2


class Fault(NamedTuple):
    """One way in which one draw did not pass."""

    # Counted from 0, and what sets that draw apart, as in "with transposed inputs".
    draw: int
    note: str
    # The output or gradient whose values are wrong. Empty where the draw's values were not compared.
    subject: str
    status: str
    # For wrong values: the largest relative error, how many elements are wrong, and a digest of all of them.
    error: float | None = None
    elements: int = 0
    digest: str = ""
    # Whether it came out the same in a fresh process, with other bytes in its fresh memory.
    repeats: bool = False


@dataclass(frozen=True, slots=True)
class DrawResult:
    """How one draw of a variation ended."""

    # As `known.yaml` names it, such as "extremes 2".
    name: str
    status: Status = Status.PASS
    stage: Stage = Stage.NONE
    reason: Reason | None = None
    # Only for the first draw that fails in each way.
    detail: str = ""
    # The result's digests as they stood after this draw.
    inputs: str | None = None
    outputs: str | None = None
    withheld: str | None = None

    @property
    def weight(self) -> float:
        return weight_of(self.status, self.reason)

    def fails_like(self, other: Reason | None) -> bool:
        own = self.reason
        if own is None or other is None:
            return False
        return (own.kind, own.observation, own.frame) == (other.kind, other.observation, other.frame)


@dataclass(slots=True)
class Result:
    case: str
    api: str
    mode: str
    variation: str
    status: Status
    stage: Stage = Stage.NONE
    # None for a pass.
    reason: Reason | None = None
    seconds: float = 0.0
    # Expected against actual, or the stack of a crash.
    detail: str = ""
    # The largest difference from the reference, relative to the size of the values.
    error: float | None = None
    # Digests of the input and output bits, and a few numbers from the outputs; see `fingerprint.py`.
    inputs: str | None = None
    outputs: str | None = None
    sketch: bytes | None = None
    # What an in-place API returned: "argument", "none" or "other".
    returned: str | None = None
    # Whether the status came up again in a fresh process.
    confirmed: bool = False
    # What the mode measured, by name: times, bytes, spreads.
    measures: dict[str, float] | None = None
    # For a finding, each draw that did not pass. None in format 1, and where a death left no digests.
    faults: tuple[Fault, ...] | None = None
    # None if `outputs` digests every value. Otherwise a digest of the rest, or empty if those may be stale memory.
    withheld: str | None = None
    # Whether the call uses memory that is not its own, so that another run may end in another way.
    is_erratic: bool = False
    # The pass or library without which the finding goes away, or else the step that is wrong.
    blame: str | None = None
    # What there is to say about a pass, such as the times that were measured.
    remark: str = ""
    # Each draw in turn. None for `plain`, where a death left no digests, and before format 3.
    draws: tuple[DrawResult, ...] | None = None
    # The draws that the reference passed, for a later run to reuse; see `results/passes.py`.
    passes: bytes | None = field(default=None, compare=False)
    # These two are not stored, and so must stay last. For confirming a finding: see `Reusable.agreed`.
    agreed: tuple[Any, ...] = field(default=(), compare=False)
    # For the fuzzer: the kernels and passes that the case reached.
    reached: tuple[Reached, ...] = ()

    @property
    def id(self) -> str:
        return result_id(self.case, self.mode, self.variation)

    @property
    def message(self) -> str:
        return render(self.reason) if self.reason else self.remark

    @property
    def reduction(self) -> Reduction | None:
        return self.reason.reduction if self.reason else None

    @property
    def source(self) -> str | None:
        """The traced `file.py:LINE` of the blamed step."""
        return (self.reduction and self.reduction.source) or None

    @property
    def is_shared_with_torch(self) -> bool:
        return bool(self.reason and self.reason.is_shared_with_torch)

    @property
    def is_weakly_checked(self) -> bool:
        """Whether there is no rule, but the checks that need none held."""
        return self.reason is not None and self.reason.kind is Kind.WEAK_CHECK

    @property
    def needs_rule(self) -> bool:
        """Whether it is a wrong value that only a rule can see, so that the weaker check cannot show its fix."""
        return self.status in (Status.MISMATCH, Status.IMPRECISE) and not (self.reason and self.reason.weak_check)

    @property
    def failing_draws(self) -> list[DrawResult]:
        return [draw for draw in self.draws or () if draw.status in FINDINGS]

    def as_draw(self, draw: DrawResult) -> "Result":
        """With this draw speaking for the variation."""
        if (draw.status, draw.reason) == (self.status, self.reason):
            return self
        # Another draw's inputs would not go with this one's sample.
        alike = [draw] if draw.reason and draw.reason.sample else self.failing_draws
        detail = next((it.detail for it in alike if it.fails_like(draw.reason)), "")
        blame = draw.reason.blame if draw.reason else None
        return replace(self, status=draw.status, stage=draw.stage, reason=draw.reason, detail=detail, blame=blame)

    def blamed(self) -> "Result":
        """Filed under what its reason blames."""
        found = self.reduction
        api = owner_of(found.api) or found.api if found and found.is_one_step else self.api
        return replace(self, api=api, blame=self.reason.blame) if self.reason else self

    def amended(self, **facts: Any) -> "Result":
        """With these fields of its reason set. A pass stays as it is."""
        return replace(self, reason=replace(self.reason, **facts)) if self.reason else self
