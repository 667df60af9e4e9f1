"""Shapes and fill values that are passed as tensors."""

from typing import Any

from apitest.ops.input_arguments import count_sets_rank, operands_in
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

op("full", "ones", "zeros", "empty", shape_position=0)
op("Tensor.new_full", "Tensor.new_ones", "Tensor.new_zeros", "Tensor.new_empty", shape_position=1)
op("empty", "empty_like", "Tensor.new_empty", output="uninitialised")


@constraint("ones", "zeros", "empty")
def sizes(*args: Any, shape: Any = None) -> None:
    for tensor in operands_in(args, shape):
        tensor.integers(1, 5).fix().no_grad()
    count_sets_rank(args, shape)


@constraint("full")
def full(shape: Any, fill_value: Any = None) -> None:
    sizes(shape)
    full_like(None, fill_value)


@constraint("full_like")
def full_like(x: Operand | None, fill_value: Any = None) -> None:
    if isinstance(fill_value, Operand):
        # Within the range of every dtype, and not truncated to zero.
        fill_value.uniform(1, 50).no_grad()


@constraint("Tensor.new_full")
def new_full(var: Operand, size: Any, fill_value: Any = None) -> None:
    full(size, fill_value)


@constraint("Tensor.new_ones", "Tensor.new_zeros", "Tensor.new_empty")
def new_sizes(var: Operand, size: Any, *more: Any) -> None:
    sizes(size, *more)


@constraint("eye")
def eye(num_rows: Any, num_columns: Any = None) -> None:
    sizes(num_rows, num_columns)
