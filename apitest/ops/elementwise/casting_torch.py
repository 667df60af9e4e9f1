"""Changing a tensor's dtype."""

from functools import partial
from typing import Any

import torch

from apitest.ops.elementwise.cast_methods import CAST_METHODS
from apitest.ops.rule_arguments import DtypeLike, Tensor, require, to_dtype
from apitest.ops.rules import rename, rule

_DEVICES = ("cpu", "gpu", "cuda", "xpu", "npu", "ipu")


@rule("cast", "Tensor.astype")
def cast(x: Tensor, dtype: DtypeLike) -> Tensor:
    require(dtype is not None, "no dtype is given")
    target = to_dtype(dtype)
    drops_imaginary_part = x.is_complex() and not target.is_complex and target != torch.bool
    return (x.real if drops_imaginary_part else x).to(target)


@rule("Tensor.type_as")
def type_as(x: Tensor, other: Tensor) -> Tensor:
    return cast(x, other.dtype)


@rule("Tensor.to")
def to(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes a dtype, a device and a dtype, or another tensor. The result stays on the device of x."""
    require(args or kwargs, "neither a device nor a dtype is given")
    candidates = (*args[:2], kwargs.get("dtype"), kwargs.get("other"))
    target = next((item for item in candidates if _gives_dtype(item)), x)
    result = cast(x, target.dtype if isinstance(target, Tensor) else target)
    return result.clone() if kwargs.get("copy") else result


def _gives_dtype(argument: Any) -> bool:
    if isinstance(argument, str):
        return not argument.lower().startswith(_DEVICES)
    return argument is not None and not isinstance(argument, (bool, torch.device))


for _name, _dtype in CAST_METHODS.items():
    rename(f"Tensor.{_name}", partial(cast, dtype=_dtype), "x")
