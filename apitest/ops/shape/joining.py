"""Axes and sections that are passed as tensors, which must suit the shapes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from apitest.ops.input_arguments import operands_in, pin, pin_each
from apitest.ops.operand import NoValidValues, Operand
from apitest.ops.registry import constraint, op
from apitest.ops.shape.reshaping import literals_of

# Unlike torch's, `split`, `chunk` and `unstack` copy.
op("unbind", "Tensor.split_with_sizes", "tensor_split", "hsplit", "vsplit", "dsplit", is_view=True)


def _pin_suitable_axis(axis: Any, ndim: int, suits: Callable[[int], bool] = lambda candidate: True) -> Any:
    if not isinstance(axis, Operand):
        return axis
    candidates = [candidate for candidate in range(ndim) if suits(candidate)]
    if not candidates:
        raise NoValidValues("no axis suits the shapes")
    return pin(axis, int(axis.rng.choice(candidates)))


@constraint("concat", "cat", "concatenate")
def concat(x: Any, axis: Any = 0) -> None:
    if isinstance(axis, Operand) and (shapes := [tensor.shape for tensor in operands_in(x)]):
        _pin_suitable_axis(axis, len(shapes[0]), lambda at: len({item[:at] + item[at + 1 :] for item in shapes}) == 1)


@constraint("split")
def split(x: Operand, num_or_sections: Any, axis: Any = 0) -> None:
    sizes = literals_of(num_or_sections)
    given = sum(size for size in sizes if size is not None and size > 0)

    def suits(candidate: int) -> bool:
        length = x.shape[candidate]
        if isinstance(num_or_sections, int):
            return num_or_sections > 0 and length % num_or_sections == 0
        return length >= given if None in sizes or -1 in sizes else length == given

    axis = _pin_suitable_axis(axis, x.ndim, suits)
    if None in sizes and -x.ndim <= axis < x.ndim:
        is_open = np.array([size in (None, -1) for size in sizes])
        shares = x.rng.multinomial(max(x.shape[axis] - given, 0), is_open / is_open.sum())
        pin_each(num_or_sections, shares.tolist())


@constraint("chunk")
def chunk(x: Operand, chunks: Any, axis: Any = 0) -> None:
    split(x, chunks, axis)


@constraint("compat.split")
def compat_split(tensor: Operand, split_size_or_sections: Any, dim: Any = 0) -> None:
    if isinstance(split_size_or_sections, int):
        _pin_suitable_axis(dim, tensor.ndim)
    else:
        split(tensor, split_size_or_sections, dim)


@constraint("tensor_split")
def tensor_split(x: Operand, num_or_indices: Any, axis: Any = 0) -> None:
    _pin_suitable_axis(axis, x.ndim)
