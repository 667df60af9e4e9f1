"""Comparing one array with the reference's, element by element."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from apitest.core.dtypes import (
    CHUNK,
    Array,
    chunks,
    dtype_name,
    epsilon,
    is_inexact,
    same_bits,
    spread_positions,
    take,
    widen,
)
from apitest.core.settings import Tolerance
from apitest.oracle.tolerance import Allowance, Evidence, PickedEvidence, slack, typical_size

_QUICK_ULPS = 4.0
_FAIR_SAMPLE = 2048
# How much nearer to torch's wrong value than to the right one a value is that is wrong in the same way.
_ALIKE = 0.1
_SUSPECTS_AT_ONCE = 2**20
_DOUBLE = ("float64", "complex128")


@dataclass(frozen=True)
class Difference:
    """The elements that are off, and the worst of them."""

    count: int
    index: tuple[int, ...]
    expected: Array
    allowed: float
    is_only_imprecise: bool = False
    is_fully_counted: bool = True
    # The length of the stretch of elements in which those were counted.
    among: int = 0


class Terms(NamedTuple):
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
    # Whether the inputs repeat a few values, or are sorted.
    has_alike_terms: bool = False
    # The elements before this one are a sample that only shows what is typical of a larger array.
    judged_from: int = 0

    def allowance(self, truth: Array, native: Array) -> Allowance:
        fair = self.judged_from or None
        return Allowance(truth, native, self.is_special, self.operand_size, fair, self.has_alike_terms)


def compare_arrays(actual: Array, native: Array, terms: Terms) -> tuple[float, Difference | None]:
    """The relative error seen, and the difference if it is more than allowed. Shapes and dtypes already agree."""
    if not actual.size:
        return 0.0, None
    if not _must_ask_float64(actual, terms) and same_bits(actual, native):
        return 0.0, None
    with np.errstate(all="ignore"):
        if actual.size > CHUNK:
            return _in_chunks(actual, native, terms)
        if _has_quick_test(actual, terms):
            error = float(_relative_errors(actual, native, None, terms.operand_size).max())
            if error <= _quick_limit(terms.precision):
                return error, None
        return _in_full(actual, native, terms)


def is_within_rounding(actual: Array, expected: Array) -> bool:
    """By the least that the oracle allows, before it takes in any evidence."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if not is_inexact(actual):
        return same_bits(actual, expected)
    with np.errstate(all="ignore"):
        bound = Allowance(widen(expected), expected, False, 1.0).bound(dtype_name(actual))
        return bool((_distance(widen(actual), widen(expected)) <= bound).all())


def rounding_error(actual: Array, expected: Array) -> float | None:
    """The relative error, if that is within the least that the oracle allows. It takes one pass, and no float64."""
    if same_bits(actual, expected):
        return 0.0
    if not is_inexact(actual):
        return None
    limit, largest = slack(dtype_name(actual)) * epsilon(dtype_name(actual)), 0.0
    with np.errstate(all="ignore"):
        typical = typical_size(np.abs(widen(take(expected, spread_positions(expected.size, _FAIR_SAMPLE)))))
        for got, want in zip(chunks(actual), chunks(expected), strict=True):
            if not (error := float(_relative_errors(got, want, typical, 1.0).max())) <= limit:
                return None
            largest = max(largest, error)
    return largest


