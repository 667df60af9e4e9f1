"""What a tensor says about itself, and its conversions to Python's types."""

import math
from typing import Any

import torch

from apitest.ops.rule_arguments import Number, Tensor, is_inexact, require, to_axis, to_number
from apitest.ops.rules import rename, rule, same_name_in

same_name_in(torch, "is_complex", "is_floating_point", "is_tensor")
rename("tolist", torch.Tensor.tolist, "x")
rename("Tensor.dim", torch.Tensor.dim, "var")
rename("Tensor.ndimension", torch.Tensor.dim, "var")
rename("Tensor.element_size", torch.Tensor.element_size, "self")
rename("Tensor.is_contiguous", torch.Tensor.is_contiguous, "self")


@rule("shape")
def shape(input: Tensor) -> Tensor:
    return torch.tensor(input.shape, dtype=torch.int64)


@rule("rank")
def rank(input: Tensor) -> Tensor:
    return torch.tensor(input.ndim, dtype=torch.int32)


@rule("numel")
def numel(x: Tensor) -> Tensor:
    return torch.tensor(x.numel())


@rule("is_empty")
def is_empty(x: Tensor) -> Tensor:
    return torch.tensor(x.numel() == 0)


@rule("is_integer")
def is_integer(x: Tensor) -> bool:
    return not is_inexact(x) and x.dtype != torch.bool


@rule("Tensor.__len__")
def length(x: Tensor) -> int:
    require(x.ndim, "a 0-d tensor has no length")
    return len(x)


@rule("Tensor.stride")
def stride(self: Tensor, dim: int | None = None) -> int | list[int]:
    require(self.numel(), "an empty tensor has no particular strides")
    require(self.ndim or dim is None, "a 0-d tensor has no axes")
    return list(self.stride()) if dim is None else self.stride(to_axis(dim, self.ndim))


rename("Tensor.get_strides", stride, "self")


@rule("Tensor.numpy")
def numpy(self: Tensor) -> Any:
    """NumPy has no bfloat16, so Paddle gives the bits as uint16."""
    return (self.detach().view(torch.uint16) if self.dtype == torch.bfloat16 else self).numpy(force=True)


@rule("Tensor.item")
def item(self: Tensor, *args: int) -> Number:
    """Takes no index, one into the flattened tensor, or one for each axis."""
    if not args:
        return to_number(self)
    source = self.flatten() if len(args) == 1 else self
    require(len(args) == source.ndim, "there is not one index for each axis")
    require(all(0 <= index < size for index, size in zip(args, source.shape, strict=True)), "an index is out of range")
    return source[args].item()


@rule("Tensor.__bool__", "Tensor.__nonzero__", variant=bool)
@rule("Tensor.__complex__", variant=complex)
def to_python(kind: type, x: Tensor) -> Number:
    return kind(to_number(x))


@rule("Tensor.__float__")
def to_float(x: Tensor) -> float:
    require(not x.is_complex(), "a complex number is not a real one")
    return float(to_number(x))


@rule("Tensor.__int__", "Tensor.__long__", "Tensor.__index__")
def to_int(x: Tensor) -> int:
    require(math.isfinite(to_float(x)), "the value is not finite")
    return int(to_number(x))


@rule("Tensor.T")
def reversed_axes(self: Tensor) -> Tensor:
    return self.permute(list(reversed(range(self.ndim))))


@rule("Tensor.mT")
def transposed_matrices(self: Tensor) -> Tensor:
    require(self.ndim >= 2, "it needs at least two axes")
    return self.mT
