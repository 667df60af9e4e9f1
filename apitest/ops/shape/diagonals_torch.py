"""Diagonals, triangles and other matrices with a pattern."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from apitest.ops.creation.copying_torch import assign
from apitest.ops.creation.creation_torch import to_element
from apitest.ops.rule_arguments import DtypeLike, Tensor, require, to_dtype
from apitest.ops.rules import rule
from apitest.ops.shape.joining_torch import require_one_dtype
from apitest.ops.shape.reshaping_torch import to_distinct_axes


@rule("diag")
def diag(x: Tensor, offset: int = 0, padding_value: float = 0) -> Tensor:
    require(x.ndim <= 2, "the tensor has more than two dimensions")
    if x.ndim == 2:
        return x.diagonal(offset)
    size = x.numel() + abs(offset)
    return to_element(padding_value, x.dtype).to(x.device).repeat(size, size).diagonal_scatter(x.flatten(), offset)


@rule("diagflat")
def diagflat(x: Tensor, offset: int = 0) -> Tensor:
    return diag(x.flatten(), offset)


@rule("diag_embed")
def diag_embed(input: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    input = input if isinstance(input, Tensor) else assign(input)
    return torch.diag_embed(input, offset, *to_distinct_axes([dim1, dim2], input.ndim + 1))


@rule("diagonal", "linalg.diagonal")
def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return x.diagonal(offset, *to_distinct_axes([axis1, axis2], x.ndim))


@rule("block_diag")
def block_diag(inputs: Sequence[Tensor]) -> Tensor:
    require_one_dtype(inputs)
    require(all(block.ndim <= 2 for block in inputs), "a block has more than two dimensions")
    return torch.block_diag(*inputs)


@rule("tril", variant=torch.Tensor.tril)
@rule("triu", variant=torch.Tensor.triu)
def triangle(keep: Callable[..., Tensor], x: Tensor, diagonal: int = 0) -> Tensor:
    require(x.ndim >= 2, "the tensor has fewer than two dimensions")
    return keep(x, diagonal)


def _matrix_shape(row: int, col: int | None) -> tuple[int, int]:
    shape = (row, row if col is None else col)
    require(all(isinstance(size, int) and size >= 0 for size in shape), "a size is not a non-negative integer")
    return shape


@rule("tril_indices")
def tril_indices(row: int, col: int | None, offset: int = 0, dtype: DtypeLike = "int64") -> Tensor:
    return torch.tril_indices(*_matrix_shape(row, col), offset).to(to_dtype(dtype))


@rule("triu_indices")
def triu_indices(row: int, col: int | None = None, offset: int = 0, dtype: DtypeLike = "int64") -> Tensor:
    return torch.triu_indices(*_matrix_shape(row, col), offset).to(to_dtype(dtype))


@rule("vander")
def vander(x: Tensor, n: int | None = None, increasing: bool = False) -> Tensor:
    require(x.ndim == 1, "the input is not a vector")
    n = len(x) if n is None else n
    require(n >= 0, "n is negative")
    # torch.vander has no gradient, and widens integers.
    powers = [torch.ones_like(x), x]
    while len(powers) < n:
        powers.append(powers[-1] * x)
    matrix = torch.stack(powers, 1)[:, :n]
    return matrix if increasing else matrix.flip(1)
