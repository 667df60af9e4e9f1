"""Operands on which comparisons and logical operators give both answers. Independent draws would never be equal."""

import math
from typing import Any

import numpy as np

from apitest.core.dtypes import NUMPY_DTYPES, Array, widen
from apitest.core.program import Call
from apitest.ops.elementwise.broadcasting import broadcast_elements, broadcasts, promoted_dtype
from apitest.ops.elementwise.operators import operators, reflected
from apitest.ops.elementwise.unary import is_complex, sprinkle
from apitest.ops.input_arguments import operands_in, pin
from apitest.ops.operand import Operand, filled, mapped
from apitest.ops.registry import constraint, op
from apitest.ops.search.searching import position_elements

_COMPARISONS = (
    *("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"),
    *("eq", "ne", "lt", "le", "gt", "ge", "less", "greater"),
    *(f"Tensor.__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")),
)
_LOGICAL = ("logical_and", "logical_or", "logical_xor", "logical_not")
# Of x from y, in units of the tolerance. The first three are close.
_DISTANCES = np.array([0, 0.5, -0.7, 1.4, -3, 2])

op(*_COMPARISONS, *_LOGICAL, no_backward="the result is a bool", output_dtype="bool")
op("isnan", "isinf", "isfinite", "isneginf", "isposinf", "isreal", "isclose", "compat.equal", output_dtype="bool")
broadcasts(*_COMPARISONS, *_LOGICAL, "compat.equal", *operators("and", "or", "xor"))
broadcasts(*(f"bitwise_{name}" for name in ("and", "or", "xor", "not", "invert", "left_shift", "right_shift")))


@constraint(*_COMPARISONS)
def with_ties(x: Any, y: Any) -> None:
    if not isinstance(x, Operand) or not x.size:
        return
    if isinstance(y, Operand):
        if y.size:
            _share(*((y, x) if y.size > x.size else (x, y)))
    elif isinstance(y, (int, float, complex)):
        _surround(x, y)


def _share(target: Operand, source: Operand) -> None:
    try:
        shared = np.broadcast_to(source.values, target.shape)
    except ValueError:
        sprinkle(target, 1)
        sprinkle(source, 1)
        return
    if is_complex(source) and not is_complex(target):
        shared = shared.real
    _mix_in(target, shared)
    if is_complex(target):
        _mix_in(target, shared.real + 1j * target.values.imag)


def _surround(x: Operand, number: complex) -> None:
    centre = number.real
    if x.is_inexact and 1 < abs(centre) < 2e4:
        x.uniform(centre - 2, centre + 2)
    elif x.dtype in ("int32", "int64") and 40 < abs(centre) < 2e9:
        x.uniform(centre - 20, centre + 20)
    if x.is_inexact or abs(centre) < 2**63:
        with np.errstate(all="ignore"):
            tie = np.array(number if is_complex(x) else centre).astype(NUMPY_DTYPES[x.dtype])
        # A number that the dtype or float32 must round is always met, since that is where builds go wrong.
        _mix_in(x, tie, always=centre * 16 % 1 != 0 or (not x.is_inexact and centre % 1 != 0))


def _mix_in(operand: Operand, values: Array, always: bool = False) -> None:
    chosen = operand.by_chance(0.3, np.float32)
    if always or operand.size > 2:
        chosen.flat[0] = True
    operand.replace(np.where(chosen, values.astype(operand.values.dtype), operand.values))


@constraint("isclose")
def isclose(x: Any, y: Any, rtol: Any = 1e-05, atol: Any = 1e-08) -> None:
    if _are_alike(x, y):
        _move_apart(x, y, rtol, atol, _pick_distances(x, 5))


@constraint("allclose")
def allclose(x: Any, y: Any, rtol: Any = 1e-05, atol: Any = 1e-08) -> None:
    if _are_alike(x, y):
        distances = _pick_distances(x, 3)
        if _should_differ(x):
            distances.flat[x.rng.integers(x.size)] = _DISTANCES.size - 1
        _move_apart(x, y, rtol, atol, distances)


