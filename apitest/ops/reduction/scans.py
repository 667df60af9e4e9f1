"""Inputs for running totals and integrals."""

from typing import Any

import numpy as np

from apitest.ops.input_arguments import pin_axis
from apitest.ops.operand import Operand
from apitest.ops.reduction.reductions import make_factors, row_length, survive_cast
from apitest.ops.registry import constraint, op
from apitest.ops.search.sorting import NAN_IN_AN_ORDER

op("cummax", "cummin", no_special=NAN_IN_AN_ORDER)


@constraint("cumsum")
def cumsum(x: Operand, axis: Any = None, dtype: Any = None) -> None:
    pin_axis(axis, x.ndim)
    survive_cast(x, dtype)


@constraint("logcumsumexp")
def logcumsumexp(x: Operand, axis: Any = None, dtype: Any = None) -> None:
    cumsum(x, axis, dtype)
    if x.special == "spread" and (x.dtype != "float64" or dtype is not None):
        # The gradient is a sum of exp(x - result), so half an ulp of a result of 100 is 32 ulps of it.
        x.no_grad()


@constraint("cumprod")
def cumprod(x: Operand, dim: Any = None, dtype: Any = None) -> None:
    make_factors(x, row_length(x, dim), dtype)


@constraint("trapezoid", "cumulative_trapezoid")
def trapezoid(y: Operand, x: Any = None, dx: Any = None) -> None:
    if isinstance(x, Operand) and x.special:
        # A far sample point adds one large area and takes away another, which leaves only their rounding errors.
        x.set(np.sort(x.values, axis=None))
    if isinstance(dx, Operand):
        # It is documented as a plain number.
        dx.positive().fix().no_grad()
