"""Comparing a script's arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from apitest.core.dtypes import Array
from apitest.workflows.repro.helpers import uses


def check(name: str, actual: Array, expected: Array, rtol: float = 0, atol: float = 0) -> None:
    """A derivative at a pole is not judged, and an answer beyond the dtype's range is infinite."""
    if uses("poles") and name.startswith(("gradient", "second derivative", "third derivative")):
        actual, expected = (np.where(np.isfinite(expected), side, 0) for side in (actual, expected))
    if uses("overflow"):
        with np.errstate(all="ignore"):
            expected = np.where(np.isinf(expected.astype(actual.dtype)), expected.astype(actual.dtype), expected)
        # No convention says which part of a complex infinity is NaN.
        if actual.dtype.kind == "c":
            actual, expected = (np.where(np.isfinite(side), side, np.nan) for side in (actual, expected))
    # A byte that was never written is neither 0 nor 1.
    if uses("bool"):
        actual = actual.view("uint8") if actual.dtype == bool else actual
    if rtol or atol:
        np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=name)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=name)


def check_bits(name: str, actual: Array, expected: Array) -> None:
    np.testing.assert_array_equal(actual, expected, err_msg=name)
    if actual.dtype.kind == "f":
        assert (np.signbit(actual) == np.signbit(expected))[actual == 0].all(), f"{name}: a zero has the other sign"


def check_roughly(actual: list[Any], expected: list[Any]) -> None:
    """To half of each dtype's digits."""
    for number, (got, wanted) in enumerate(zip(actual, expected, strict=True), 1):
        if isinstance(wanted, np.ndarray) and wanted.size:
            rtol = float(np.finfo(wanted.dtype).eps) ** 0.5 if wanted.dtype.kind in "fc" else 0
            if uses("narrow"):
                rtol = rtol and 0.1
            atol = rtol and rtol * max(float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0)), 1)
            check(f"result {number}", got, wanted, rtol, atol)


def scores(values: Array, pilot: Array, inputs: list[Array]) -> Iterator[tuple[str, Array]]:
    """Functions of each element of each run whose means are the same for two samplers of one distribution."""
    tie = 1e-5 if values.itemsize > 2 else 1e-2
    values = values.astype("float64")
    ranks = np.asarray(sum(np.sign(values - run) * ~np.isclose(values, run, tie, 0) for run in pilot)) / len(pilot)
    yield "rank", ranks
    yield "squared rank", ranks**2
    yield "change with the seed", ~np.isclose(values, np.roll(values, 1, 0), tie, 0)
    for tail in (0.005, 0.025, 0.1, 0.3, 0.5):
        low, high = np.quantile(pilot, [tail, 1 - tail], method="nearest")
        below, above = values < low - tie * abs(low), values > high + tie * abs(high)
        yield from ((f"below {low}", below), (f"above {high}", above), (f"outside {low} to {high}", below | above))
    weighted = [ranks * np.sign(given - given.mean()) for given in inputs if given.shape == values.shape[1:]]
    yield from (("rank against an input", score) for score in weighted)
    for axis in (axis for axis in range(1, values.ndim) if values.shape[axis] > 1):
        for score in (ranks, ranks**2 - 1 / 3, *weighted):
            yield f"neighbours along axis {axis - 1}", np.delete(score, 0, axis) * np.delete(score, -1, axis)


def check_distribution(name: str, actual: Array, expected: Array, inputs: list[Array]) -> None:
    """Each side has one run a row. Runs are independent, whatever the elements within one do."""
    if actual.dtype.kind == "c":
        actual, expected = (np.stack([side.real, side.imag], -1) for side in (actual, expected))
    pilot, sides = expected[:8].astype("float64"), (actual[8:], expected[8:])
    for (score, got), (_, wanted) in zip(*(scores(side, pilot, inputs) for side in sides), strict=True):
        gaps = (got * 1.0 - wanted).reshape(len(got), -1)
        # Of all elements together, then of each.
        for gap in (gaps.mean(1, keepdims=True), gaps):
            errors = np.max(abs(gap.sum(0)) / np.sqrt((gap**2).sum(0) + 1e-9))
            assert errors < 6.5, f"{name}, {score}: {errors:.1f} standard errors from the reference's"