def _pick_distances(x: Operand, choices: int) -> Array:
    """For each element, one of the first positions in `_DISTANCES`."""
    return filled(x.shape, "uint8", lambda count: x.rng.integers(0, choices, count))


def _move_apart(x: Operand, y: Operand, rtol: Any, atol: Any, distances: Array) -> None:
    centres = y.values
    absolute, relative = min(pin(atol, 0.01), 1e3), min(pin(rtol, 0.01), 1e3)

    def moved(centre: Array, picked: Array) -> Any:
        tolerance = absolute + relative * np.abs(widen(centre))
        return widen(centre) + _DISTANCES[picked] * (tolerance if x.is_inexact else np.maximum(tolerance, 0.5))

    x.replace(mapped(moved, x.dtype, centres, distances))


@constraint("equal_all", "compat.equal")
def equal_all(x: Any, y: Any) -> None:
    if not _are_alike(x, y):
        return
    if x.dtype != y.dtype:
        y.integers(0, 2)
    values = (y.values if is_complex(x) else y.values.real).astype(NUMPY_DTYPES[x.dtype])
    if _should_differ(x):
        position = x.rng.integers(x.size)
        values.flat[position] = values.flat[position] == 0
    x.replace(values)


def _are_alike(x: Any, y: Any) -> bool:
    return isinstance(x, Operand) and isinstance(y, Operand) and x.shape == y.shape and x.size > 0


def _should_differ(x: Operand) -> bool:
    """In a special draw, the planted values alone decide the answer."""
    return x.special is None and bool(x.rng.integers(2))


@constraint("isnan", "isinf", "isfinite", "isneginf", "isposinf")
def not_all_finite(x: Operand) -> None:
    if x.is_inexact:
        sprinkle(x, math.nan, math.inf, -math.inf)
    if is_complex(x):
        values = x.values.copy()
        values.imag = x.rng.permutation(values.real.reshape(-1)).reshape(x.shape)
        x.replace(values)


@constraint("isreal")
def isreal(x: Operand) -> None:
    sprinkle(x, 0, 1)


@constraint("signbit")
def signbit(x: Operand) -> None:
    sprinkle(x, 0.0, -0.0)


@constraint(*_LOGICAL)
def with_zeros(x: Any, y: Any = None) -> None:
    for operand in operands_in(x, y):
        if operand.dtype != "bool":
            sprinkle(operand, 0)


@constraint("bitwise_and", "bitwise_or", "bitwise_xor")
def bitwise(x: Any, y: Any, out: Any = None) -> None:
    bitwise_not(x, out)
    bitwise_not(y)


@constraint("bitwise_not", "bitwise_invert")
def bitwise_not(x: Any, out: Any = None) -> None:
    if isinstance(x, Operand) and not x.is_inexact:
        x.integers(-(2**63), 2**63)
    if isinstance(out, Operand):
        out.mutated()


@constraint("bitwise_left_shift", "bitwise_right_shift", "Tensor.__lshift__", "Tensor.__rshift__")
def shift(x: Any, y: Any, is_arithmetic: bool = True, out: Any = None) -> None:
    bitwise_not(x, out)
    if isinstance(y, Operand):
        y.integers(0, 8 * NUMPY_DTYPES[y.dtype].itemsize).within(low=0)


constraint("Tensor.__rlshift__", "Tensor.__rrshift__")(reflected(shift))


@constraint("where")
def where(condition: Operand) -> None:
    with_zeros(condition)


@constraint("where_")
def where_(condition: Operand, x: Any = None) -> None:
    condition.is_mutated = False
    if isinstance(x, Operand):
        x.mutated()


def _has_only_a_condition(call: Call) -> bool:
    return len(call.args) + len(call.kwargs) == 1


op(
    "where",
    output_elements=lambda call: (position_elements if _has_only_a_condition(call) else broadcast_elements)(call),
    output_dtype=lambda call: "int64" if _has_only_a_condition(call) else "",
    converts_to=promoted_dtype,
)
