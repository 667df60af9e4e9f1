"""Operands of the binary functions and operators: divisors, powers that fit, bounds in order."""

import math
from typing import Any

import numpy as np

from apitest.core.dtypes import NUMPY_DTYPES
from apitest.ops.elementwise.broadcasting import broadcast_elements, broadcasts, quotient_dtype
from apitest.ops.elementwise.operators import operators, reflected
from apitest.ops.elementwise.unary import is_complex, off_zero, sprinkle
from apitest.ops.input_arguments import operands_in, pin
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

_SCALAR_IS_ROUNDED = "a scalar is rounded to the tensor's dtype first, which may change the quotient by whole steps"
_IS_ROUNDED_TWICE = "the quotient is rounded to the dtype first, which may carry it to the next whole number"
_LARGEST_EXPONENT = 5

broadcasts("add", "subtract", "sub", "multiply", "mul", "floor_divide", "remainder", "mod", "pow")
broadcasts("maximum", "minimum", "fmax", "fmin", "atan2", "hypot", "lerp", "copysign", "heaviside", "logaddexp")
broadcasts(*operators("add", "sub", "mul", "floordiv", "mod", "pow"))
op(
    *("divide", "div", "true_divide", *operators("div", "truediv")),
    output_elements=broadcast_elements,
    converts_to=quotient_dtype,
)
op("divide", "div", no_widening_of=lambda call: _IS_ROUNDED_TWICE if call.kwargs.get("rounding_mode") else "")
op("mod", "floor_mod", synonym_of="remainder")
op("nextafter", no_widening="the step depends on the dtype", no_backward="Paddle defines no gradient")


@constraint("divide", "div", "true_divide", "Tensor.__div__", "Tensor.__truediv__")
def divide(x: Any, y: Any) -> None:
    if isinstance(y, Operand):
        off_zero(y)


@constraint("floor_divide", "Tensor.__floordiv__", no_widening=_SCALAR_IS_ROUNDED)
@constraint("remainder", "mod", "floor_mod", "Tensor.__mod__", no_widening=_SCALAR_IS_ROUNDED)
def rounded_quotient(x: Any, y: Any) -> None:
    if isinstance(x, Operand) and x.is_inexact:
        x.uniform(-20, 20)
    if isinstance(y, Operand):
        off_zero(y if y.is_inexact else y.integers(-9, 10))


@constraint("pow", "Tensor.__pow__", "_C_ops.elementwise_pow", extra_special=("large-powers",))
def power(x: Any, y: Any) -> None:
    if isinstance(y, Operand):
        _exponents(y, x)
    if not isinstance(x, Operand):
        return
    is_fractional = y.is_inexact if isinstance(y, Operand) else isinstance(y, complex) or y % 1 != 0
    if is_complex(x):
        # A complex power is exp(y * log(x)), which loses as many ulps as that product is large.
        x.nonzero().within(-1000, 1000)
    elif is_fractional:
        x.positive(0.1, 4 if x.is_inexact else 20)
        if x.special and (is_complex(y) if isinstance(y, Operand) else isinstance(y, complex)):
            # The base becomes complex, and the logarithm has no value at 0.
            x.nonzero()
    elif not x.is_inexact:
        _integer_bases(x, _LARGEST_EXPONENT if isinstance(y, Operand) else y)
    elif isinstance(y, Operand) or y < 0:
        off_zero(x)


constraint("Tensor.__rdiv__", "Tensor.__rtruediv__")(reflected(divide))
constraint("Tensor.__rfloordiv__", "Tensor.__rmod__", no_widening=_SCALAR_IS_ROUNDED)(reflected(rounded_quotient))
constraint("Tensor.__rpow__")(reflected(power))


