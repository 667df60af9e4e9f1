"""Inputs for variances, medians and quantiles."""

from typing import Any

from apitest.ops.input_arguments import operands_in, pin_axis
from apitest.ops.operand import Operand
from apitest.ops.reduction.reductions import sprinkle_nan, survive_cast
from apitest.ops.reduction.sizes import reduced_elements
from apitest.ops.registry import constraint, op
from apitest.ops.search.sorting import avoid_ties


def _avoid_untold_ties(x: Operand, axis: Any, mode: str) -> None:
    if mode != "min" or axis is None or isinstance(axis, (list, tuple)):
        avoid_ties(x, axis)


@constraint("std", "var")
def spread(x: Operand, axis: Any = None) -> None:
    pin_axis(axis, x.ndim)
    if x.size == 1:
        # Whether a lone infinity has a variance of zero is a matter of convention.
        x.within(-1e30, 1e30)


@constraint("median")
def median(x: Operand, axis: Any = None, keepdim: Any = False, mode: str = "avg") -> None:
    _avoid_untold_ties(x, axis, mode)
    if mode == "avg":
        survive_cast(x, "float32")


@constraint("nanmedian")
def nanmedian(x: Operand, axis: Any = None, keepdim: Any = False, mode: str = "avg") -> None:
    _avoid_untold_ties(x, axis, mode)
    sprinkle_nan(x, axis)


@constraint("compat.median")
def compat_median(input: Operand, dim: Any = None) -> None:
    median(input, dim, mode="min")


@constraint("compat.nanmedian")
def compat_nanmedian(input: Operand, dim: Any = None) -> None:
    nanmedian(input, dim, mode="min")


@constraint("quantile")
def quantile(x: Operand, q: Any, axis: Any = None) -> None:
    avoid_ties(x, axis)
    for fractions in operands_in(q):
        fractions.uniform(0, 1).fix().no_grad()


@constraint("nanquantile")
def nanquantile(x: Operand, q: Any, axis: Any = None) -> None:
    quantile(x, q, axis)
    sprinkle_nan(x, axis)


op("std", "var", "median", "nanmedian", "compat.median", "compat.nanmedian", output_elements=reduced_elements)
