"""Tensors filled with one value, and the identity matrix."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from apitest.ops.rule_arguments import DtypeLike, Int, Ints, Scalar, Tensor, require, to_dtype, to_ints, to_number
from apitest.ops.rules import InvalidCall, rule
from apitest.ops.shape.reshaping_torch import spread_ints

# A place, such as "cpu" or "gpu:0".
Device = Any


def placed(tensor: Tensor, device: Device, requires_grad: bool) -> Tensor:
    """Applies the keywords that Paddle's creation functions share."""
    if device is not None:
        tensor = tensor.to(device.replace("gpu", "cuda") if isinstance(device, str) else device)
    return tensor.requires_grad_() if requires_grad and (tensor.is_floating_point() or tensor.is_complex()) else tensor


def to_element(value: Scalar | str, dtype: torch.dtype) -> Tensor:
    """A 0-d tensor. As in C, an integer dtype drops the fraction, and a float dtype overflows to infinity."""
    number = _parse_number(value) if isinstance(value, str) else to_number(value)
    require(isinstance(number, (int, float, complex)), "the value is not a number")
    if dtype == torch.bool:
        return torch.tensor(bool(number))
    if dtype.is_complex:
        return torch.tensor(complex(number), dtype=torch.complex128).to(dtype)
    if dtype.is_floating_point:
        return torch.tensor(float(number.real), dtype=torch.float64).to(dtype)
    limits = torch.iinfo(dtype)
    require(limits.min - 1 < number.real < limits.max + 1, f"the value is out of the range of {limits.dtype}")
    return torch.tensor(int(number.real), dtype=dtype)


def _parse_number(text: str) -> float:
    try:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        raise InvalidCall(f"{text!r} is not a number") from None


def _to_shape(shape: Ints) -> list[int]:
    if isinstance(shape, (list, tuple)):
        # A tensor in the list stands for its first element, however many it has.
        shape = [size.flatten()[:1] if isinstance(size, Tensor) else size for size in shape]
    sizes = to_ints(shape)
    require(min(sizes, default=0) >= 0, "a size is negative")
    return sizes


def _accepts_spread_sizes(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Lets `zeros(2, 3)` mean `zeros([2, 3])`."""

    @functools.wraps(function)
    def accepting(create: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        if args and isinstance(args[0], int):
            require(all(isinstance(size, (int, Tensor)) for size in args), "after a size, only sizes may follow")
            args = (args,)
        return function(create, *args, **kwargs)

    return accepting


@rule("full")
def full(
    shape: Ints,
    fill_value: Scalar | str,
    dtype: DtypeLike = None,
    *,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    by_value = {bool: torch.bool, complex: torch.complex128}.get(type(fill_value))
    element = to_element(fill_value, to_dtype(dtype, by_value))
    return placed(element.expand(_to_shape(shape)).contiguous(), device, requires_grad)


@rule("zeros", "empty", variant=torch.zeros)
@rule("ones", variant=torch.ones)
@_accepts_spread_sizes
def zeros_or_ones(
    create: Callable[..., Tensor],
    shape: Ints,
    dtype: DtypeLike = None,
    name: str | None = None,
    *,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    return placed(create(_to_shape(shape), dtype=to_dtype(dtype)), device, requires_grad)


@rule("full_like")
def full_like(
    x: Tensor,
    fill_value: Scalar | str,
    dtype: DtypeLike = None,
    *,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    dtype, number = to_dtype(dtype, x.dtype), to_number(fill_value)
    if dtype.is_floating_point and isinstance(number, (int, float)):
        require(not torch.finfo(dtype).max < abs(number) < math.inf, "the value is out of the range of the dtype")
    if dtype == torch.bool and isinstance(number, (int, float)):
        require(0 <= number <= 1, "the value is out of the range of bool")
    return full(x.shape, number, dtype, device=device or x.device, requires_grad=requires_grad)


@rule("zeros_like", "empty_like", variant=torch.Tensor.new_zeros)
@rule("ones_like", variant=torch.Tensor.new_ones)
def zeros_or_ones_like(
    create: Callable[..., Tensor],
    x: Tensor,
    dtype: DtypeLike = None,
    *,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    return placed(create(x, x.shape, dtype=to_dtype(dtype, x.dtype)), device, requires_grad)


@rule("Tensor.new_full")
def new_full(
    var: Tensor,
    size: Ints,
    fill_value: Scalar,
    *,
    dtype: DtypeLike = None,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    return full(size, fill_value, to_dtype(dtype, var.dtype), device=device or var.device, requires_grad=requires_grad)


@rule("Tensor.new_zeros", "Tensor.new_empty", variant=0)
@rule("Tensor.new_ones", variant=1)
def new_zeros_or_ones(
    value: int,
    var: Tensor,
    size: Ints,
    *more: Int,
    dtype: DtypeLike = None,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    require(isinstance(size, int) or not more, "after a list of sizes, only keywords may follow")
    return new_full(var, spread_ints(size, more), value, dtype=dtype, device=device, requires_grad=requires_grad)


@rule("eye")
def eye(
    num_rows: Int,
    num_columns: Int | None = None,
    dtype: DtypeLike = None,
    *,
    device: Device = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    # Unlike a shape, these are read as Python numbers, so a tensor of any dtype will do.
    rows, columns = _to_shape([to_number(num_rows), to_number(num_rows if num_columns is None else num_columns)])
    return placed(torch.eye(rows, columns, dtype=to_dtype(dtype)), device, requires_grad)
