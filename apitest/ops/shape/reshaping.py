"""Shapes, axes and shifts that are passed as tensors."""

import math
from typing import Any

import numpy as np

from apitest.ops.input_arguments import (
    axes_of_length_one,
    count_sets_rank,
    length_of,
    operands_in,
    pin_axis,
    pin_each,
    plain_dtype,
)
from apitest.ops.operand import NoValidValues, Operand
from apitest.ops.registry import constraint, op

op("reshape", "view", "view_as", "as_strided", "unfold", "flatten", "ravel", "unflatten", is_view=True)
op("squeeze", "unsqueeze", "atleast_1d", "atleast_2d", "atleast_3d", "permute", "moveaxis", is_view=True)
op("transpose", "swapaxes", "swapdims", "t", "matrix_transpose", "linalg.matrix_transpose", is_view=True)
op("view", "view_as", no_strided="whether a tensor can be viewed depends on its strides")
op("as_strided", no_widening="the offset counts bytes", no_strided="it addresses the storage, not the tensor")
op("as_strided", shape_position=1)


def gathered(first: Any, rest: tuple[Any, ...]) -> Any:
    """A vector argument that may also be given one number at a time."""
    return [first, *rest] if isinstance(first, int) or (isinstance(first, Operand) and first.ndim == 0) else first


def literals_of(vector: Any) -> list[int | None]:
    """The numbers of a vector argument, with None for each that a tensor holds."""
    if isinstance(vector, (list, tuple)):
        return [None if isinstance(item, Operand) else item for item in vector]
    return [None] * vector.size if isinstance(vector, Operand) else [vector]


def require_contiguous(*arguments: Any) -> None:
    """For APIs whose answer depends on the layout, which the reference's tensors do not share."""
    for operand in operands_in(*arguments):
        strides = operand.spec.strides
        natural = tuple(math.prod(operand.shape[axis + 1 :]) for axis in range(operand.ndim))
        if operand.spec.is_contiguous is False or strides not in (None, natural):
            raise NoValidValues("the answer depends on the storage of a tensor that is not contiguous")


def _pin_factors(shape: Any, count: int, known: list[int]) -> None:
    """Shares out what the `known` sizes leave of `count` elements among the tensors in `shape`."""
    rng = operands_in(shape)[0].rng
    sizes = [1] * length_of(shape)
    free = [position for position, size in enumerate(literals_of(shape)) if size is None]
    if free and 0 not in known:
        left = count // abs(math.prod(known))
        for prime in (2, 3, 5, 7):
            while left and left % prime == 0:
                sizes[rng.choice(free)] *= prime
                left //= prime
        sizes[free[0]] *= left
    pin_each(shape, sizes)
    count_sets_rank(shape)


@constraint("reshape")
def reshape(x: Operand, shape: Any, *more: Any) -> None:
    shape = gathered(shape, more)
    if operands_in(shape):
        copied = x.shape if x.size else ()
        known = [
            copied[axis] if size == 0 and axis < len(copied) else size
            for axis, size in enumerate(literals_of(shape))
            if size is not None
        ]
        _pin_factors(shape, x.size, known)


@constraint("view", no_widening="a view as another dtype reads the bits")
def view(x: Operand, shape_or_dtype: Any, *more: Any) -> None:
    require_contiguous(x)
    dtype = plain_dtype(shape_or_dtype)
    if not isinstance(dtype, str):
        reshape(x, shape_or_dtype, *more)
    elif dtype != x.dtype:
        x.no_grad()
        if dtype == "bool":
            # No other byte is a valid bool.
            x.set(x.rng.integers(0, 2, x.size * x.values.itemsize, np.uint8).view(x.values.dtype))


@constraint("view_as", "as_strided", "Tensor.resize_")
def view_of_storage(x: Operand) -> None:
    require_contiguous(x)


@constraint("unflatten")
def unflatten(x: Operand, axis: int, shape: Any) -> None:
    if operands_in(shape) and -x.ndim <= axis < x.ndim:
        _pin_factors(shape, x.shape[axis], [size for size in literals_of(shape) if size is not None])


@constraint("squeeze")
def squeeze(x: Operand, axis: Any = None) -> None:
    if operands_in(axis):
        # Axes of size 1 first, since any other leaves the tensor as it is.
        axes = np.argsort(np.not_equal(x.shape or (1,), 1), kind="stable")
        axis = pin_each(axis, np.resize(axes, length_of(axis)).tolist())
    x.sets_rank([item for item in literals_of(axis) if isinstance(item, int)] or axes_of_length_one(x))


@constraint("unsqueeze")
def unsqueeze(x: Operand, axis: Any) -> None:
    if operands_in(axis):
        # In ascending order, where counting them one after another and in the result come to the same.
        count = length_of(axis)
        pin_each(axis, sorted(x.rng.choice(x.ndim + count, count, replace=False).tolist()))


@constraint("flip", "reverse")
def flip(x: Operand, axis: Any) -> None:
    pin_axis(axis, x.ndim)


@constraint("roll")
def roll(x: Operand, shifts: Any, axis: Any = None) -> None:
    pin_axis(axis, x.ndim)
    for tensor in operands_in(shifts):
        tensor.integers(-9, 10).nonzero(1).fix().no_grad()
