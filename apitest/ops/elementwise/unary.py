"""Domains of the elementary functions. Special values may leave them: NaN is then the one right answer."""

import math
from functools import partial

import numpy as np

from apitest.core.dtypes import chunks
from apitest.ops.open_answers import Unlisted
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

op("negative", synonym_of="neg")
op("positive", "Tensor.__pos__", is_view=True)


def sprinkle(operand: Operand, *values: float) -> None:
    """Puts each of `values` into the operand at least once if there is room, and leaves about half as drawn."""
    flat = operand.values.reshape(-1).copy()
    for chunk in chunks(flat):
        count = (chunk.size + operand.rng.integers(2)) // 2
        positions = operand.rng.choice(chunk.size, count, replace=False)
        chunk[positions] = operand.rng.permutation(values).astype(flat.dtype)[np.arange(count) % len(values)]
    operand.replace(flat.reshape(operand.shape))


def off_zero(operand: Operand) -> None:
    """For a pole at zero, where only special draws of floats should go."""
    operand.nonzero()
    operand.allows_zero = operand.is_inexact


def is_complex(operand: Operand) -> bool:
    return operand.dtype.startswith("complex")


def _real_range(low: float, high: float, x: Operand) -> None:
    if not is_complex(x):
        x.uniform(low, high)


constraint("acosh")(partial(_real_range, 1.05, 6))
constraint("log", "log2", "log10", "sqrt", "rsqrt")(partial(_real_range, 0.05, 8))
constraint("log1p")(partial(_real_range, -0.9, 4))


@constraint("acos", "asin", "atanh")
def inside_unit_interval(x: Operand) -> None:
    if x.is_inexact:
        _real_range(-0.98, 0.98, x)
    else:
        x.integers(-1, 2)


@constraint("sin", "cos", "tan")
def periodic(x: Operand) -> None:
    if not x.is_inexact:
        # Integers are documented to become float32 first, which would move a larger one by many periods.
        x.within(-(2**24), 2**24)


@constraint("exp", "expm1", "special.expm1", "sinh", "cosh", "i0")
def exponential(x: Operand) -> None:
    # Far enough for every branch of the approximations, and no further than float16 can follow.
    _real_range(-9, 9, x)


@constraint("reciprocal", "sinc")
def away_from_zero(x: Operand) -> None:
    # Near zero the usual derivative of sinc, in torch too, is the difference of two terms of size 1 / x.
    off_zero(x)


@constraint("stanh")
def stanh(x: Operand, scale_a: float = 0.67) -> None:
    # Where the curve is flat, a derivative taken as 1 - tanh² is nothing but rounding.
    reach = 1.5 / max(abs(scale_a), 0.5)
    x.uniform(-reach, reach)


@constraint("logit")
def logit(x: Operand, eps: float | None = None) -> None:
    # How 1 - eps rounds in the dtype would decide the result at the upper bound.
    is_bound_rounded = bool(eps and eps < 0.01 and x.dtype != "float64")
    if not x.is_inexact:
        # In a plain draw, torch's own error allows for that.
        highest = 0 if is_bound_rounded and x.special else 1
        x.integers(0, highest + 1).within(0, highest)
    elif not eps:
        x.uniform(0.02, 0.98).within(0, 1)
    elif is_bound_rounded:
        x.uniform(-0.2, 0.98).within(high=0.98)
    else:
        x.uniform(-0.2, 1.2)


@constraint("ceil", "floor", "trunc", "frac")
def several_steps(x: Operand) -> None:
    x.uniform(-20, 20)


@constraint("frexp", no_special=dict.fromkeys(("inf", "nan"), Unlisted("only a finite number has an exponent")))
def frexp(x: Operand) -> None:
    several_steps(x)
    _no_grad_at_zero(x)


def _no_grad_at_zero(x: Operand) -> None:
    """For a function that has no derivative at zero, from any side."""
    if x.special in ("zeros", "ties"):
        x.no_grad()


@constraint("sign", "sgn", no_special={"nan": "the sign of NaN is NaN in NumPy and 0 in torch"})
def sign(x: Operand) -> None:
    if is_complex(x):
        # A complex infinity has no agreed direction.
        x.within(-1e300, 1e300)
        _no_grad_at_zero(x)
    elif x.size > 2:
        sprinkle(x, 0)


@constraint("round")
def round_(x: Operand, decimals: int = 0) -> None:
    reach = 20 * 10 ** min(max(-decimals, 0), 3)
    x.uniform(-reach, reach)
    if decimals < 0 and not x.is_inexact:
        # The ends of the dtype's range would round to beyond it.
        x.within(-reach, reach)


@constraint("nan_to_num", no_widening="the default replacements are the ends of the dtype's range")
def nan_to_num(x: Operand) -> None:
    if x.is_inexact:
        sprinkle(x, math.nan, math.inf, -math.inf)