def resembles(actual: Array, expected: Array) -> bool:
    """Whether they share half of their digits, as two roundings of one computation do. It excuses nothing."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if not is_inexact(actual) or not actual.size:
        return same_bits(actual, expected)
    with np.errstate(all="ignore"):
        want = widen(expected)
        sizes = np.abs(want[np.isfinite(want)])
        return bool(_distance(widen(actual), want).max() <= epsilon(dtype_name(actual)) ** 0.5 * sizes.max(initial=0))


def fails_alike(actual: Array, native: Array, difference: Difference) -> bool:
    """Whether torch in the same dtype is wrong wherever `actual` clearly is, and in the same way."""
    exact = difference.expected
    if exact is native or not is_inexact(actual) or exact.shape != actual.shape:
        return False
    with np.errstate(all="ignore"):
        worst = [np.atleast_1d(side[difference.index]) for side in (actual, native, exact)]
        if not _is_alike(0.0, *worst).all():
            return False
        loose = epsilon(dtype_name(actual)) ** 0.5
        return all(_is_alike(loose, *parts).all() for parts in zip(*map(chunks, (actual, native, exact)), strict=True))


def _is_alike(loose: float, actual: Array, native: Array, exact: Array) -> Array:
    """True also where `actual` is right to within `loose`, relative."""
    got, theirs, want = widen(actual), widen(native), widen(exact.astype(actual.dtype))
    error, apart = _distance(got, want), _distance(got, theirs)
    is_near_torch = np.isfinite(apart) & (apart <= _ALIKE * error)
    both_overflow = ~np.isfinite(got) & ~np.isfinite(theirs) & np.isfinite(want)
    is_right = np.isfinite(error) & ~(error > loose * np.abs(want))
    alike: Array = is_right | is_near_torch | both_overflow
    return alike


def _must_ask_float64(actual: Array, terms: Terms) -> bool:
    """Torch has bugs at special values too, so there agreeing with it settles nothing."""
    return terms.is_special and is_inexact(actual) and dtype_name(actual) not in _DOUBLE and not terms.fixed


def _has_quick_test(actual: Array, terms: Terms) -> bool:
    return not terms.fixed and not terms.is_special and is_inexact(actual)


@cache
def _quick_limit(precision: str) -> float:
    return min(_QUICK_ULPS, slack(precision)) * epsilon(precision)


def _relative_errors(actual: Array, expected: Array, typical: float | None, operand_size: float = math.inf) -> Array:
    """NaN where either holds a value that is not finite."""
    if actual.itemsize < 4:
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    size = np.abs(expected)
    floor = min(typical_size(size) if typical is None else typical, operand_size) or 1e-37
    errors: Array = np.abs(actual - expected)
    errors /= np.maximum(size, floor)
    return errors


def _in_full(actual: Array, native: Array, terms: Terms) -> tuple[float, Difference | None]:
    if terms.fixed:
        return _with_fixed_tolerance(actual, native, terms.fixed, terms)
    return _against_float64(actual, native, terms) if is_inexact(actual) else _exactly(actual, native, terms)


def _in_chunks(actual: Array, native: Array, terms: Terms) -> tuple[float, Difference | None]:
    """Only the elements that fail the quick test get the full one, a block at a time, beside a fair sample."""
    sample = spread_positions(actual.size, _FAIR_SAMPLE)
    largest_error = 0.0
    total: Difference | None = None
    for quick_error, suspects, is_last in _suspects(actual, native, terms, sample):
        largest_error = max(largest_error, quick_error)
        if not suspects.size:
            continue
        positions = np.concatenate([sample, suspects])
        picked = terms._replace(evidence=PickedEvidence(terms.evidence, positions), judged_from=sample.size)
        error, found = _in_full(take(actual, positions), take(native, positions), picked)
        largest_error = max(largest_error, error)
        if found is None:
            continue
        index = tuple(map(int, np.unravel_index(positions[found.index[0]], actual.shape)))
        exact = None if terms.fixed or not is_inexact(actual) else terms.evidence.exact(terms.slot)
        among = actual.size if is_last else int(suspects[-1] - suspects[0]) + 1
        found = replace(found, index=index, expected=native if exact is None else exact, among=among)
        if not found.is_only_imprecise:
            # Counting the rest of a huge tensor would take minutes.
            return largest_error, replace(found, is_fully_counted=is_last)
        total = replace(total, count=total.count + found.count) if total else found
    return largest_error, total


def _suspects(actual: Array, native: Array, terms: Terms, sample: Array) -> Iterator[tuple[float, Array, bool]]:
    """Blocks of positions, each with the largest error among the other elements so far, and whether it is the last."""
    must_ask, has_quick_test = _must_ask_float64(actual, terms), _has_quick_test(actual, terms)
    typical: float | None = None
    block: list[Array] = []
    error, count = 0.0, 0
    for number, (got, want) in enumerate(zip(chunks(actual), chunks(native), strict=True)):
        if not must_ask and same_bits(got, want):
            continue
        if has_quick_test:
            typical = typical or typical_size(np.abs(widen(take(native, sample)))) or None
            errors = _relative_errors(got, want, typical, terms.operand_size)
            if (largest := float(errors.max())) <= _quick_limit(terms.precision):
                error = max(error, largest)
                continue
            is_close = errors <= _quick_limit(terms.precision)
            error = max(error, float(errors.max(where=is_close, initial=0.0)))
            positions = np.flatnonzero(~is_close)
        else:
            positions = np.arange(got.size)
        if count >= _SUSPECTS_AT_ONCE:
            yield error, np.concatenate(block), False
            block, count = [], 0
        block.append(positions + number * CHUNK)
        count += positions.size
    yield error, np.concatenate(block) if block else sample[:0], True


def _exactly(actual: Array, native: Array, terms: Terms) -> tuple[float, Difference | None]:
    # A bool that no kernel wrote is neither 0 nor 1, yet equals True.
    wrong = (actual.view(np.uint8) if actual.dtype == bool else actual) != native
    exact = terms.evidence.exact(terms.slot)
    if exact is not None:
        # A comparison or a bin edge may fall either way when the floats before it are rounded.
        wrong &= (actual.view(np.uint8) if actual.dtype == bool else actual) != exact
    wrong = _judged(wrong, terms)
    if not wrong.any():
        return 0.0, None
    distance = np.where(wrong, np.abs(widen(actual) - widen(native)) + 1, 0)
    error = float(_relative_errors(widen(actual), widen(native), None).max())
    return error, _worst(wrong, distance, native, np.zeros(()))


def _with_fixed_tolerance(
    actual: Array, native: Array, fixed: Tolerance, terms: Terms
) -> tuple[float, Difference | None]:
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
    wrong = _judged(wrong, terms)
    difference = _worst(wrong, np.where(wrong, distance, -1), native, bound) if wrong.any() else None
    return _error_seen(distance, want, terms), difference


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
    distance = _judged(distance, terms)

    allowance = terms.allowance(truth, native)
    excess = distance
    for _ in allowance.refinements(terms.evidence, terms.slot):
        if terms.is_gradient and allowance.one_sided:
            excess = np.minimum(distance, _distance_from_range(got, [truth, widen(native), *allowance.one_sided]))
        is_right = excess <= allowance.bound(terms.precision)
        if is_right.all():
            return _error_seen(excess, truth, terms), None
        if (is_right | allowance.is_final(excess)).all():
            break

    bound = allowance.bound(terms.precision)
    single = allowance.bound("float32")
    # That a sum is beyond float32's range excuses nothing in float64.
    single = np.where(np.isinf(single), bound * (epsilon("float32") / epsilon("float64")) ** 0.8, single)
    is_only_imprecise = terms.precision in _DOUBLE and bool((excess <= single).all())
    return _error_seen(excess, truth, terms), _worst(
        excess > bound, np.where(excess > bound, excess / bound, 0), truth, bound, is_only_imprecise
    )


def _judged(faults: Array, terms: Terms) -> Array:
    if terms.judged_from:
        faults[: terms.judged_from] = 0
    return faults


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


def _error_seen(distance: Array, truth: Array, terms: Terms) -> float:
    size = np.where(np.isfinite(truth), np.abs(truth), 0)
    typical = typical_size(size.reshape(-1)[: terms.judged_from or None]) or typical_size(size)
    return float(np.max(distance / np.maximum(size, typical or 1.0)))


def _worst(wrong: Array, badness: Array, expected: Array, bound: Array, is_only_imprecise: bool = False) -> Difference:
    index = tuple(int(position) for position in np.unravel_index(np.argmax(badness), np.shape(wrong)))
    allowed = float(np.broadcast_to(bound, np.shape(wrong))[index])
    return Difference(int(np.count_nonzero(wrong)), index, expected, allowed, is_only_imprecise, among=np.size(wrong))
