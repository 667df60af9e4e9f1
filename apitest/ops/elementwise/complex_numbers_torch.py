"""Building complex tensors and taking them apart."""

import torch

from apitest.ops.elementwise.promotion_torch import promote, require_same_dtype
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.rules import rename, rule

rename("real", torch.real, "x")
rename("conj", torch.conj_physical, "x")
rename("angle", torch.angle, "x")


@rule("imag")
def imag(x: Tensor) -> Tensor:
    return x.imag if x.is_complex() else torch.zeros_like(x)


@rule("complex")
def complex_(real: Tensor, imag: Tensor) -> Tensor:
    require_same_dtype(real, imag)
    return torch.complex(real, imag)


@rule("polar")
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    # The gradient of torch's own polar is wrong for a length that is not positive.
    return torch.complex(torch.mul(*promote(abs, angle.cos())), torch.mul(*promote(abs, angle.sin())))


@rule("as_complex")
def as_complex(x: Tensor) -> Tensor:
    require(x.shape[-1:] == (2,), "the last axis must have the size 2")
    is_paired = x.stride(-1) == 1 and not any(step % 2 for step in (x.storage_offset(), *x.stride()[:-1]))
    if is_paired and x.dtype in (torch.float32, torch.float64):
        return torch.view_as_complex(x)
    return torch.complex(*x.unbind(-1))


@rule("as_real")
def as_real(x: Tensor) -> Tensor:
    require(x.is_complex(), "x must be complex")
    return torch.view_as_real(x.resolve_conj())


rename("view_as_complex", as_complex, "input")
rename("view_as_real", as_real, "input")