def _exponents(y: Operand, base: Any) -> None:
    if not y.is_inexact:
        has_float_base = base.is_inexact if isinstance(base, Operand) else not isinstance(base, int)
        largest = _LARGEST_EXPONENT
        if isinstance(base, int) and y.dtype != "bool":
            largest = min(largest, int(math.log(np.iinfo(NUMPY_DTYPES[y.dtype]).max, max(abs(base), 2))))
        y.integers(-3 if has_float_base else 0, largest + 1).within(-3 if has_float_base else 0, largest)
    elif isinstance(base, (int, float)) and base < 0:
        y.integers(-3, 4).fix().no_grad()


def _integer_bases(x: Operand, exponent: float) -> None:
    """Bases whose power fits the dtype, since neither mathematics nor the documents say what an overflow gives."""
    if x.dtype == "bool":
        return
    reach = max(int((0.99 * np.iinfo(NUMPY_DTYPES[x.dtype]).max) ** (1 / max(exponent, 1))), 1)
    if x.special != "large-powers":
        reach = min(reach, 20)
    x.integers(-reach, reach + 1).within(-reach, reach)
    if exponent < 0:
        x.nonzero()


@constraint("atan2")
def atan2(x: Operand, y: Operand) -> None:
    # The documents leave the origin undefined.
    (x if x.rng.integers(2) else y).nonzero(0.01)


@constraint("heaviside", no_special={"nan": "the step at NaN is NaN in NumPy and 0 in torch"})
def heaviside(x: Operand) -> None:
    sprinkle(x, 0)


@constraint("ldexp", extra_special=("far-exponent",))
def ldexp(x: Operand, y: Any) -> None:
    for exponent in operands_in(y):
        exponent.uniform(-8, 8).within(-300, 300)
        if x.special == "far-exponent" and x.is_inexact:
            # The product fits float32, though the power alone and the gradient do not.
            x.uniform(-1e-5, 1e-5).no_grad()
            exponent.uniform(128, 136).no_grad()


@constraint("gcd")
def gcd(x: Operand, y: Operand) -> None:
    for operand in operands_in(x, y):
        # The magnitude of the smallest integer does not fit its dtype.
        operand.within(low=-100)


@constraint("lcm", extra_special=("common-factor",))
def lcm(x: Operand, y: Operand) -> None:
    for operand in operands_in(x, y):
        operand.within(-50, 50)
        if operand.special == "common-factor" and operand.dtype in ("int32", "int64"):
            # The multiple fits the dtype, though the product does not.
            operand.replace(operand.values * 2 ** (4 * operand.values.itemsize))


@constraint("lerp")
def lerp(x: Operand, y: Operand, weight: Any) -> None:
    if isinstance(weight, Operand):
        # The backward operator is declared for x and y only.
        weight.uniform(-0.5, 1.5).no_grad()


op("lerp", no_special=dict.fromkeys(("inf", "large"), "equivalent formulas differ where y - x absorbs one of them"))


@constraint("scale")
def scale(x: Operand, scale: Any = 1.0) -> None:
    if isinstance(scale, Operand):
        pin(scale, scale.rng.uniform(0.5, 3) if x.is_inexact else 3)
    elif not x.is_inexact and scale % 1:
        # A float beyond an integer dtype's range converts to anything.
        x.within(-50, 50)


@constraint("increment", no_backward="it is a loop counter, for which Paddle defines no gradient")
def increment(x: Operand) -> None:
    x.mutated()


@constraint("clip", "clamp")
def clip(x: Operand, min: Any = None, max: Any = None) -> None:
    step = x.rng.uniform(0.5, 1.5) if x.is_inexact else 10
    low = pin(min, (max if isinstance(max, (int, float)) else step) - 2 * step)
    high = pin(max, (low if isinstance(low, (int, float)) else -step) + 2 * step)
    # Values lie on both sides of each bound, as far as float16 reaches.
    bounds = [bound for bound in (low, high) if isinstance(bound, (int, float)) and abs(bound) < 2e4]
    if bounds:
        margin = abs(bounds[-1] - bounds[0]) / 2 or (2 if x.is_inexact else 20)
        x.uniform(bounds[0] - margin, bounds[-1] + margin)
