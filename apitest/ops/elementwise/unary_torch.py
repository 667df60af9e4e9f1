"""Elementary functions of one tensor, and rounding."""

from collections.abc import Callable

import torch

from apitest.ops.elementwise.promotion_torch import to_inexact, to_scalar_tensor
from apitest.ops.rule_arguments import Tensor, is_inexact, require
from apitest.ops.rules import choice_rule, rename, rule, same_name_in

# Torch too takes integers as float32 in these.
same_name_in(torch, "acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "sin", "sinh", "tan", "sinc")
same_name_in(torch, "exp", "expm1", "log", "log10", "log1p", "log2", "sqrt", "rsqrt")
rename("special.expm1", torch.expm1, "x")

same_name_in(torch, "abs", "square", "sgn")
rename("sign", torch.sgn, "x")
# Integers keep their dtype: Paddle has integer kernels for these, though its documents still speak of float32.
same_name_in(torch, "ceil", "floor")
rename("trunc", torch.trunc, "input")


@rule("neg", "negative")
def negative(x: Tensor) -> Tensor:
    require(x.dtype != torch.bool, "a bool tensor has no sign")
    return -x


@rule("positive")
def positive(x: Tensor) -> Tensor:
    require(x.dtype != torch.bool, "a bool tensor has no sign")
    return x


@rule("deg2rad", variant=torch.deg2rad)
@rule("rad2deg", variant=torch.rad2deg)
def change_angle_unit(change: Callable[..., Tensor], x: Tensor) -> Tensor:
    require(x.dtype != torch.bool, "a bool tensor holds no angle")
    return change(x)


@rule("reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    if not x.is_complex():
        return x.reciprocal()
    return torch.where(x.isinf() & ~x.isnan(), 0, x.reciprocal())


@rule("stanh")
def stanh(x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159) -> Tensor:
    return scale_b * torch.tanh(scale_a * to_inexact(x))


@rule("logit")
def logit(x: Tensor, eps: float | None = None) -> Tensor:
    require(0 <= (eps or 0) <= 0.5, "the interval from eps to 1 - eps is not part of [0, 1]")
    return torch.logit(x, eps or None)


@rule("frac")
def frac(x: Tensor) -> Tensor:
    return x - x.trunc()


@rule("frexp")
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    require(x.dtype in (torch.float32, torch.float64), "x must be float32 or float64")
    mantissa, exponent = torch.frexp(x)
    return mantissa, exponent.to(x.dtype)


@rule("nan_to_num")
def nan_to_num(x: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Tensor:
    require(x.dtype in (torch.float32, torch.float64), "x must be float32 or float64")
    limits = torch.finfo(x.dtype)
    result = torch.where(x.isnan(), to_scalar_tensor(nan, x.dtype), x)
    result = torch.where(x.isposinf(), to_scalar_tensor(limits.max if posinf is None else posinf, x.dtype), result)
    return torch.where(x.isneginf(), to_scalar_tensor(limits.min if neginf is None else neginf, x.dtype), result)


@rule("round")
def round_(x: Tensor, decimals: int = 0) -> Tensor:
    if is_inexact(x):
        return _by_parts(lambda part: part.double().round(decimals=decimals).to(part.dtype), x)
    if decimals >= 0:
        return x.clone()
    step = 10**-decimals
    steps, rest = x.long() // step, x.long() % step
    rounds_up = (2 * rest > step) | ((2 * rest == step) & (steps % 2 == 1))
    return ((steps + rounds_up) * step).to(x.dtype)


@choice_rule("round")
def round_either_way(answer: list[Tensor], expected: list[Tensor], x: Tensor, decimals: int) -> Tensor:
    """The documents do not say which way a midpoint goes, and scaling by a power of ten may round onto one."""
    blur = 2 * torch.finfo(answer[0].dtype).eps if decimals and is_inexact(x) else 0.0

    def choose(given: Tensor, nearest: Tensor, part: Tensor) -> Tensor:
        scaled = part.detach().double() * 10.0**decimals
        lower = scaled.floor()
        is_midpoint = (scaled - lower - 0.5).abs() <= blur * scaled.abs()
        chosen = torch.where(given.double() * 10.0**decimals > lower + 0.5, lower + 1, lower) / 10.0**decimals
        return torch.where(is_midpoint, chosen.to(nearest.dtype), nearest)

    return _by_parts(choose, answer[0], expected[0], x)


def _by_parts(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    if not tensors[0].is_complex():
        return function(*tensors)
    return torch.complex(function(*(item.real for item in tensors)), function(*(item.imag for item in tensors)))
