"""Putting arrays and differences into words."""

import numpy as np

from apitest.dtypes import Array, dtype_name, is_inexact, widen
from apitest.inputs.draw import Draw
from apitest.oracle.arrays import Difference
from apitest.outcome import Leaf

_MOST_INPUTS_SHOWN = 6
_LONGEST_PREVIEW = 900


def form_of(leaf: Leaf) -> str:
    return f"{dtype_name(leaf)}{list(leaf.shape)}" if isinstance(leaf, np.ndarray) else str(leaf)


def preview(title: str, leaf: Leaf) -> str:
    if not isinstance(leaf, np.ndarray):
        return f"{title}: {leaf}"
    digits = 15 if dtype_name(leaf) in ("float64", "complex128") else 7
    shown = leaf.astype(np.float32) if is_inexact(leaf) and leaf.itemsize < 4 else leaf
    # Beyond three dimensions even NumPy's summary fills screens.
    shown = shown.reshape(-1) if shown.ndim > 3 else shown
    text = np.array2string(shown, precision=digits, threshold=24, edgeitems=2, max_line_width=110, prefix="    ")
    return f"{title}: {form_of(leaf)}\n    {text[:_LONGEST_PREVIEW]}"


def preview_inputs(draw: Draw) -> list[str]:
    return [preview(draw.label(operand), operand.values) for operand in draw.operands[:_MOST_INPUTS_SHOWN]]


def describe_difference(actual: Array, difference: Difference) -> str:
    got, want = (_number(array, difference.index) for array in (actual, difference.expected))
    where = f" at {list(difference.index)}" if difference.index else ""
    allowed = f" ± {difference.allowed:.1e}" if difference.allowed > 1e-30 else ""
    verb = "are only as precise as float32" if difference.is_only_imprecise else "are wrong"
    return f"{difference.count:,} of {actual.size:,} elements {verb}; worst{where}: got {got}, expected {want}{allowed}"


def describe_largest_gap(actual: Array, expected: Array) -> str:
    with np.errstate(all="ignore"):
        gap = np.nan_to_num(np.abs(widen(actual) - widen(expected)))
    if not gap.any():
        return "no element differs"
    index = tuple(int(position) for position in np.unravel_index(np.argmax(gap), np.shape(gap)))
    return f"worst element at {list(index)}: got {_number(actual, index)}, expected {_number(expected, index)}"


def _number(array: Array, index: tuple[int, ...]) -> str:
    element = array[index]
    return str(float(element) if is_inexact(array) and array.itemsize < 4 else element)
