"""Running totals, running extremes, differences and integrals along an axis."""

from collections.abc import Callable
from typing import Any

import torch

from apitest.ops.rule_arguments import DtypeLike, Int, Tensor, is_inexact, require, to_axis, to_dtype
from apitest.ops.rules import WrongAnswer, choice_rule, rule
from apitest.ops.search.sorting_torch import Picked, check_selected, select, to_index_dtype
from apitest.paddle2torch.converter import convert


def _along(x: Tensor, axis: Int | None) -> tuple[Tensor, int]:
    return (x.flatten(), 0) if axis is None else (x, to_axis(axis, x.ndim))


@rule("cumsum", reshapes_in_place=True)
def cumsum(x: Tensor, axis: Int | None = None, dtype: DtypeLike = None) -> Tensor:
    x = x.to(to_dtype(dtype, x.dtype if is_inexact(x) else torch.int64))
    return torch.cumsum(*_along(x, axis), dtype=x.dtype)


@rule("cumsum_")
def cumsum_(x: Tensor, axis: Int | None = None, dtype: DtypeLike = None) -> Tensor:
    """In place, integers are not widened."""
    return convert("paddle.cumsum")(x.clone(), axis, to_dtype(dtype, x.dtype), out=x)


@rule("cumprod", reshapes_in_place=True)
def cumprod(x: Tensor, dim: int | None = None, dtype: DtypeLike = None) -> Tensor:
    x = x.to(to_dtype(dtype, x.dtype))
    return torch.cumprod(*_along(x, dim), dtype=x.dtype)


@rule("logcumsumexp")
def logcumsumexp(x: Tensor, axis: int | None = None, dtype: DtypeLike = None) -> Tensor:
    x = x.to(to_dtype(dtype, x.dtype))
    return torch.logcumsumexp(*_along(x if is_inexact(x) else x.to(torch.get_default_dtype()), axis))


@rule("cummax", variant=torch.cummax)
@rule("cummin", variant=torch.cummin)
def running_extreme(scan: Callable[..., Any], x: Tensor, axis: int | None = None, dtype: DtypeLike = "int64") -> Picked:
    values, indices = scan(*_along(x, axis))
    return values, indices.to(to_index_dtype(dtype))


@choice_rule("cummax", "cummin")
def running_extreme_as_chosen(answer: list[Tensor], expected: list[Tensor], x: Tensor, axis: int | None) -> Picked:
    x, dim = _along(x, axis)
    values = check_selected(select(x, answer[1], dim), expected[0])
    if x.ndim and (answer[1].movedim(dim, -1) > torch.arange(x.shape[dim], device=x.device)).any():
        raise WrongAnswer("an index points beyond the elements seen so far")
    return values, answer[1].to(expected[1].dtype)


@rule("diff")
def diff(x: Tensor, n: int = 1, axis: int = -1, prepend: Tensor | None = None, append: Tensor | None = None) -> Tensor:
    require(n >= 1 and x.ndim, "a difference needs a positive order and an axis")
    dim = to_axis(axis, x.ndim)
    parts = [part for part in (prepend, x, append) if part is not None]
    others = {(part.ndim, part.shape[:dim], part.shape[dim + 1 :]) for part in parts}
    require(len(others) == 1, "prepend and append must match the shape of x except along the axis")
    return x.diff(n, dim, prepend, append)


def _trapezoids(y: Tensor, x: Tensor | None, dx: float | Tensor | None, axis: int) -> Tensor:
    """The area over each interval, along the last axis."""
    require(x is None or dx is None, "x and dx are both given")
    require(y.ndim and y.is_floating_point(), "y must hold floats along an axis")
    dim = to_axis(axis, y.ndim)
    width = 1.0 if dx is None else dx
    if x is not None:
        require(x.is_floating_point(), "x must hold floats")
        require(x.shape in (y.shape, (y.shape[dim],)), "x has neither the shape of y nor its length along the axis")
        width = x.diff() if x.ndim == 1 else x.movedim(dim, -1).diff()
    elif isinstance(width, Tensor):
        require(width.numel() == 1 and width.ndim <= 1, "dx is one number")
        width = width.reshape(())
    heights = y.movedim(dim, -1)
    return (heights[..., 1:] + heights[..., :-1]) * width / 2


@rule("trapezoid")
def trapezoid(y: Tensor, x: Tensor | None = None, dx: float | Tensor | None = None, axis: int = -1) -> Tensor:
    return _trapezoids(y, x, dx, axis).sum(-1)


@rule("cumulative_trapezoid")
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, dx: float | Tensor | None = None, axis: int = -1
) -> Tensor:
    return _trapezoids(y, x, dx, axis).cumsum(-1).movedim(-1, axis)
