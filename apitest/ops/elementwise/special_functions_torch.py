"""Error, gamma and Bessel functions."""

import math
from collections.abc import Callable
from typing import Any

import torch

from apitest.ops.elementwise.promotion_torch import require_same_dtype, to_inexact
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.rules import rename, rule, same_name_in

same_name_in(torch, "erf", "erfinv", "lgamma")
same_name_in(torch.special, "i0e", "i1e")
rename("gammaln", torch.lgamma, "x")


class _Digamma(torch.autograd.Function):
    """Torch's own derivative, its trigamma, has only nine correct digits in float64."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return torch.digamma(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient * polygamma(ctx.saved_tensors[0], 1)


@rule("digamma")
def digamma(x: Tensor) -> Tensor:
    return _Digamma.apply(to_inexact(x))  # type: ignore[no-untyped-call]


@rule("polygamma")
def polygamma(x: Tensor, n: int) -> Tensor:
    require(isinstance(n, int) and n >= 0, "the order must be a whole number from 0")
    if n == 0:
        return digamma(x)
    x = to_inexact(x)
    zeta = torch.where(x.isposinf(), 0, torch.special.zeta(n + 1, x.double()))
    return (zeta * (-1.0) ** (n + 1) * float(math.factorial(n))).to(x.dtype)


@rule("multigammaln")
def multigammaln(x: Tensor, p: int) -> Tensor:
    require(p >= 1, "the dimension must be at least 1")
    require(x.is_floating_point(), "x must be a float tensor")
    shifts = torch.arange(p, dtype=x.dtype, device=x.device) / 2
    return torch.lgamma(x.unsqueeze(-1) - shifts).sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


@rule("gammainc", variant=torch.special.gammainc)
@rule("gammaincc", variant=torch.special.gammaincc)
def incomplete_gamma(function: Callable[..., Tensor], x: Tensor, y: Tensor) -> Tensor:
    require_same_dtype(x, y)
    return function(x, y)


# Torch multiplies by exp(|x|), which overflows float32 before the result does, and gives NaN at infinity.
@rule("i0")
def i0(x: Tensor) -> Tensor:
    x = to_inexact(x)
    return torch.where(x.isinf(), math.inf, torch.special.i0(x.double())).to(x.dtype)


@rule("i1")
def i1(x: Tensor) -> Tensor:
    x = to_inexact(x)
    return torch.where(x.isinf(), x, torch.special.i1(x.double()).to(x.dtype))
