"""Inputs for finding elements. Independent floats are never equal, so these make sure that there are matches."""

from typing import Any

import numpy as np

from apitest.core.dtypes import NUMPY_DTYPES, Array
from apitest.core.program import Call
from apitest.ops.operand import NoValidValues, Operand, filled
from apitest.ops.output_size import COUNTLESS, largest_input
from apitest.ops.reduction.reductions import sprinkle_zeros
from apitest.ops.registry import constraint, op
from apitest.ops.search.sorting import NAN_IN_AN_ORDER

_SHARE_OF_ZEROS = 0.4


def _repeat_slices(x: Operand, axis: Any, *, in_runs: bool) -> None:
    if not x.size or not x.ndim:
        return
    values, dim = (x.values.reshape(-1), 0) if axis is None else (x.values, axis % x.ndim)
    length = values.shape[dim]
    if axis is not None:
        # Slices that start alike test the rest of the comparison.
        values = x.rng.choice(values.reshape(-1)[:3], values.shape)
    picks = x.rng.integers(0, length // 2 + 1, length)
    if in_runs:
        picks = picks[np.cumsum(x.rng.random(length) < 0.5) % length]
    x.replace(values.take(picks, dim).reshape(x.shape))


@constraint("unique")
def unique(
    x: Operand, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False, axis: Any = None
) -> None:
    _repeat_slices(x, axis, in_runs=False)


@constraint("compat.unique")
def compat_unique(
    input: Operand, sorted: Any = True, return_inverse: Any = False, return_counts: Any = False, dim: Any = None
) -> None:
    _repeat_slices(input, dim, in_runs=False)


@constraint("unique_consecutive")
def unique_consecutive(x: Operand, return_inverse: Any = False, return_counts: Any = False, axis: Any = None) -> None:
    _repeat_slices(x, axis, in_runs=True)


def _copy_some(target: Operand, source: Array) -> None:
    """Gives about a third of `target` values from the last axis of `source`, which is one row or has a row for each."""
    if not target.size or not source.size:
        return
    rng, length = target.rng, source.shape[-1]
    if source.ndim == 1:
        copies = filled(target.shape, target.dtype, lambda count: source[rng.integers(0, length, count)])
    else:
        picks = rng.integers(0, length, target.shape)
        copies = np.take_along_axis(source, picks, -1).astype(NUMPY_DTYPES[target.dtype])
    target.replace(np.where(target.by_chance(0.35), copies, target.values))


@constraint("searchsorted")
def searchsorted(sorted_sequence: Operand, values: Any, *, sorter: Operand | None = None) -> None:
    if not sorted_sequence.ndim:
        return
    _copy_some(sorted_sequence, sorted_sequence.values)
    drawn = sorted_sequence.values
    order = np.argsort(drawn.astype(np.float64), axis=-1, kind="stable")
    sorted_sequence.set(drawn if sorter else np.take_along_axis(drawn, order, -1))
    if sorter and sorter.shape == order.shape:
        sorter.set(order)
    if isinstance(values, Operand) and (drawn.ndim == 1 or drawn.shape[:-1] == values.shape[:-1]):
        _copy_some(values, drawn)


@constraint("bucketize")
def bucketize(x: Operand, sorted_sequence: Operand) -> None:
    searchsorted(sorted_sequence, x)


def _different_values(like: Operand, count: int) -> Array:
    if like.is_inexact and NUMPY_DTYPES[like.dtype].itemsize == 2:
        # Neighbouring numbers upward from a quarter, with both signs.
        every = np.arange(2**15, dtype=np.uint16).view(NUMPY_DTYPES[like.dtype]).astype(np.float32)
        sizes = every[np.isfinite(every) & (every >= 0.25)][: count // 2 + 1]
        pool = np.concatenate([sizes, -sizes])
    else:
        pool = (np.arange(count) - count // 2) / (4 if like.is_inexact else 1)
    return like.rng.permutation(pool)[:count]


@constraint("isin")
def isin(x: Operand, test_x: Operand, assume_unique: Any = False) -> None:
    if not assume_unique:
        _copy_some(x, test_x.values.reshape(-1))
        return
    larger = max(x.size, test_x.size)
    pool = _different_values(min(x, test_x, key=lambda item: NUMPY_DTYPES[item.dtype].itemsize), larger * 3 // 2)
    if len(pool) < larger:
        raise NoValidValues(f"the dtype does not have {larger} different values")
    for operand in (x, test_x):
        operand.set(operand.rng.permutation(pool)[: operand.size])


@constraint("nonzero", "argwhere")
def nonzero(x: Operand) -> None:
    sprinkle_zeros(x, _SHARE_OF_ZEROS)


def position_elements(call: Call) -> int:
    """Of the coordinates of the non-zero elements."""
    return int((1 - _SHARE_OF_ZEROS) * min(largest_input(call), COUNTLESS) * len(call.tensors[0].shape))


op("unique", "compat.unique", "unique_consecutive", no_backward="Paddle has no gradient for distinct elements")
op("unique", "compat.unique", no_special=NAN_IN_AN_ORDER)
op("nonzero", "argwhere", output_elements=position_elements, output_dtype="int64")
op("isin", output_dtype="bool")
