"""Inputs for pooling and unpooling."""

import math
from typing import Any

import numpy as np

from apitest.ops.convolution.convolution import for_each_axis
from apitest.ops.input_arguments import operands_in, pin_each, pin_sizes
from apitest.ops.operand import NoValidValues, Operand
from apitest.ops.registry import constraint, op

op(
    *(f"nn.functional.{kind}max_pool{rank}d" for kind in ("", "adaptive_") for rank in (1, 2, 3)),
    "nn.functional.fractional_max_pool2d",
    "nn.functional.fractional_max_pool3d",
    no_special={"nan": "the documents do not say whether a window's maximum is its NaN or its largest number"},
)


@constraint("nn.functional.lp_pool1d", "nn.functional.lp_pool2d")
def lp_pool(x: Operand, norm_type: float) -> None:
    # The formula takes no absolute value, so only an even power has a root for every input.
    if not (norm_type > 0 and norm_type % 2 == 0):
        x.positive(0.1, 2.0)
    if norm_type < 0:
        x.nonzero(0.1)


@constraint(*(f"nn.functional.adaptive_{kind}_pool{rank}d" for kind in ("avg", "max") for rank in (1, 2, 3)))
def adaptive_pool(x: Operand, output_size: Any) -> None:
    if operands_in(output_size):
        pin_sizes(output_size)


@constraint("nn.functional.fractional_max_pool2d", "nn.functional.fractional_max_pool3d")
def fractional_max_pool(
    x: Operand, output_size: Any, kernel_size: Any = None, random_u: Any = None, return_mask: bool = False
) -> None:
    may_tie = x.special is not None or x.dtype in ("float16", "bfloat16")
    if may_tie and random_u is None and not return_mask:
        # Only the maxima tell which windows were drawn, and tied ones fit several, each with its own gradient.
        x.no_grad()


@constraint("nn.functional.max_unpool1d", "nn.functional.max_unpool2d", "nn.functional.max_unpool3d")
def max_unpool(
    x: Operand,
    indices: Operand,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "",
    output_size: Any = None,
) -> None:
    rank = x.ndim - 2
    if indices.shape != x.shape or rank < 1:
        raise NoValidValues("the indices and the input are not images of one shape")
    settings = (for_each_axis(item, rank) for item in (kernel_size, stride or kernel_size, padding))
    lengths = [
        (length - 1) * step + size - 2 * margin
        for length, size, step, margin in zip(x.shape[2:], *settings, strict=False)
    ]
    if output_size is not None:
        lengths = (
            pin_each(output_size, [*x.shape[:2], *lengths][-len(output_size) :])[-rank:]
            if operands_in(output_size)
            else output_size[-rank:]
        )
    if not x.size:
        return
    planes, count, places = math.prod(x.shape[:2]), math.prod(x.shape[2:]), math.prod(lengths)
    if min(lengths) < 1:
        raise NoValidValues("the output has no place for the maxima")
    chosen = np.stack([np.resize(x.rng.permutation(places), count) for _ in range(planes)])
    indices.set(chosen).no_grad()
    if count > places:
        # Windows that share a maximum have the same value, and no one of them owns the gradient.
        x.set(np.take_along_axis(x.values.reshape(planes, count), chosen, 1)).no_grad()
