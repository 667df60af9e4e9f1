"""Sizes and counts that are passed as tensors."""

from typing import Any

import numpy as np

from apitest.ops.input_arguments import length_of, operands_in, pin_each, pin_sizes
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op
from apitest.ops.shape.reshaping import gathered

# It returns a single vector as it is. Unlike torch's, `expand` and `broadcast_to` copy.
op("cartesian_prod", is_view=True)


@constraint("expand", "broadcast_to", shape_position=1)
def expand(x: Operand, shape: Any, *more: Any) -> None:
    shape = gathered(shape, more)
    if operands_in(shape):
        count = length_of(shape)
        old = ((1,) * count + x.shape)[x.ndim :]
        pin_each(shape, [int(x.rng.integers(2, 4)) if size == 1 else size for size in old])


@constraint("tile")
def tile(x: Operand, repeat_times: Any) -> None:
    pin_sizes(repeat_times, 2, 4)


@constraint("Tensor.repeat")
def repeat(input: Operand, repeats: Any, *more: Any) -> None:
    pin_sizes(gathered(repeats, more), 2, 4)


@constraint("repeat_interleave")
def repeat_interleave(x: Operand, repeats: Any, *, output_size: int | None = None) -> None:
    if not isinstance(repeats, Operand) or not repeats.size:
        return
    if output_size is not None and output_size >= 0:
        counts = repeats.rng.multinomial(output_size, np.full(repeats.size, 1 / repeats.size))
    else:
        counts = repeats.rng.integers(1, 4, repeats.size)
        if repeats.size > 2:
            counts[repeats.rng.integers(repeats.size)] = 0
    repeats.set(counts).no_grad()
