"""Inputs for products of vectors, matrices and tensors."""

import math
from typing import Any

import numpy as np

from apitest.core.dtypes import float_info
from apitest.core.program import Call
from apitest.ops.input_arguments import length_of, operands_in, pin_each
from apitest.ops.open_answers import Undefined
from apitest.ops.operand import NoValidValues, Operand
from apitest.ops.output_size import argument, largest_input
from apitest.ops.registry import constraint, op

_WIDE_INTEGERS = "wide integers"


def _matching_axes(x: Operand, y: Operand, count: int, *, same: bool) -> list[tuple[int, int]]:
    """Pairs of axes that can be contracted: those of equal length first, and then those that broadcast."""
    pairs = [(i, j) for i in range(x.ndim) for j in range(y.ndim) if i == j or not same]
    equal = [(i, j) for i, j in pairs if x.shape[i] == y.shape[j]]
    chosen: list[tuple[int, int]] = []
    for i, j in equal + [(i, j) for i, j in pairs if 1 in (x.shape[i], y.shape[j])]:
        if all(i != taken_i and j != taken_j for taken_i, taken_j in chosen):
            chosen.append((i, j))
    if len(chosen) < count:
        raise NoValidValues(f"x and y have no {count} axes of matching lengths")
    return chosen[:count]


@constraint("tensordot")
def tensordot(x: Operand, y: Operand, axes: Any = 2) -> None:
    if not operands_in(axes) or (isinstance(axes, Operand) and not axes.ndim):
        return
    if isinstance(axes, Operand):
        pairs = _matching_axes(x, y, axes.shape[-1], same=axes.size == axes.shape[-1])
        axes.set([[pair[row % 2] for pair in pairs] for row in range(axes.size // max(axes.shape[-1], 1))]).no_grad()
    else:
        pairs = _matching_axes(x, y, max(map(length_of, axes[:2])), same=len(axes) == 1)
        for side, given in enumerate(axes[:2]):
            pin_each(given, [pair[side] for pair in pairs[: length_of(given)]])


_SUMS_OF_PRODUCTS = ("matmul", "linalg.matmul", "Tensor.__matmul__", "Tensor.__rmatmul__", "mm")


@constraint(*_SUMS_OF_PRODUCTS, extra_special=(_WIDE_INTEGERS,))
def matmul(*factors: Any, **named: Any) -> None:
    for factor in operands_in(factors, list(named.values())):
        if factor.special == _WIDE_INTEGERS and factor.dtype == "int64":
            # The sums fit 64 bits, but not the 53 of a float64.
            limit = math.isqrt(2**62 // max(*factor.shape, 1, 1))
            factor.integers(-limit, limit)


@constraint("addmm", "baddbmm")
def addmm(input: Operand, x: Operand, y: Operand, beta: Any = 1.0, alpha: Any = 1.0) -> None:
    # BLAS does not read a term whose coefficient is zero, where the formula would turn an infinity into a NaN.
    for operand in (*([] if beta else [input]), *([] if alpha else [x, y])):
        if operand.special:
            operand.fix()


@constraint("einsum", "linalg.multi_dot")
def several_factors(*args: Any, **kwargs: Any) -> None:
    """Three factors or more may be multiplied in any order, which decides whether a partial product overflows."""
    factors = operands_in(args, list(kwargs.values()))
    for factor in factors if len(factors) > 2 else ():
        if factor.special == "large" and factor.is_inexact:
            reach = float(float_info(factor.dtype).max) ** (1 / len(factors))
            factor.within(-reach, reach)


op(
    *_SUMS_OF_PRODUCTS,
    *("bmm", "mv", "dot", "vecdot", "linalg.vecdot", "inner", "outer", "ger", "kron", "cross", "linalg.cross"),
    *("addmm", "baddbmm", "einsum", "tensordot", "linalg.multi_dot"),
    *("nn.functional.linear", "compat.nn.functional.linear"),
    *(f"incubate.nn.functional.fused_{name}" for name in ("linear", "linear_activation", "matmul_bias")),
    no_special={"extremes": "nothing says what an integer product that overflows gives"},
)
op(
    "einsum",
    "tensordot",
    "linalg.multi_dot",
    no_special={"inf": "the sums may be taken in any order, which decides between an infinity and a NaN"},
)
op(
    *_SUMS_OF_PRODUCTS,
    *("bmm", "mv", "dot", "vecdot", "linalg.vecdot", "inner", "addmm", "baddbmm", "tensordot"),
    no_special={"all near the maximum": Undefined("the terms overflow, even where they would cancel")},
)
op("linalg.fp8_fp8_half_gemm_fused", no_backward="it is an inference kernel")


def product_elements(call: Call) -> int:
    x, y = call.tensors[0].shape, call.tensors[1].shape
    rows = x[-1 if argument(call, 2, "transpose_x") is True else -2] if len(x) > 1 else 1
    columns = y[-2 if argument(call, 3, "transpose_y") is True else -1] if len(y) > 1 else 1
    return math.prod(np.broadcast_shapes(x[:-2], y[:-2])) * rows * columns


op("matmul", "linalg.matmul", "Tensor.__matmul__", "mm", "bmm", output_elements=product_elements)
op("outer", "kron", output_elements=lambda call: call.tensors[0].size * call.tensors[1].size)
op("dot", output_elements=lambda call: largest_input(call) // 2)
op("mm", "Tensor.__matmul__", "Tensor.__rmatmul__", "Tensor.__imatmul__", synonym_of="matmul")
