"""Sums, products, extremes and truth tests over axes."""

import math
from collections.abc import Callable

import torch

from apitest.ops.rule_arguments import DtypeLike, Ints, Tensor, is_inexact, require, to_axes, to_axis, to_dtype
from apitest.ops.rules import rule


def reduced_axes(x: Tensor, axis: Ints | None) -> list[int]:
    axes = to_axes(axis, x.ndim)
    require(len(axes) < 2 or len(set(axes)) == len(axes), "an axis is given twice")
    return axes


def as_rows(x: Tensor, axis: Ints | None, keepdim: bool) -> Tensor:
    """`x` in the shape of the reduction's result, plus a last axis that holds the elements behind each result."""
    axes = [index for index in reduced_axes(x, axis) if index < x.ndim]
    kept = [index for index in range(x.ndim) if index not in axes]
    shape = [1 if index in axes else size for index, size in enumerate(x.shape) if keepdim or index in kept]
    return x.permute(kept + axes).reshape([*shape, math.prod(x.shape[index] for index in axes)])


def truncated_mean(rows: Tensor) -> Tensor:
    """The mean of integers along the last axis, rounded toward zero. No sum on the way can overflow."""
    count = rows.shape[-1]
    require(count or not math.prod(rows.shape[:-1]), "no integer is the mean of no elements")
    count, wide = max(count, 1), rows.long()
    leftover = wide.fmod(count).sum(-1)
    floor = wide.div(count, rounding_mode="trunc").sum(-1) + leftover // count
    return (floor + ((floor < 0) & (leftover % count != 0))).to(rows.dtype)


def _sum_dtype(x: Tensor) -> torch.dtype:
    return torch.int64 if x.dtype in (torch.bool, torch.int32) else x.dtype


@rule("sum")
def total(x: Tensor, axis: Ints | None = None, dtype: DtypeLike = None, keepdim: bool = False) -> Tensor:
    if isinstance(dtype, bool):
        # Torch's order of these two is accepted as well.
        dtype, keepdim = keepdim or None, dtype
    x = x.to(to_dtype(dtype, _sum_dtype(x)))
    return x.sum(reduced_axes(x, axis), bool(keepdim), dtype=x.dtype)


@rule("nansum")
def nansum(x: Tensor, axis: Ints | None = None, dtype: DtypeLike = None, keepdim: bool = False) -> Tensor:
    return total(x.masked_fill(x.isnan(), 0), axis, dtype, keepdim)


@rule("mean")
def mean(x: Tensor, axis: Ints | None = None, keepdim: bool = False, *, dtype: DtypeLike = None) -> Tensor:
    if dtype is not None:
        x = x.to(to_dtype(dtype))
    if is_inexact(x):
        return x.mean(reduced_axes(x, axis), bool(keepdim))
    # The result has the dtype of `x`, and any fraction above zero is True.
    rows = as_rows(x, axis, keepdim)
    return rows.double().mean(-1).bool() if x.dtype == torch.bool else truncated_mean(rows)


@rule("nanmean")
def nanmean(x: Tensor, axis: Ints | None = None, keepdim: bool = False) -> Tensor:
    require(x.is_floating_point(), "nanmean takes floats")
    return x.nanmean(reduced_axes(x, axis), bool(keepdim))


@rule("prod")
def prod(x: Tensor, axis: Ints | None = None, keepdim: bool = False, dtype: DtypeLike = None) -> Tensor:
    x = x.to(to_dtype(dtype, x.dtype))
    if isinstance(axis, Tensor) and axis.shape == (0,):
        # Unlike an empty list, an empty tensor names no axis here.
        return x.clone()
    return as_rows(x, axis, keepdim).prod(-1, dtype=x.dtype)


# The documents of `max` and `min` give each tied element the whole gradient. That is no subgradient, and the kernels
# share it out as `amax` does.
@rule("max", variant=torch.amax)
@rule("min", variant=torch.amin)
def extreme(reduce: Callable[..., Tensor], x: Tensor, axis: Ints | None = None, keepdim: bool = False) -> Tensor:
    axes = reduced_axes(x, axis)
    require(x.numel() or all(x.shape[index] for index in axes), "an empty axis has no largest or smallest element")
    return reduce(x, axes, bool(keepdim))


@rule("amax", variant=torch.amax)
@rule("amin", variant=torch.amin)
def amax_or_amin(reduce: Callable[..., Tensor], x: Tensor, axis: Ints | None = None, keepdim: bool = False) -> Tensor:
    require(not isinstance(axis, Tensor) or axis.numel() == 1, "the axes must be a list or a tuple, not a tensor")
    return extreme(reduce, x, axis, keepdim)


@rule("all", variant=torch.Tensor.all)
@rule("any", variant=torch.Tensor.any)
def all_or_any(reduce: Callable[..., Tensor], x: Tensor, axis: Ints | None = None, keepdim: bool = False) -> Tensor:
    return reduce(x.bool(), reduced_axes(x, axis), bool(keepdim))


@rule("count_nonzero")
def count_nonzero(x: Tensor, axis: Ints | None = None, keepdim: bool = False) -> Tensor:
    return total(x.bool(), axis, None, keepdim)


@rule("logsumexp", "special.logsumexp")
def logsumexp(x: Tensor, axis: Ints | None = None, keepdim: bool = False) -> Tensor:
    require(x.ndim <= 4, "logsumexp takes at most 4 dimensions")
    return as_rows(x, axis, keepdim).logsumexp(-1)


@rule("reduce_as")
def reduce_as(x: Tensor, target: Tensor) -> Tensor:
    pairs = zip(reversed(target.shape), reversed(x.shape), strict=False)
    broadcasts = target.ndim <= x.ndim and all(wanted in (1, size) for wanted, size in pairs)
    require(broadcasts, "the shape of target does not broadcast to that of x")
    dtype = _sum_dtype(x)
    return x.to(dtype).sum_to_size(target.shape).to(dtype)


@rule("trace")
def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    first, second = to_axis(axis1, x.ndim), to_axis(axis2, x.ndim)
    require(first != second, "a trace needs two different axes")
    return x.diagonal(offset, first, second).sum(-1, dtype=x.dtype)
