"""How much rounding error each element of a result is allowed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol

import numpy as np

from apitest.core.dtypes import Array, epsilon, float_info, take, widen

FLOAT64_EPSILON = epsilon("float64")
# Fewer elements than this say little about how large the output usually is.
FEW_ELEMENTS = 64
# A plain loop in 16 bits could explain any result at all, which is why such sums are kept in float32.
_MOST_LOST_IN_A_SUM = 1 / 32
# Torch has bugs at special values, so more than this may be no rounding.
_MOST_OWN_ULPS_IF_SPECIAL = 4
MOST_NEIGHBOURS = 8
# In a shorter sum, even errors that all go one way stay within the ordinary allowance.
_LONG_SUM = 64
# A kernel's loop need not take the terms in the order of the measured one.
_LOOP_MARGIN = 2
_SAMPLE_SIZE = 256


class Evidence(Protocol):
    """Further runs of the reference, made only when a comparison needs them. `slot` indexes `Outcome.values`."""

    def exact(self, slot: int) -> Array | None: ...

    def neighbour(self, slot: int, number: int, is_far: bool = False) -> Array | None:
        """The float64 reference with its inputs moved by about two ulps, or much further in the same direction."""

    def tipped_hinges(self, slot: int) -> list[Array]:
        """Float64 gradients with the slope 1 at every hinge's kink, and with 0. A neighbour tips only some kinks."""

    def size_of_terms(self, slot: int) -> Array | None:
        """Of those that cancel inside the computation, which they may do whatever the inputs are."""

    def reduction_length(self, slot: int) -> int: ...

    def other_draws(self, slot: int) -> list[Array]:
        """The first elements of the result for other, plain inputs."""

    def plain_loops(self, slot: int) -> list[Array]: ...


@cache
def slack(dtype: str) -> float:
    """A correct kernel may lose a fifth of its bits: 4 ulps in float16, 24 in float32, 1,351 in float64."""
    return float(epsilon(dtype) ** -0.2)


@cache
def underflow(dtype: str) -> float:
    """Kernels may flush subnormals to zero, but in a narrow dtype those are everyday values."""
    info = float_info(dtype)
    return float(info.tiny if info.bits >= 32 else info.smallest_subnormal)


