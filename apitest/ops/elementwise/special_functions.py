"""Domains of the gamma and Bessel functions."""

import numpy as np

from apitest.core.dtypes import Array, widen
from apitest.ops.elementwise.unary import exponential, inside_unit_interval
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint


@constraint("erfinv")
def erfinv(x: Operand) -> None:
    inside_unit_interval(x)
    x.within(-1, 1)


@constraint("lgamma", "gammaln")
def between_poles(x: Operand) -> None:
    if not x.is_inexact:
        x.integers(1, 30)
        return
    x.uniform(-3, 12).rewrite(_off_the_poles)


def _off_the_poles(drawn: Array) -> Array:
    values = widen(drawn).real
    whole = np.floor(values)
    return np.where(values < 1, whole + 0.1 + 0.8 * (values - whole), values)


@constraint("digamma", "polygamma")
def digamma(x: Operand) -> None:
    between_poles(x)
    # The two sides of a pole disagree, and every large negative float is one.
    x.within(low=0).allows_zero = False


@constraint("multigammaln")
def multigammaln(x: Operand, p: int) -> None:
    low = (p - 1) / 2
    x.uniform(low + 0.2, low + 8).within(low=low)


@constraint("gammainc", "gammaincc")
def incomplete_gamma(x: Operand, y: Operand) -> None:
    # As in torch, there is a gradient only for the limit of the integral.
    x.uniform(0.25, 8).nonzero().no_grad()
    # Past 20 torch's expansion has nine correct digits, and the usual factor exp(x log y - y) loses bits as x grows.
    x.within(0, 20 if x.dtype == "float64" else 40)
    y.positive(0.1, 10)


@constraint("i1")
def i1(x: Operand) -> None:
    exponential(x)
    if x.special == "spread" and x.dtype != "float64":
        # The derivative is a difference of two terms, which both overflow once the result itself does.
        x.no_grad()


@constraint("i0e", "i1e")
def scaled_bessel(x: Operand) -> None:
    x.uniform(-20, 20)
