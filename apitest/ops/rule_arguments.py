"""Reading Paddle's flexible arguments, for use in rules."""

from collections.abc import Sequence
from typing import Any

import torch

from apitest.ops.rules import InvalidCall

Tensor = torch.Tensor
Number = bool | int | float | complex
Scalar = Number | Tensor
Int = int | Tensor
Ints = Int | Sequence[Int]
# A torch, NumPy or Python type, or a name such as "float32".
DtypeLike = Any

# Paddle reads uint16 as bfloat16, and the names of C's and Python's types as NumPy does.
_DTYPE_NAMES = {"uint16": "bfloat16", "int": "int64", "float": "float64", "complex": "complex128", "bool_": "bool"}


def to_dtype(dtype: DtypeLike, default: torch.dtype | None = None) -> torch.dtype:
    """The torch dtype for a Paddle dtype argument. None gives `default`, or else the default float dtype."""
    if dtype is None:
        return default or torch.get_default_dtype()
    if isinstance(dtype, torch.dtype):
        return dtype
    name = (dtype.__name__ if isinstance(dtype, type) else str(dtype)).rpartition(".")[2]
    found = getattr(torch, _DTYPE_NAMES.get(name, name), None)
    if not isinstance(found, torch.dtype):
        raise InvalidCall(f"{dtype!r} is not a dtype")
    return found


def to_number(value: Any) -> Any:
    """A Python number, from a number or a tensor of one element. None stays None."""
    if not isinstance(value, Tensor):
        return value
    require(value.numel() == 1, f"a tensor of shape {list(value.shape)} is given where one number is needed")
    return value.item()


def to_ints(value: Any) -> list[int]:
    """A shape or a list of axes, from an integer, a tensor, or a sequence of either."""
    items = value if isinstance(value, (list, tuple)) else [value]
    for item in items:
        if isinstance(item, Tensor) and (is_inexact(item) or item.dtype == torch.bool):
            raise InvalidCall(f"sizes, axes and positions are integers, not {item.dtype}")
    if isinstance(value, Tensor):
        return [int(item) for item in value.reshape(-1).tolist()]
    return [int(to_number(item)) for item in items]


def to_axis(axis: Int, ndim: int) -> int:
    """A non-negative axis. As in Paddle, a 0-d tensor has the axes 0 and -1."""
    index, rank = int(to_number(axis)), max(ndim, 1)
    require(-rank <= index < rank, f"axis {index} is out of range for {ndim} dimensions")
    return index % rank


def to_axes(axis: Ints | None, ndim: int) -> list[int]:
    """The axes of a reduction. None and an empty list both mean all of them."""
    axes = [] if axis is None else to_ints(axis)
    return [to_axis(item, ndim) for item in axes] or list(range(ndim))


def is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def at_least_float32(x: Tensor) -> Tensor:
    """Kernels accumulate narrow floats in float32."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def require_floats(*tensors: Any) -> None:
    """For an API that is documented for real floats only, but does not always refuse the rest. Numbers pass."""
    for tensor in tensors:
        if isinstance(tensor, Tensor) and not tensor.is_floating_point():
            raise InvalidCall(f"a real float tensor is needed, not {tensor.dtype}")


def require(condition: object, why_invalid: str) -> None:
    if not condition:
        raise InvalidCall(why_invalid)
