"""Comparing one array with the reference's, element by element."""

import math
from dataclasses import dataclass

import numpy as np

from apitest.dtypes import Array, dtype_name, epsilon, is_inexact, same_bits, widen
from apitest.oracle.tolerance import Allowance, Evidence, slack, typical_size
from apitest.settings import Tolerance

_QUICK_ULPS = 4.0
_DOUBLE = ("float64", "complex128")


@dataclass(frozen=True)
class Difference:
    """The elements that are off, and the worst of them."""

    count: int
    index: tuple[int, ...]
    expected: Array
    allowed: float
    is_only_imprecise: bool = False


@dataclass(frozen=True)
class Terms:
    """The terms on which one array is judged."""

    evidence: Evidence
    slot: int
    # The dtype whose rounding is allowed.
    precision: str
    is_gradient: bool
    is_special: bool
    # About how large the inputs are drawn. Infinite where the sizes come from the arguments, as for `linspace`.
    operand_size: float
    fixed: Tolerance | None


def compare_arrays(actual: Array, native: Array, terms: Terms) -> tuple[float, Difference | None]:
    """The relative error seen, and the difference if it is more than allowed. Shapes and dtypes already agree."""
    inexact = is_inexact(actual)
    # Torch has bugs at special values too, so there agreeing with it settles nothing.
    must_ask_float64 = terms.is_special and inexact and dtype_name(actual) not in _DOUBLE and not terms.fixed
    if not actual.size or (not must_ask_float64 and same_bits(actual, native)):
        return 0.0, None
    with np.errstate(all="ignore"):
        if terms.fixed:
            return _with_fixed_tolerance(actual, native, terms.fixed)
        if not inexact:
            return _exactly(actual, native, terms)
        if not terms.is_special:
            error = _relative_error(actual, native, terms.operand_size)
            if error <= min(_QUICK_ULPS, slack(terms.precision)) * epsilon(terms.precision):
                return error, None
        return _against_float64(actual, native, terms)


def _relative_error(actual: Array, expected: Array, operand_size: float = math.inf) -> float:
    """NaN if either holds a value that is not finite."""
    if actual.itemsize < 4:
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    size = np.abs(expected)
    return float(np.max(np.abs(actual - expected) / np.maximum(size, min(typical_size(size), operand_size) or 1e-37)))


def _exactly(actual: Array, native: Array, terms: Terms) -> tuple[float, Difference | None]:
    # A bool that no kernel wrote is neither 0 nor 1, yet equals True.
    wrong = (actual.view(np.uint8) if actual.dtype == bool else actual) != native
    exact = terms.evidence.exact(terms.slot)
    if exact is not None:
        # A comparison or a bin edge may fall either way when the floats before it are rounded.
        wrong &= (actual.view(np.uint8) if actual.dtype == bool else actual) != exact
    if not wrong.any():
        return 0.0, None
    distance = np.where(wrong, np.abs(widen(actual) - widen(native)) + 1, 0)
    return _relative_error(widen(actual), widen(native)), _worst(wrong, distance, native, np.zeros(()))


def _with_fixed_tolerance(actual: Array, native: Array, fixed: Tolerance) -> tuple[float, Difference | None]:
    got, want = widen(actual), widen(native)
    distance = _distance(got, want)
    if fixed.bitwise:
        bits = np.dtype((np.void, actual.itemsize))
        wrong = (actual.view(bits) != native.view(bits)) & ~(np.isnan(got) & np.isnan(want))
        bound = np.zeros(())
    elif is_inexact(actual):
        bound = np.asarray(fixed.atol + fixed.rtol * np.where(np.isfinite(want), np.abs(want), 0))
        wrong = distance > bound
    else:
        wrong, bound = actual != native, np.zeros(())
    difference = _worst(wrong, np.where(wrong, distance, -1), native, bound) if wrong.any() else None
    return _error_seen(distance, want), difference


def _against_float64(actual: Array, native: Array, terms: Terms) -> tuple[float, Difference | None]:
    exact = terms.evidence.exact(terms.slot)
    got, truth = widen(actual), widen(native if exact is None else exact)
    distance = _distance(got, truth)
    # The right answer may lie beyond the dtype's range.
    distance[_distance(got, widen(truth.astype(actual.dtype))) == 0] = 0
    if not terms.is_special:
        distance[_distance(got, widen(native)) == 0] = 0
    if terms.is_gradient:
        # At a pole the derivative has no value to be wrong about.
        distance[~np.isfinite(truth)] = 0

    allowance = Allowance(truth, None if terms.is_special else native, terms.operand_size)
    excess = distance
    for _ in allowance.refinements(terms.evidence, terms.slot):
        if terms.is_gradient and allowance.one_sided:
            excess = np.minimum(distance, _distance_from_range(got, [truth, widen(native), *allowance.one_sided]))
        if (excess <= allowance.bound(terms.precision)).all():
            return _error_seen(excess, truth), None

    bound = allowance.bound(terms.precision)
    is_only_imprecise = terms.precision in _DOUBLE and bool((excess <= allowance.bound("float32")).all())
    return _error_seen(excess, truth), _worst(
        excess > bound, np.where(excess > bound, excess / bound, 0), truth, bound, is_only_imprecise
    )


def _distance(got: Array, want: Array) -> Array:
    """Zero between equal infinities and between NaNs; infinite between those and anything else."""
    distance = np.asarray(np.abs(got - want))
    if not np.isfinite(distance).all():
        distance[np.isnan(distance)] = math.inf
        if got.dtype.kind == "c":
            # No one convention says which part of a complex infinity is NaN.
            distance[~np.isfinite(got) & ~np.isfinite(want)] = 0
        else:
            distance[(got == want) | (np.isnan(got) & np.isnan(want))] = 0
    return distance


def _distance_from_range(got: Array, sides: list[Array]) -> Array:
    """At a kink, any gradient between the one-sided ones is valid."""
    if got.dtype.kind == "c":
        parts = (_distance_from_range(part(got), [part(side) for side in sides]) for part in (np.real, np.imag))
        return np.asarray(np.hypot(*parts))
    stacked = np.stack(sides)
    stacked = np.where(np.isfinite(stacked), stacked, sides[0])
    # Not np.clip, which would pass a NaN through and so find it in range.
    return _distance(got, np.fmin(np.fmax(got, stacked.min(axis=0)), stacked.max(axis=0)))


def _error_seen(distance: Array, truth: Array) -> float:
    size = np.where(np.isfinite(truth), np.abs(truth), 0)
    return float(np.max(distance / np.maximum(size, typical_size(size) or 1.0)))


def _worst(wrong: Array, badness: Array, expected: Array, bound: Array, is_only_imprecise: bool = False) -> Difference:
    index = tuple(int(position) for position in np.unravel_index(np.argmax(badness), np.shape(wrong)))
    allowed = float(np.broadcast_to(bound, np.shape(wrong))[index])
    return Difference(int(np.count_nonzero(wrong)), index, expected, allowed, is_only_imprecise)
