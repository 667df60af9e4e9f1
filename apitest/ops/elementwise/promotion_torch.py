"""Paddle's type promotion, between tensors and with Python scalars."""

import torch

from apitest.ops.rule_arguments import Number, Scalar, Tensor, is_inexact, require
from apitest.ops.rules import InvalidCall

_BOOL, _INTEGER, _FLOAT, _COMPLEX = range(4)


def promote(x: Scalar, y: Scalar) -> tuple[Tensor, Tensor]:
    """The operands of an arithmetic operator or a comparison, as tensors of one dtype.

    A Python number or a 0-d tensor mixes with any tensor, and changes the dtype only if it is of a higher kind.
    """
    if not isinstance(x, Tensor):
        y = y if isinstance(y, Tensor) else to_scalar_tensor(y, _with_number(torch.bool, y))
        dtype = _with_number(y.dtype, x)
        return to_scalar_tensor(x, dtype), y.to(dtype)
    if not isinstance(y, Tensor):
        dtype = _with_number(x.dtype, y)
        return x.to(dtype), to_scalar_tensor(y, dtype)
    if x.dtype == y.dtype:
        return x, y
    if x.ndim and y.ndim:
        return promote_tensors(x, y)
    if (x.ndim or y.ndim) and _kind(x.dtype) == _kind(y.dtype):
        dtype = x.dtype if x.ndim else y.dtype
    else:
        dtype = torch.promote_types(x.dtype, y.dtype)
    return x.to(dtype), y.to(dtype)


def promote_tensors(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """For `maximum`, `where` and the like, which take only tensors and treat a 0-d one like any other."""
    require_tensors(x, y)
    if x.dtype == y.dtype:
        return x, y
    lower, higher = sorted((_kind(x.dtype), _kind(y.dtype)))
    require(lower == _FLOAT or higher == _COMPLEX, f"Paddle does not promote between {x.dtype} and {y.dtype}")
    dtype = torch.promote_types(x.dtype, y.dtype)
    return x.to(dtype), y.to(dtype)


def to_inexact(x: Tensor) -> Tensor:
    """Mathematical functions take integers as the default float dtype."""
    return x if is_inexact(x) else x.to(torch.get_default_dtype())


def to_scalar_tensor(number: Number, dtype: torch.dtype) -> Tensor:
    """A number beyond the dtype's range overflows or wraps, as it does in a cast."""
    carrier = torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else torch.int64
    return torch.scalar_tensor(number, dtype=carrier).to(dtype)


def require_tensors(*operands: object) -> None:
    for operand in operands:
        if not isinstance(operand, Tensor):
            raise InvalidCall(f"a tensor is needed, not {type(operand).__name__}")


def require_same_dtype(x: Tensor, *others: Tensor) -> None:
    require_tensors(x, *others)
    require(all(other.dtype == x.dtype for other in others), "the tensors must have the same dtype")


def _kind(dtype: torch.dtype) -> int:
    if dtype.is_floating_point:
        return _FLOAT
    return _COMPLEX if dtype.is_complex else _BOOL if dtype == torch.bool else _INTEGER


def _with_number(dtype: torch.dtype, number: Number) -> torch.dtype:
    if isinstance(number, bool):
        return dtype
    if isinstance(number, int):
        return torch.int64 if dtype == torch.bool else dtype
    if isinstance(number, float):
        return dtype if _kind(dtype) >= _FLOAT else torch.get_default_dtype()
    require(isinstance(number, complex), f"a tensor or a number is needed, not {type(number).__name__}")
    return torch.promote_types(dtype if _kind(dtype) >= _FLOAT else torch.get_default_dtype(), torch.complex64)
