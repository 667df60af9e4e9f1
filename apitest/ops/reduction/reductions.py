"""Inputs for sums, products, extremes and truth tests."""

import math
from typing import Any

import numpy as np

from apitest.ops.input_arguments import pin_axis
from apitest.ops.operand import Operand
from apitest.ops.reduction.sizes import reduced_elements, sum_dtype
from apitest.ops.registry import constraint, op


def reduced_axes(x: Operand, axis: Any) -> list[int]:
    """Pins `axis`, and lists the axes that it names. One that is out of range is left for the rule to refuse."""
    given = pin_axis(axis, x.ndim)
    axes = [] if given is None else given if isinstance(given, (list, tuple)) else [given]
    return sorted({int(item) % x.ndim for item in axes} or range(x.ndim)) if x.ndim else []


def row_length(x: Operand, axis: Any) -> int:
    return max(math.prod(x.shape[index] for index in reduced_axes(x, axis)), 1)


def _is_integer(dtype: Any) -> bool:
    name = str(getattr(dtype, "name", dtype))
    return "int" in name and "uint16" not in name


def survive_cast(x: Operand, dtype: Any) -> None:
    """Keeps out the special values that a cast to `dtype` cannot carry."""
    if x.is_inexact and (_is_integer(dtype) or "float16" in str(dtype)):
        x.within(-100, 100)
    elif not x.is_inexact and dtype is not None and not _is_integer(dtype):
        x.within(-(2**24), 2**24)


def make_factors(x: Operand, length: int, dtype: Any) -> None:
    """Values of which any `length` have a product that is neither zero nor out of range."""
    signs = 1 if x.dtype in ("uint8", "bool") else x.rng.choice([-1, 1], x.shape)
    if not x.is_inexact or _is_integer(dtype):
        wholes = np.where(x.rng.random(x.shape) < 3 / length, x.rng.integers(2, 4, x.shape), 1)
        x.replace(signs * (wholes + x.is_inexact * x.rng.uniform(0, 0.9, x.shape)))
    else:
        spread = min(0.7, 2 / math.sqrt(length))
        directions = np.exp(1j * x.rng.uniform(0, 2 * math.pi, x.shape)) if "complex" in x.dtype else signs
        x.replace(directions * np.exp(x.rng.uniform(-spread, spread, x.shape)))
    survive_cast(x, dtype)


@constraint("nanmean")
def sprinkle_nan(x: Operand, axis: Any = None) -> None:
    """Gives a function that skips NaN something to skip. Only the special draw leaves a row with nothing else."""
    axes = reduced_axes(x, axis)
    if not x.is_inexact or not x.size:
        return
    is_nan = x.by_chance(0.2)
    spared = tuple(x.rng.integers(size) if index in axes else slice(None) for index, size in enumerate(x.shape))
    is_nan[spared] = False
    if x.special == "nan" and len(axes) < x.ndim:
        is_nan[tuple(slice(None) if index in axes else -1 for index in range(x.ndim))] = True
    x.replace(np.where(is_nan, np.array(np.nan, x.values.dtype), x.values))


def sprinkle_zeros(x: Operand, share: float) -> None:
    x.nonzero().rewrite(lambda part: np.where(x.rng.random(part.shape) < share, np.zeros_like(part), part))
    x.allows_zero = True


@constraint("max", "min", "amax", "amin", "argmax", "argmin", "logsumexp", "special.logsumexp")
def valid_axis(x: Operand, axis: Any = None) -> None:
    pin_axis(axis, x.ndim)


@constraint("sum")
def total(x: Operand, axis: Any = None, dtype: Any = None, keepdim: Any = False) -> None:
    pin_axis(axis, x.ndim)
    survive_cast(x, keepdim if isinstance(dtype, bool) else dtype)


@constraint("mean")
def mean(x: Operand, axis: Any = None, *, dtype: Any = None) -> None:
    pin_axis(axis, x.ndim)
    survive_cast(x, dtype)


@constraint("nansum")
def nansum(x: Operand, axis: Any = None, dtype: Any = None) -> None:
    sprinkle_nan(x, axis)
    survive_cast(x, dtype)


@constraint("prod")
def prod(x: Operand, axis: Any = None, keepdim: Any = False, dtype: Any = None) -> None:
    make_factors(x, row_length(x, axis), dtype)


# With evenly drawn values, any long row would give the same answer. These make each answer as likely as the other.
@constraint("all")
def all_true(x: Operand, axis: Any = None) -> None:
    sprinkle_zeros(x, 1 - 0.5 ** (1 / row_length(x, axis)))


@constraint("any")
def any_true(x: Operand, axis: Any = None) -> None:
    sprinkle_zeros(x, 0.5 ** (1 / row_length(x, axis)))


@constraint("count_nonzero")
def count_nonzero(x: Operand, axis: Any = None) -> None:
    pin_axis(axis, x.ndim)
    sprinkle_zeros(x, 0.4)


@constraint("reduce_as")
def reduce_as(x: Operand, target: Operand) -> None:
    target.no_grad()


op(
    "prod",
    "cumprod",
    no_special={
        "extremes": "an integer product that overflows is not defined",
        **dict.fromkeys(("spread", "large", "tiny"), "whether a partial product leaves the range depends on the order"),
    },
)
op("sum", "nansum", "mean", "nanmean", "prod", "max", "min", "amax", "amin", output_elements=reduced_elements)
op("logsumexp", "special.logsumexp", "all", "any", "count_nonzero", output_elements=reduced_elements)
op("sum", "nansum", converts_to=sum_dtype)
op("count_nonzero", converts_to=lambda call: "int64")
op("all", "any", output_dtype="bool")
