"""Comparisons, tests of values, logical and bitwise operators, and `where`."""

import operator
from collections.abc import Callable

import torch

from apitest.ops.elementwise.promotion_torch import promote, promote_tensors, require_same_dtype, require_tensors
from apitest.ops.rule_arguments import Scalar, Tensor, is_inexact, require, to_number
from apitest.ops.rules import rule, same_name_in
from apitest.paddle2torch.converter import write_in_place

Comparison = Callable[[Tensor, Tensor], Tensor]

same_name_in(torch, "isnan", "isinf", "isfinite", "isneginf", "isposinf", "isreal", "signbit", "logical_not")


def ordered(comparison: Comparison, x: Scalar, y: Scalar) -> Tensor:
    """Complex numbers are ordered by their real parts, and then by their imaginary parts."""
    x, y = promote(x, y)
    if not x.is_complex():
        return comparison(x, y)
    return torch.where(x.real == y.real, comparison(x.imag, y.imag), comparison(x.real, y.real))


@rule("equal", "eq")
def equal(x: Tensor, y: Scalar) -> Tensor:
    return torch.eq(*promote(x, y))


@rule("equal_")
def equal_(x: Tensor, y: Tensor) -> Tensor:
    """The documents promise no scalar y, and only the out-of-place form takes one."""
    require_tensors(y)
    return write_in_place(x, equal(x.clone(), y))


@rule("not_equal", "ne")
def not_equal(x: Tensor, y: Tensor) -> Tensor:
    require_tensors(x, y)
    return torch.ne(*promote(x, y))


@rule("less_than", "less", "lt", variant=torch.lt)
@rule("less_equal", "le", variant=torch.le)
def less(comparison: Comparison, x: Tensor, y: Tensor) -> Tensor:
    require_tensors(x, y)
    return ordered(comparison, x, y)


@rule("greater_than", "greater", "gt", variant=torch.lt)
@rule("greater_equal", "ge", variant=torch.le)
def greater(mirrored: Comparison, x: Tensor, y: Tensor) -> Tensor:
    return less(mirrored, y, x)


@rule("isclose")
def isclose(x: Tensor, y: Tensor, rtol: Scalar = 1e-05, atol: Scalar = 1e-08, equal_nan: bool = False) -> Tensor:
    require_same_dtype(x, y)
    require(x.shape == y.shape, "x and y must have the same shape")
    if not is_inexact(x):
        x, y = x.double(), y.double()
    # Torch's own isclose refuses negative tolerances, with which only equal values are close.
    is_near = (x - y).abs() <= to_number(atol) + to_number(rtol) * y.abs()
    is_close = (x == y) | (is_near & x.isfinite() & y.isfinite())
    return is_close | (x.isnan() & y.isnan()) if equal_nan else is_close


@rule("allclose")
def allclose(x: Tensor, y: Tensor, rtol: Scalar = 1e-05, atol: Scalar = 1e-08, equal_nan: bool = False) -> Tensor:
    return isclose(x, y, rtol, atol, equal_nan).all()


@rule("equal_all")
def equal_all(x: Tensor, y: Tensor) -> Tensor:
    if x.ndim and y.ndim:
        require_same_dtype(x, y)
    return torch.tensor(torch.equal(*promote(x, y)), device=x.device)


@rule("compat.equal")
def compat_equal(input: Tensor, other: Tensor) -> bool:
    dtype = torch.promote_types(input.dtype, other.dtype)
    return torch.equal(input.to(dtype), other.to(dtype))


def _stored(result: Tensor, out: Tensor | None) -> Tensor:
    """The bitwise functions also take `out` by position."""
    if out is not None:
        out.data = result
    return result


@rule("bitwise_and", variant=operator.and_)
@rule("bitwise_or", variant=operator.or_)
@rule("bitwise_xor", variant=operator.xor)
def bitwise(combine: Callable[..., Tensor], x: Tensor, y: Tensor, out: Tensor | None = None) -> Tensor:
    require_same_dtype(x, y)
    return _stored(combine(x, y), out)


@rule("bitwise_not", "bitwise_invert")
def bitwise_not(x: Tensor, out: Tensor | None = None) -> Tensor:
    return _stored(~x, out)


@rule("bitwise_left_shift")
def bitwise_left_shift(x: Tensor, y: Tensor, is_arithmetic: bool = True, out: Tensor | None = None) -> Tensor:
    _require_shift(x, y)
    return _stored(x << y, out)


@rule("bitwise_right_shift")
def bitwise_right_shift(x: Tensor, y: Tensor, is_arithmetic: bool = True, out: Tensor | None = None) -> Tensor:
    _require_shift(x, y)
    if is_arithmetic or not x.is_signed():
        return _stored(x >> y, out)
    # Once the first step has cleared the sign bit, an arithmetic shift brings in zeros.
    halved = (x >> 1) & torch.iinfo(x.dtype).max
    return _stored(torch.where(y == 0, x, halved >> (y - 1).clamp(min=0)), out)


def _require_shift(x: Tensor, y: Tensor) -> None:
    require_same_dtype(x, y)
    require((y >= 0).all(), "a shift by a negative count has no meaning")


@rule("where")
def where(condition: Tensor, x: Scalar | None = None, y: Scalar | None = None) -> Tensor | tuple[Tensor, ...]:
    if x is not None and y is not None:
        return _select(condition, x, y)
    require(x is None and y is None, "either both or neither of x and y must be given")
    require(condition.ndim, "a 0-d condition has no indices")
    return condition.nonzero(as_tuple=True)


@rule("where_")
def where_(condition: Tensor, x: Tensor | None = None, y: Tensor | None = None) -> Tensor:
    """It writes to x, which is not its first argument."""
    require_tensors(x, y)
    assert x is not None
    assert y is not None
    result = _select(condition, x, y)
    require(result.shape == x.shape, "the result does not fit in place of x")
    return x.copy_(result) if result.dtype == x.dtype else result


def _select(condition: Tensor, x: Scalar, y: Scalar) -> Tensor:
    require(condition.dtype == torch.bool, "the condition must be a bool tensor")
    if isinstance(x, Tensor) and isinstance(y, Tensor):
        return torch.where(condition, *promote_tensors(x, y))
    return torch.where(condition, *promote(x, y))
