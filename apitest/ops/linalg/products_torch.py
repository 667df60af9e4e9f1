"""Products of vectors, matrices and tensors."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import reduce
from typing import Any

import torch
from torch.backends import opt_einsum

from apitest.ops.linalg.matrix_checks_torch import broadcast, in_one_dtype
from apitest.ops.rule_arguments import DtypeLike, Tensor, require, to_axis, to_dtype, to_ints
from apitest.ops.rules import rename, rule

# The default axis of `cross`, which stands for the first one of length 3.
_FIRST_OF_LENGTH_3 = 9


@rule("matmul", "linalg.matmul")
def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Tensor:
    require(x.ndim and y.ndim, "a 0-d tensor is neither a vector nor a matrix")
    x, y = in_one_dtype(x.mT if transpose_x and x.ndim > 1 else x, y.mT if transpose_y and y.ndim > 1 else y)
    require(x.shape[-1] == y.shape[-2 if y.ndim > 1 else 0], "the contracted axes have different lengths")
    if x.ndim > 2 and y.ndim > 2:
        broadcast(x.shape[:-2], y.shape[:-2])
    # Products of bytes are summed in, and returned as, 32 bits.
    return x.int() @ y.int() if x.dtype == torch.int8 else x @ y


@rule("Tensor.__matmul__")
def matmul_operator(x: Tensor, y: Tensor) -> Tensor:
    if x.is_floating_point() and y.is_floating_point():
        # Unlike the function, the operator promotes mixed floats.
        dtype = torch.promote_types(x.dtype, y.dtype)
        x, y = x.to(dtype), y.to(dtype)
    return matmul(x, y)


@rule("Tensor.__rmatmul__")
def reflected_matmul(x: Tensor, y: Tensor) -> Tensor:
    return matmul_operator(y, x)


rename("mm", matmul, "input", "mat2")


@rule("bmm")
def bmm(x: Tensor, y: Tensor) -> Tensor:
    require(x.ndim == y.ndim == 3 and len(x) == len(y), "x and y must be batches of equally many matrices")
    return matmul(x, y)


@rule("mv")
def mv(x: Tensor, vec: Tensor) -> Tensor:
    require(x.ndim == 2 and vec.ndim == 1, "x must be a matrix and vec a vector")
    return matmul(x, vec)


@rule("dot")
def dot(x: Tensor, y: Tensor) -> Tensor:
    require(x.ndim in (1, 2) and x.shape == y.shape, "x and y must be vectors, or batches of them, of one shape")
    x, y = in_one_dtype(x, y)
    return (x * y).sum(-1, dtype=x.dtype)


@rule("vecdot", "linalg.vecdot")
def vecdot(x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    ndim = len(broadcast(x.shape, y.shape))
    return (x.conj() * y).sum(to_axis(axis, ndim))


@rule("inner")
def inner(x: Tensor, y: Tensor) -> Tensor:
    # A vector of one element that cannot be contracted is a scalar, as Paddle had them before 0-d tensors.
    if not x.ndim or not y.ndim or ((1,) in (x.shape, y.shape) and x.shape[-1] != y.shape[-1]):
        return x * y
    require(x.shape[-1] == y.shape[-1], "the last axes have different lengths")
    return torch.inner(*in_one_dtype(x, y))


@rule("outer", "ger")
def outer(x: Tensor, y: Tensor) -> Tensor:
    return x.reshape(-1, 1) * y.reshape(1, -1)


def _add_product(input: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float) -> Tensor:
    product = matmul(x, y)
    require(broadcast(input.shape, product.shape) == list(product.shape), "input does not broadcast to the product")
    require(input.dtype == product.dtype, "the operands must have the same dtype")
    # As in BLAS, a beta of zero means that input is not read.
    return alpha * product + (beta * input if beta else 0)


@rule("addmm")
def addmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    require(x.ndim == y.ndim == 2, "x and y must be matrices")
    return _add_product(input, x, y, beta, alpha)


@rule("baddbmm")
def baddbmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    require(x.ndim == y.ndim == 3 and len(x) == len(y), "x and y must be batches of equally many matrices")
    if input.ndim == 2 and len(input) == len(x):
        # Paddle reads this as one row for each matrix.
        input = input.unsqueeze(1)
    return _add_product(input, x, y, beta, alpha)


@rule("kron")
def kron(x: Tensor, y: Tensor) -> Tensor:
    return torch.kron(*(factor.contiguous() for factor in in_one_dtype(x, y)))


@rule("cross", "linalg.cross")
def cross(x: Tensor, y: Tensor, axis: int | None = _FIRST_OF_LENGTH_3) -> Tensor:
    require(x.shape == y.shape and 3 in x.shape, "x and y must have the same shape, with an axis of length 3")
    axis = x.shape.index(3) if axis is None or axis == _FIRST_OF_LENGTH_3 else to_axis(axis, x.ndim)
    require(x.shape[axis] == 3, "the axis must have length 3")
    return torch.linalg.cross(*in_one_dtype(x, y), dim=axis)


def _contracted_axes(axes: Any, x_ndim: int) -> tuple[list[int], list[int]]:
    if isinstance(axes, Tensor):
        require(axes.ndim, "a tensor of axes stands for a list, so it cannot be 0-d")
        axes = axes.tolist()
    if isinstance(axes, int):
        require(0 <= axes <= x_ndim, f"{axes} axes cannot be contracted")
        return list(range(x_ndim - axes, x_ndim)), list(range(axes))
    if not axes or isinstance(axes[0], int):
        return to_ints(axes), to_ints(axes)
    of_x, of_y = to_ints(axes[0]), to_ints(axes[1]) if len(axes) > 1 else []
    # The shorter list goes on as the longer one does.
    return of_x + of_y[len(of_x) :], of_y + of_x[len(of_y) :]


@rule("tensordot")
def tensordot(x: Tensor, y: Tensor, axes: Any = 2) -> Tensor:
    x, y = in_one_dtype(x, y)
    of_x, of_y = _contracted_axes(axes, x.ndim)
    of_x, of_y = [to_axis(axis, x.ndim) for axis in of_x], [to_axis(axis, y.ndim) for axis in of_y]
    require(len(set(of_x)) == len(set(of_y)) == len(of_x), "an axis is contracted twice")
    require(len(of_x) <= min(x.ndim, y.ndim), "a 0-d tensor has no axis to contract")
    broadcast([x.shape[axis] for axis in of_x], [y.shape[axis] for axis in of_y])
    # Not torch.tensordot, which gets the shape wrong when it broadcasts and contracts every axis.
    x_labels = list(range(x.ndim))
    y_labels = [of_x[of_y.index(axis)] if axis in of_y else x.ndim + axis for axis in range(y.ndim)]
    kept = [label for label in x_labels + y_labels if label not in of_x]
    return torch.einsum(x, x_labels, y, y_labels, kept)


@rule("einsum")
def einsum(equation: str, *operands: Tensor) -> Tensor:
    equation = equation.replace(" ", "").lower()
    inputs, arrow, output = equation.partition("->")
    require(not arrow or "..." in output or "..." not in inputs, "the output lacks the ellipsis of the inputs")
    terms = inputs.split(",")
    require(len(terms) == len(operands), "there must be one term for each operand")
    lengths: dict[str, int] = {}
    broadcast_shapes = []
    for term, operand in zip(terms, operands, strict=True):
        before, ellipsis, after = term.partition("...")
        unnamed = operand.ndim - len(before) - len(after)
        require(unnamed >= 0 if ellipsis else unnamed == 0, f"the term {term!r} does not fit its operand")
        shape = list(operand.shape)
        broadcast_shapes.append(shape[len(before) : len(before) + unnamed])
        own: dict[str, int] = {}
        for label, length in zip(before + after, shape[: len(before)] + shape[len(before) + unnamed :], strict=True):
            require(own.setdefault(label, length) == length, f"the axes named {label!r} have different lengths")
            (lengths[label],) = broadcast([lengths.get(label, 1)], [length])
    broadcast(*broadcast_shapes)
    named = output.replace("...", "")
    require(len(set(named) & set(lengths)) == len(named), "an output label is repeated, or is in no input")
    # The search for the cheapest order of contraction divides by the cost, which is 0 for an empty operand.
    with nullcontext() if all(operand.numel() for operand in operands) else opt_einsum.flags(enabled=False):
        return torch.einsum(equation, *in_one_dtype(*operands))


@rule("linalg.multi_dot")
def multi_dot(x: Sequence[Tensor]) -> Tensor:
    require(len(x) > 1, "at least two factors are needed")
    are_matrices = all(factor.ndim == 2 for factor in x[1:-1]) and {x[0].ndim, x[-1].ndim} <= {1, 2}
    require(are_matrices, "the factors must be matrices, except that the first and the last may be vectors")
    return reduce(matmul, x)


@rule("linalg.fp8_fp8_half_gemm_fused")
def fp8_gemm(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    bias: Tensor | None = None,
    scale: float = 1.0,
    output_dtype: DtypeLike = "float16",
    act: str = "identity",
) -> Tensor:
    require(act in ("identity", "relu", "gelu"), f"there is no activation {act!r}")
    dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
    result = scale * matmul(x.to(dtype), y.to(dtype), transpose_x, transpose_y)
    if bias is not None:
        result = result + bias
    if act != "identity":
        result = result.relu() if act == "relu" else torch.nn.functional.gelu(result, approximate="tanh")
    return result.to(to_dtype(output_dtype))
