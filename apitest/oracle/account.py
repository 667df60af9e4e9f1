"""Describing arrays and their differences."""

import numpy as np

from apitest.core.dtypes import CHUNK, Array, chunks, dtype_name, is_inexact, same_bits, widen
from apitest.core.outcome import Leaf
from apitest.core.reason import Element, Kind, Reason
from apitest.generate.draw import Draw
from apitest.oracle.arrays import Difference

_MOST_INPUTS_SHOWN = 6
_LONGEST_PREVIEW = 900
_LARGEST_SHOWN_IN_SHAPE = 2**22
_LEAST_ALLOWANCE_SHOWN = 1e-30


def form_of(leaf: Leaf) -> str:
    return f"{dtype_name(leaf)}{list(leaf.shape)}" if isinstance(leaf, np.ndarray) else str(leaf)


def preview(title: str, leaf: Leaf) -> str:
    if not isinstance(leaf, np.ndarray):
        return f"{title}: {leaf}"
    digits = 15 if dtype_name(leaf) in ("float64", "complex128") else 7
    shown = leaf if leaf.size <= _LARGEST_SHOWN_IN_SHAPE else np.concatenate([leaf.flat[:16], leaf.flat[-16:]])
    shown = shown.astype(np.float32) if is_inexact(leaf) and leaf.itemsize < 4 else shown
    # Beyond three dimensions even NumPy's summary fills screens.
    shown = shown.reshape(-1) if shown.ndim > 3 else shown
    text = np.array2string(shown, precision=digits, threshold=24, edgeitems=2, max_line_width=110, prefix="    ")
    return f"{title}: {form_of(leaf)}\n    {text[:_LONGEST_PREVIEW]}"


def preview_inputs(draw: Draw) -> list[str]:
    return [preview(draw.label(operand), operand.values) for operand in draw.operands[:_MOST_INPUTS_SHOWN]]


def preview_answer(draw: Draw, outputs: list[Leaf]) -> str:
    return "\n".join([*preview_inputs(draw), *(preview("actual", leaf) for leaf in outputs[:4])])


def reason_for(actual: Array, difference: Difference) -> Reason:
    allowed = difference.allowed if difference.allowed > _LEAST_ALLOWANCE_SHOWN else 0.0
    return Reason(
        Kind.IMPRECISE if difference.is_only_imprecise else Kind.VALUES,
        got="float32" if difference.is_only_imprecise else "",
        worst=_element(actual, difference.expected, difference.index, allowed),
        count=difference.count,
        total=actual.size,
        is_partly_counted=not difference.is_fully_counted,
    )


def largest_gap(actual: Array, expected: Array) -> Element | None:
    """None if they differ at most in NaNs and the signs of zeros."""
    largest, position = 0.0, 0
    for number, (got, want) in enumerate(zip(chunks(actual), chunks(expected), strict=True)):
        if not same_bits(got, want):
            with np.errstate(all="ignore"):
                gap = np.nan_to_num(np.abs(widen(got) - widen(want)))
            if gap.max() > largest:
                largest, position = gap.max(), number * CHUNK + int(gap.argmax())
    return _element(actual, expected, tuple(map(int, np.unravel_index(position, actual.shape)))) if largest else None


def _element(actual: Array, expected: Array, index: tuple[int, ...], allowed: float = 0.0) -> Element:
    return Element(index, _number(actual, index), _number(expected, index), allowed)


def _number(array: Array, index: tuple[int, ...]) -> str:
    element = array[index]
    return str(float(element) if is_inexact(array) and array.itemsize < 4 else element)
