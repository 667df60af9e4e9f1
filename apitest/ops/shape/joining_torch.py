"""Joining tensors along an axis, and splitting them."""

from collections.abc import Sequence

import torch

from apitest.ops.rule_arguments import Int, Ints, Tensor, require, to_axis, to_ints
from apitest.ops.rules import rule


def require_one_dtype(tensors: Sequence[Tensor]) -> None:
    """Paddle does not promote the tensors of a list."""
    require(isinstance(tensors, (list, tuple)) and tensors, "a list of one or more tensors is needed")
    require(len({tensor.dtype for tensor in tensors}) == 1, "the tensors differ in dtype")


def _existing_axis(x: Tensor, axis: Int) -> int:
    require(x.ndim, "a 0-d tensor has no axes")
    return to_axis(axis, x.ndim)


@rule("concat", "cat", "concatenate")
def concat(x: Sequence[Tensor], axis: Int = 0) -> Tensor:
    require_one_dtype(x)
    axis = _existing_axis(x[0], axis)
    others = {(tensor.ndim, tensor.shape[:axis], tensor.shape[axis + 1 :]) for tensor in x}
    require(len(others) == 1, "the shapes differ off the axis")
    return torch.cat(list(x), axis)


@rule("stack")
def stack(x: Sequence[Tensor], axis: int | None = 0) -> Tensor:
    require_one_dtype(x)
    require(len({tensor.shape for tensor in x}) == 1, "the shapes differ")
    return torch.stack(list(x), to_axis(axis or 0, x[0].ndim + 1))


@rule("hstack")
def hstack(x: Sequence[Tensor]) -> Tensor:
    tensors = [torch.atleast_1d(tensor) for tensor in x]
    return concat(tensors, 0 if tensors and tensors[0].ndim == 1 else 1)


@rule("vstack", "row_stack")
def vstack(x: Sequence[Tensor]) -> Tensor:
    return concat([torch.atleast_2d(tensor) for tensor in x], 0)


@rule("dstack")
def dstack(x: Sequence[Tensor]) -> Tensor:
    return concat([torch.atleast_3d(tensor) for tensor in x], 2)


@rule("column_stack")
def column_stack(x: Sequence[Tensor]) -> Tensor:
    return concat([tensor.reshape(tensor.numel(), 1) if tensor.ndim < 2 else tensor for tensor in x], 1)


@rule("Tensor.split_with_sizes")
def split_with_sizes(self: Tensor, split_sizes: Ints, dim: Int = 0) -> list[Tensor]:
    axis, sizes = _existing_axis(self, dim), to_ints(split_sizes)
    require(min(sizes, default=0) >= 0, "a section's size is negative")
    require(sum(sizes) == self.shape[axis], "the sections do not add up to the axis")
    return list(self.split_with_sizes(sizes, axis))


@rule("split")
def split(x: Tensor, num_or_sections: Ints, axis: Int = 0) -> list[Tensor]:
    length = x.shape[_existing_axis(x, axis)]
    if isinstance(num_or_sections, int):
        require(num_or_sections > 0 and length % num_or_sections == 0, "the axis does not divide into equal parts")
        return split_with_sizes(x, [length // num_or_sections] * num_or_sections, axis)
    require(isinstance(num_or_sections, (list, tuple)), "the sections are neither a number nor a list")
    sizes = to_ints(num_or_sections)
    if -1 in sizes:
        sizes[sizes.index(-1)] = length - sum(sizes) - 1
    return split_with_sizes(x, sizes, axis)


@rule("chunk")
def chunk(x: Tensor, chunks: int, axis: Int = 0) -> list[Tensor]:
    """Unlike torch's, the chunks must all be of one size."""
    require(isinstance(chunks, int), "the number of chunks is not an integer")
    return split(x, chunks, axis)


@rule("compat.split")
def compat_split(tensor: Tensor, split_size_or_sections: Ints, dim: Int = 0) -> tuple[Tensor, ...]:
    if not isinstance(split_size_or_sections, int):
        return tuple(split_with_sizes(tensor, split_size_or_sections, dim))
    require(split_size_or_sections > 0, "the size must be positive")
    return torch.split(tensor, split_size_or_sections, _existing_axis(tensor, dim))


@rule("tensor_split")
def tensor_split(x: Tensor, num_or_indices: Ints, axis: Int = 0) -> list[Tensor]:
    axis = _existing_axis(x, axis)
    if isinstance(num_or_indices, (list, tuple)):
        return list(x.tensor_split(to_ints(num_or_indices), axis))
    require(isinstance(num_or_indices, int) and num_or_indices > 0, "the number of parts is not a positive integer")
    # For a number of parts Paddle calls `split`, which copies.
    return list(x.clone().tensor_split(to_ints(num_or_indices)[0], axis))


@rule("hsplit")
def hsplit(x: Tensor, num_or_indices: Ints) -> list[Tensor]:
    return tensor_split(x, num_or_indices, 1 if x.ndim > 1 else 0)


@rule("vsplit")
def vsplit(x: Tensor, num_or_indices: Ints) -> list[Tensor]:
    require(x.ndim >= 2, "the tensor has fewer than two dimensions")
    return tensor_split(x, num_or_indices, 0)


@rule("dsplit")
def dsplit(x: Tensor, num_or_indices: Ints) -> list[Tensor]:
    return tensor_split(x, num_or_indices, 2)


@rule("unbind")
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    require(isinstance(axis, int), "the axis is not an integer")
    axis = _existing_axis(input, axis)
    # Autograd forbids writes through the views that torch's own `unbind` gives.
    return [input.select(axis, index) for index in range(input.shape[axis])]


@rule("unstack")
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    parts = unbind(x, axis)
    require(num in (None, len(parts)), "num is not the size of the axis")
    return parts
