"""Helpers for arguments that may be written as literals or as tensors: axes, shapes, counts."""

from typing import Any

import numpy as np

from apitest.core.program import DtypeSpec, find_all
from apitest.ops.operand import NoValidValues, Operand


def operands_in(*arguments: Any) -> list[Operand]:
    """The operands among arguments that may also be scalars, None, or lists."""
    return list(find_all(arguments, Operand))


def plain_dtype(argument: Any) -> Any:
    """The name of a dtype, in whichever form it is written. Any other argument stays as it is."""
    return argument.name if isinstance(argument, DtypeSpec) else argument


def pin(argument: Any, value: Any) -> Any:
    """For an argument that may be a literal or a tensor: gives a tensor `value`, and returns what the call will see."""
    if not isinstance(argument, Operand):
        return argument
    values = argument.set(value).no_grad().values
    return values.item() if values.size == 1 and np.ndim(value) == 0 else values.reshape(-1).tolist()


def pin_each(argument: Any, values: list[Any]) -> list[Any]:
    """`pin` for a vector argument, written as one tensor or as a list of literals and tensors."""
    if isinstance(argument, (list, tuple)):
        return [pin(item, value) for item, value in zip(argument, values, strict=True)]
    return list(pin(argument, values)) if isinstance(argument, Operand) else [argument]


def length_of(argument: Any) -> int:
    """How many numbers a vector argument holds."""
    if isinstance(argument, Operand):
        return argument.size
    return len(argument) if isinstance(argument, (list, tuple)) else 1


def count_sets_rank(*shapes: Any) -> None:
    """For shapes given as tensors, which hold one size for each axis of the result."""
    for tensor in operands_in(shapes):
        tensor.sets_rank(range(tensor.ndim))


def axes_of_length_one(x: Operand) -> list[int]:
    return [axis for axis, length in enumerate(x.shape) if length == 1]


def pin_axis(axis: Any, ndim: int) -> Any:
    """Makes the tensors in an axis argument valid, distinct axes. Returns the axis, the list of axes, or None."""
    tensors = operands_in(axis)
    if not tensors:
        return axis
    ndim = max(ndim, 1)
    taken = {item % ndim for item in axis if isinstance(item, int)} if isinstance(axis, (list, tuple)) else set()
    free = [int(candidate) for candidate in tensors[0].rng.permutation(ndim) if candidate not in taken]
    if sum(tensor.size for tensor in tensors) > len(free):
        raise NoValidValues(f"there are more axes than the {ndim} that the tensor has")
    if isinstance(axis, Operand):
        return pin(axis, free[0] if axis.size == 1 else free[: axis.size])
    return [pin(item, free.pop()) if isinstance(item, Operand) else item for item in axis]


def pin_sizes(shape: Any, low: int = 1, high: int = 5) -> list[Any]:
    """Gives the tensors in a shape argument small sizes, and returns the whole shape."""
    tensors = operands_in(shape)
    count = length_of(shape)
    return pin_each(shape, tensors[0].rng.integers(low, high, count).tolist() if tensors else [None] * count)
