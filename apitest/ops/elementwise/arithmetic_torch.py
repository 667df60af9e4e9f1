"""Elementwise functions of two or more tensors."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import torch

from apitest.ops.elementwise.promotion_torch import (
    promote,
    promote_tensors,
    require_same_dtype,
    require_tensors,
    to_inexact,
    to_scalar_tensor,
)
from apitest.ops.rule_arguments import Number, Scalar, Tensor, is_inexact, require, to_number
from apitest.ops.rules import WrongAnswer, choice_rule, rename, rule
from apitest.paddle2torch.converter import convert, write_in_place


@rule("add", variant=torch.add)
@rule("subtract", "sub", variant=torch.sub)
def add_or_subtract(combine: Callable[..., Tensor], x: Tensor, y: Tensor, *, alpha: Number = 1) -> Tensor:
    require_tensors(x, y)
    return combine(*promote(x, y if alpha == 1 else torch.mul(*promote(y, alpha))))


@rule("multiply", "mul")
def multiply(x: Tensor, y: Tensor) -> Tensor:
    require_tensors(x, y)
    return torch.mul(*promote(x, y))


@rule("divide", "div")
def divide(x: Tensor, y: Tensor, *, rounding_mode: str | None = None) -> Tensor:
    require_tensors(x, y)
    require(rounding_mode in (None, "trunc", "floor"), f"{rounding_mode!r} is not a rounding mode")
    if rounding_mode == "floor":
        return floor_divide(x, y)
    return quotient(x, y) if rounding_mode is None else _rounded_quotient(*promote(x, y), "trunc")


rename("true_divide", divide, "input", "other")


def quotient(x: Scalar, y: Scalar) -> Tensor:
    x, y = promote(x, y)
    # Integers give float32, but Paddle has a kernel of its own for bools.
    return (x / y).bool() if x.dtype == torch.bool else x / y


@rule("floor_divide")
def floor_divide(x: Scalar, y: Scalar) -> Tensor:
    if isinstance(x, Tensor) and isinstance(y, Tensor) and not (x.ndim and y.ndim):
        # Here alone, a 0-d tensor also widens a tensor of its own kind.
        dtype = torch.promote_types(x.dtype, y.dtype)
        x, y = x.to(dtype), y.to(dtype)
    return _rounded_quotient(*promote(x, y), "floor")


def _rounded_quotient(x: Tensor, y: Tensor, mode: str) -> Tensor:
    if mode == "trunc" and x.dtype in (torch.float16, torch.bfloat16):
        # Torch rounds the quotient to 16 bits first, which often carries it to the next whole number.
        return torch.div(x.float(), y.float(), rounding_mode=mode).to(x.dtype)
    if is_inexact(x):
        return torch.div(x, y, rounding_mode=mode)
    divisor = _safe_divisor(y)
    return torch.div(x, divisor, rounding_mode=mode) * torch.where(divisor == y, 1, y)


def _safe_divisor(y: Tensor) -> Tensor:
    """An integer divisor with 1 for -1, since dividing the smallest integer by -1 stops the process."""
    require(y.all(), "an integer is divided by zero")
    return torch.where(y == -1, 1, y) if y.is_signed() else y


@rule("remainder", "mod", "floor_mod")
def remainder(x: Tensor, y: Scalar) -> Tensor:
    if isinstance(y, float) and not is_inexact(x):
        require(y.is_integer(), "a scalar divisor takes the dtype of x, which cannot hold it")
        y = int(y)
    return modulo(x, y)


@rule("remainder_", "mod_", "floor_mod_")
def remainder_(x: Tensor, y: Tensor) -> Tensor:
    """The documents promise no scalar y, and only the out-of-place form takes one."""
    require_tensors(y)
    return write_in_place(x, remainder(x.clone(), y))


def modulo(x: Scalar, y: Scalar) -> Tensor:
    x, y = promote(x, y)
    require(not x.is_complex(), "Paddle documents no remainder of complex numbers")
    if not x.is_floating_point():
        return torch.remainder(x, _safe_divisor(y))
    # Torch's vector loop gives NaN where the quotient overflows 32 or 64 bits. This first step is exact.
    if x.dtype != torch.float16 and (overflows := (x / y).isinf()).any():
        x = torch.where(overflows, x.fmod(y * 2.0 ** (math.frexp(torch.finfo(x.dtype).max)[1] // 2)), x)
    return torch.remainder(x, y)


@rule("pow", "_C_ops.elementwise_pow")
def pow_(x: Tensor, y: Scalar) -> Tensor:
    """Unlike `**`, it is documented to keep the dtype of x."""
    require(not isinstance(y, complex), "the exponent must be a real number or a tensor")
    if isinstance(y, float) and not is_inexact(x):
        return power(x, int(y)) if y.is_integer() else x.double().pow(y).to(x.dtype)
    return power(x, y)


def power(x: Scalar, y: Scalar) -> Tensor:
    base, exponent = promote(x, y)
    if isinstance(y, float) and abs(y) == 0.5 and not base.is_complex():
        # With this scalar torch takes a root, which differs from the power at -0.0 and -inf.
        return base.pow(exponent)
    # With a scalar exponent torch multiplies where it can, but it refuses a negative one for integers.
    return base.pow(y) if isinstance(y, (int, float)) and is_inexact(base) else base.pow(exponent)


@rule("maximum", variant=torch.maximum)
@rule("minimum", variant=torch.minimum)
@rule("fmax", variant=torch.fmax)
@rule("fmin", variant=torch.fmin)
@rule("nextafter", variant=torch.nextafter)
@rule("logical_and", variant=torch.logical_and)
@rule("logical_or", variant=torch.logical_or)
@rule("logical_xor", variant=torch.logical_xor)
def of_promoted(function: Callable[..., Tensor], x: Tensor, y: Tensor) -> Tensor:
    return function(*promote_tensors(x, y))


@rule("atan2")
def atan2(x: Tensor, y: Tensor) -> Tensor:
    x, y = promote_tensors(x, y)
    return torch.atan2(x, y) if is_inexact(x) else torch.atan2(x.double(), y.double())


@rule("hypot")
def hypot(x: Tensor, y: Tensor) -> Tensor:
    require_tensors(x, y)
    x, y = promote(x, y)
    require(not x.is_complex(), "the sides must be real")
    return torch.hypot(to_inexact(x), to_inexact(y))


@rule("logaddexp")
def logaddexp(x: Tensor, y: Tensor) -> Tensor:
    return torch.logaddexp(*map(to_inexact, promote_tensors(x, y)))


@rule("copysign")
def copysign(x: Tensor, y: Scalar) -> Tensor:
    if isinstance(y, Tensor):
        x, y = promote(x, y)
    else:
        y = to_scalar_tensor(y, torch.float64)
    if x.is_floating_point():
        return torch.copysign(x, y.to(x.dtype))
    return torch.where(y.signbit(), -x.abs(), x.abs()) if x.is_signed() else torch.broadcast_tensors(x, y)[0].clone()


@rule("heaviside")
def heaviside(x: Tensor, y: Tensor) -> Tensor:
    require_same_dtype(x, y)
    return torch.where(x == 0, y, (x > 0).to(x.dtype))


@rule("ldexp")
def ldexp(x: Tensor, y: Tensor) -> Tensor:
    require_tensors(x, y)
    dtype = torch.float64 if torch.float64 in (x.dtype, y.dtype) else torch.get_default_dtype()
    # The power alone may overflow float32 where the product does not.
    return (x.double() * y.double().exp2()).to(dtype)


@choice_rule("nextafter")
def nextafter_exactly(answer: list[Tensor], expected: list[Tensor]) -> Tensor:
    """The whole step is one ulp, which any tolerance would excuse."""
    if not torch.allclose(answer[0].double(), expected[0].double(), rtol=0, atol=0, equal_nan=True):
        raise WrongAnswer("the result is not the next number after x in the direction of y")
    return expected[0]


@rule("gcd")
def gcd(x: Tensor, y: Tensor) -> Tensor:
    require_same_dtype(x, y)
    require(not is_inexact(x), "x and y must be integers")
    return torch.gcd(x, y)


@rule("lcm")
def lcm(x: Tensor, y: Tensor) -> Tensor:
    return (x // gcd(x, y).clamp(min=1) * y).abs()


@rule("lerp")
def lerp(x: Tensor, y: Tensor, weight: float | Tensor) -> Tensor:
    factor = to_scalar_tensor(weight, x.dtype) if isinstance(weight, (int, float)) else weight
    require_same_dtype(x, y, factor)
    return x + factor * (y - x)


@rule("scale")
def scale(
    x: Tensor, scale: Scalar = 1.0, bias: float = 0.0, bias_after_scale: bool = True, act: str | None = None
) -> Tensor:
    factor, values = to_number(scale), x
    if not is_inexact(x):
        require(bias == int(bias), "the documents do not say how a fractional bias is rounded for integers")
        if factor != int(factor):
            values = x.double()
        else:
            # Integers wrap alike at any width, so only bools need a wider copy.
            values = x.long() if x.dtype == torch.bool else x
            factor, bias = (int(to_scalar_tensor(int(number), values.dtype)) for number in (factor, bias))
    result = ((values * factor).add_(bias) if bias_after_scale else (values + bias).mul_(factor)).to(x.dtype)
    return result if act is None else convert(f"paddle.nn.functional.{act}")(result)


@rule("increment")
def increment(x: Tensor, value: float = 1.0) -> Tensor:
    require(x.numel() == 1, "x must have one element")
    require(is_inexact(x) or value == int(value), "the documents do not say how a fraction is rounded for integers")
    return x.add_(to_scalar_tensor(value, x.dtype))


@rule("clip", "clamp")
def clip(x: Tensor, min: Scalar | None = None, max: Scalar | None = None) -> Tensor:
    low, high = to_number(min), to_number(max)
    require(low is None or high is None or not low > high, "min is greater than max")
    if isinstance(low, float) or isinstance(high, float):
        x = to_inexact(x)
    if low is None and high is None:
        return x.clone()
    return x.clamp(*(None if bound is None else _bound(bound, x.dtype) for bound in (low, high)))


def _bound(value: float, dtype: torch.dtype) -> Tensor:
    if not dtype.is_floating_point:
        value = max(torch.iinfo(dtype).min, min(value, torch.iinfo(dtype).max))
    return to_scalar_tensor(value, dtype)


@rule("add_n", "_C_ops.add_n")
def add_n(inputs: Tensor | Sequence[Tensor]) -> Tensor:
    terms = [inputs] if isinstance(inputs, Tensor) else inputs
    require(terms, "there is nothing to add")
    require_same_dtype(*terms)
    require(all(term.shape == terms[0].shape for term in terms), "the tensors must have the same shape")
    # As a sum, so that the rounding allowed follows the number of terms.
    return torch.stack(list(terms)).sum(0, dtype=terms[0].dtype) if len(terms) > 2 else reduce(torch.add, terms)
