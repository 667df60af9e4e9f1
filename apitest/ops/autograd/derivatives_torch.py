"""Jacobians and Hessians. Paddle's are evaluated lazily; these are whole tensors."""

from collections.abc import Sequence
from typing import Any

import torch

from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.rules import rule

_UNRELATED = "ys must be computed from xs, which the independent tensors of a case are not"


def _jacobian(y: Tensor, x: Tensor, is_batched: bool) -> Tensor:
    require(max(y.ndim, x.ndim) <= 1 + is_batched, "ys and xs must be vectors, or batches of vectors")
    batch = x.shape[:1] if is_batched else ()
    rows = []
    for component in y.reshape(*batch, -1).unbind(-1):
        row = torch.zeros_like(x)
        if component.requires_grad:
            (row,) = torch.autograd.grad(component.sum(), x, create_graph=True, materialize_grads=True)
        rows.append(row.reshape(*batch, -1))
    return torch.stack(rows, -2)


@rule("autograd.jacobian")
def jacobian(ys: Tensor | Sequence[Tensor], xs: Tensor | Sequence[Tensor], batch_axis: int | None = None) -> Any:
    require(batch_axis in (None, 0), "only axis 0 can be the batch")
    if not isinstance(ys, Tensor):
        return tuple(jacobian(y, xs, batch_axis) for y in ys)
    require(ys.grad_fn is not None, _UNRELATED)
    if not isinstance(xs, Tensor):
        return tuple(_jacobian(ys, x, batch_axis is not None) for x in xs)
    return _jacobian(ys, xs, batch_axis is not None)


@rule("autograd.hessian")
def hessian(ys: Tensor, xs: Tensor | Sequence[Tensor], batch_axis: int | None = None) -> Any:
    require(ys.grad_fn is not None, _UNRELATED)
    is_batched = batch_axis is not None
    require(ys.numel() == (len(ys) if is_batched else 1), "ys must hold one number, or one for each of the batch")
    gradients = jacobian(ys.reshape(-1), xs, batch_axis)
    if isinstance(xs, Tensor):
        return _jacobian(gradients.squeeze(-2), xs, is_batched)
    return tuple(tuple(_jacobian(gradient.squeeze(-2), x, is_batched) for x in xs) for gradient in gradients)