def typical_size(magnitudes: Array) -> float:
    """The upper quartile of the non-zero magnitudes, which neither a few huge ones nor many zeros move."""
    flat = magnitudes.reshape(-1)
    sample = flat[:: flat.size // _SAMPLE_SIZE | 1]
    if sample.size < flat.size and np.count_nonzero(sample) < _SAMPLE_SIZE // 8:
        nonzero = flat[flat > 0]
        sample = nonzero[:: nonzero.size // _SAMPLE_SIZE | 1]
    usable = sample.copy()
    usable.sort()
    if usable.size and not (usable[0] > 0 and usable[-1] < math.inf):
        usable = usable[(usable > 0) & (usable < math.inf)]
    return float(usable[(usable.size - 1) * 3 // 4]) if usable.size else 0.0


class Allowance:
    """The error allowed around `truth`, which grows as each further piece of evidence is taken in.

    `native` is the reference's run in the subject's own dtype. Where the values are special, the other elements
    excuse nothing, and torch's own error only as far as it is rounding. `operand_size` limits what the other elements
    excuse where there is no sum, so that the large values of `exp` do not hide an error in the small ones.
    If the elements were picked from a larger array, the first `fair` of them are a fair sample of it.
    """

    def __init__(
        self,
        truth: Array,
        native: Array,
        is_special: bool,
        operand_size: float,
        fair: int | None = None,
        has_alike_terms: bool = False,
    ) -> None:
        self._has_alike_terms = has_alike_terms
        self._fair = fair
        self.truth = truth
        self._operand_size = operand_size
        self._is_special = is_special
        # For each element, the size of the numbers from which it was computed.
        self._scale = _finite(np.abs(truth))
        self._floor = 0.0 if is_special else self.typical(self._scale)
        self._terms = 1
        self._may_be_a_sum = True
        self._native = native
        self._lost_in_a_loop: Array | None = None
        self._own_error = _finite(np.abs(widen(native) - truth))
        self._typical_own_error = 0.0 if is_special else self.typical(self._own_error)
        self.one_sided: list[Array] = []

    def typical(self, magnitudes: Array) -> float:
        return typical_size(magnitudes.reshape(-1)[: self._fair]) or typical_size(magnitudes)

    def bound(self, dtype: str) -> Array:
        ulps = slack(dtype) + min(self._ulps_of_sum(dtype), _MOST_LOST_IN_A_SUM / epsilon(dtype))
        limit = self._operand_size if self._terms == 1 else math.inf
        ulp = epsilon(dtype) * np.maximum(self._scale, min(self._floor, limit))
        own_error = np.maximum(self._own_error, min(self._typical_own_error, limit * epsilon(dtype)))
        if self._is_special:
            # Constants, zeros and integers do not move with a neighbour, so only this shows that they cancel.
            own_error = np.minimum(own_error, _MOST_OWN_ULPS_IF_SPECIAL * ulp)
        bound = np.asarray(ulps * (ulp + underflow(dtype)) + slack(dtype) * own_error)
        if self._lost_in_a_loop is not None:
            bound = np.asarray(np.maximum(bound, _LOOP_MARGIN * self._lost_in_a_loop))
        if self._terms > 1:
            # Terms beyond the dtype's range overflow, and then cancel to NaN, whatever their exact sum is.
            bound[self._scale > float(float_info(dtype).max) / 2] = math.inf
        return bound

    def is_final(self, errors: Array) -> Array:
        """Where no further evidence can excuse the error. An infinite one takes a finite sum whose terms overflow."""
        return np.asarray(np.isinf(errors) & ~(np.isfinite(self.truth) & self._may_be_a_sum))

    def _ulps_of_sum(self, dtype: str) -> float:
        """A plain loop's rounding errors add up like a random walk, unless its terms are alike."""
        by_chance = math.sqrt(self._terms - 1)
        if not self._has_alike_terms:
            return by_chance
        # Each addition may lose half an ulp of the total so far, which is kept in 32 bits or more.
        return max(by_chance, (self._terms - 1) / 4 * min(epsilon("float32") / epsilon(dtype), 1.0))

    def refinements(self, evidence: Evidence, slot: int) -> Iterator[None]:
        """Yields at once, and again after each piece of evidence, the cheapest first."""
        yield
        self._terms = evidence.reduction_length(slot)
        self._may_be_a_sum = self._terms > 1
        yield
        if self._is_special or self.truth.size < FEW_ELEMENTS or not self._floor:
            others = [np.abs(widen(other)) for other in evidence.other_draws(slot)]
            if others:
                self._floor = max(self._floor, typical_size(np.concatenate(others)))
            may_cancel = not self._is_special or (bool(others) and not self.truth.any())
            if not self._floor and may_cancel and self._operand_size < math.inf:
                # A result that is 0 in every draw may be a difference of equal terms, as large as the inputs.
                self._floor = self._operand_size
            yield
        for number in range(MOST_NEIGHBOURS):
            if (neighbour := evidence.neighbour(slot, number)) is not None:
                self._take_in(neighbour, partial(evidence.neighbour, slot, number, True))
                yield
        if (sizes := evidence.size_of_terms(slot)) is not None:
            self._scale = np.maximum(self._scale, _finite(sizes))
            # For a few elements the moves cancel by chance.
            self._floor = max(self._floor, min(self.typical(sizes), 1.0))
            yield
        if tipped := evidence.tipped_hinges(slot):
            self.one_sided += tipped
            yield
        if self._terms >= _LONG_SUM and (loops := evidence.plain_loops(slot)):
            self._lost_in_a_loop = np.max([self._loss(widen(loop), loops) for loop in loops], axis=0)
            yield

    def _loss(self, loop: Array, loops: list[Array]) -> Array:
        """Where terms are alike, a loop's errors all go one way. What torch gets wrong anyway is no part of that."""
        # Torch's kernel may be this very loop, so the other orders of adding count too.
        by_order = np.fmax.reduce([np.abs(loop - widen(other)) for other in (self._native, *loops)])
        lost = _finite(np.minimum(np.abs(loop - self.truth), by_order))
        # A loop that stalls is the wrong algorithm for so many terms, and excuses nothing.
        return np.where(lost <= _MOST_LOST_IN_A_SUM * np.maximum(self._scale, self._floor), lost, 0.0)

    def _take_in(self, neighbour: Array, run_far: Callable[[], Array | None]) -> None:
        near = _finite(np.abs(neighbour - self.truth))
        # A step of a discontinuous function is as high near as far; sensitivity grows, and rounding stays tiny.
        is_smooth = near <= 1e-10 * np.maximum(self._scale, max(self._floor, 1e-3))
        # A choice rule may refuse the far run, whose ties have come apart. Then only rounding counts.
        if not is_smooth.all() and (far := run_far()) is not None:
            is_smooth |= near * 256 <= _finite(np.abs(far - self.truth))
        condition = np.where(is_smooth, near / (2 * FLOAT64_EPSILON), 0.0)
        self._scale = np.maximum(self._scale, condition)
        if not self._is_special:
            self._floor = max(self._floor, self.typical(condition))
        self.one_sided.append(neighbour)


def _finite(magnitudes: Array) -> Array:
    return np.where(magnitudes < math.inf, magnitudes, 0.0)


@dataclass(frozen=True)
class PickedEvidence:
    """Evidence about some of a large array's elements, given by their row-major positions."""

    whole: Evidence
    positions: Array

    def exact(self, slot: int) -> Array | None:
        exact = self.whole.exact(slot)
        return None if exact is None else take(exact, self.positions)

    def neighbour(self, slot: int, number: int, is_far: bool = False) -> Array | None:
        whole = self.whole.neighbour(slot, number, is_far)
        return None if whole is None else take(whole, self.positions)

    def tipped_hinges(self, slot: int) -> list[Array]:
        return [take(side, self.positions) for side in self.whole.tipped_hinges(slot)]

    def size_of_terms(self, slot: int) -> Array | None:
        whole = self.whole.size_of_terms(slot)
        return None if whole is None else take(whole, self.positions)

    def reduction_length(self, slot: int) -> int:
        return self.whole.reduction_length(slot)

    def other_draws(self, slot: int) -> list[Array]:
        return self.whole.other_draws(slot)

    def plain_loops(self, slot: int) -> list[Array]:
        return [take(loop, self.positions) for loop in self.whole.plain_loops(slot)]
