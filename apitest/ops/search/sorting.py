"""Inputs for sorting, and for picking elements by their rank."""

from typing import Any

import numpy as np

from apitest.core.dtypes import epsilon
from apitest.ops.input_arguments import pin
from apitest.ops.operand import FLOAT_RANGE, Operand
from apitest.ops.reduction.sizes import reduced_elements
from apitest.ops.registry import constraint, op

NAN_IN_AN_ORDER = {"nan": "NaN has no place in an order"}


def avoid_ties(x: Operand, axis: Any) -> None:
    """For an API that returns no indices, so that nothing says which of equal elements should get a gradient.

    Where ties cannot be avoided or are the point of the draw, only the values are checked.
    """
    if not x.is_inexact or x.size < 2:
        return
    is_one_axis = isinstance(axis, int) and -x.ndim <= axis < x.ndim
    length = x.shape[axis] if is_one_axis else x.size
    if x.special or length * epsilon(x.dtype) > 1:
        x.no_grad()
        return
    if is_one_axis:
        positions = np.arange(length).reshape([length] + [1] * (x.ndim - 1 - axis % x.ndim))
        ranks = x.rng.permuted(np.broadcast_to(positions, x.shape), axis=axis)
    else:
        ranks = x.rng.permutation(length).reshape(x.shape)
    low, high = FLOAT_RANGE
    x.replace(low + (high - low) * (ranks + x.rng.uniform(0.2, 0.8, x.shape)) / length)


def repeat_values(x: Operand, count: int) -> None:
    """Draws from only `count` different values."""
    if x.size:
        x.replace(x.rng.choice(x.values.reshape(-1)[: max(count, 1)], x.shape))


@constraint("sort")
def sort(x: Operand, axis: Any = -1, descending: Any = False, stable: Any = False) -> None:
    if stable:
        repeat_values(x, x.size // 4 + 1)
    else:
        avoid_ties(x, axis)


@constraint("msort")
def msort(input: Operand) -> None:
    avoid_ties(input, 0)


@constraint("argsort", "compat.sort")
def argsort(x: Operand, axis: Any = -1, descending: Any = False, stable: Any = False) -> None:
    if stable:
        repeat_values(x, x.size // 4 + 1)


@constraint("topk")
def topk(x: Operand, k: Any, axis: Any = None) -> None:
    if isinstance(k, Operand):
        length = x.shape[(-1 if axis is None else axis) % x.ndim] if x.ndim else 1
        pin(k, k.rng.integers(1, max(length, 1) + 1))


@constraint("mode")
def mode(x: Operand) -> None:
    repeat_values(x, 5)


op(
    *("argmax", "argmin", "sort", "msort", "argsort", "topk", "kthvalue", "mode"),
    *("compat.sort", "compat.max", "compat.min"),
    no_special=NAN_IN_AN_ORDER,
)
op("argmax", "argmin", "compat.max", "compat.min", output_elements=reduced_elements)
op("argmax", "argmin", output_dtype="int64")
