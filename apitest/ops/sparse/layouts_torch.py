"""Differentiable conversions between dense and sparse tensors.

Torch's own have no gradient for complex numbers or for more than eight sparse axes. These pass a dense gradient.
"""

import warnings
from typing import Any

import torch

from apitest.ops.rule_arguments import Tensor


class _Pack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, sites: Tensor, as_csr: bool, is_coalesced: bool) -> Tensor:
        ctx.mask = sites.reshape(*sites.shape, *[1] * (dense.ndim - sites.ndim))
        indices, entries = sites.nonzero().T.contiguous(), dense[sites]
        if not as_csr:
            return torch.sparse_coo_tensor(
                indices, entries, dense.shape, check_invariants=False, is_coalesced=is_coalesced
            )
        crows = torch.nn.functional.pad(sites.sum(-1).cumsum(-1), (1, 0))
        shape = (*dense.shape[:-2], int(crows.max()) if crows.numel() else 0)
        columns = indices[-1].reshape(shape)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            return torch.sparse_csr_tensor(crows, columns, entries.reshape(shape), dense.shape, check_invariants=False)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return torch.where(ctx.mask, gradient.to_dense(), 0), None, None, None


class _Unpack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sparse: Tensor) -> Tensor:
        return sparse.to_dense()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient


def pack(dense: Tensor, mask: Tensor, sparse_dim: int, *, as_csr: bool = False, is_coalesced: bool = True) -> Tensor:
    """The elements under `mask`. A batch whose matrices have unequal numbers of them is COO, as torch needs."""
    sites = mask.flatten(sparse_dim).any(-1) if sparse_dim < dense.ndim else mask
    as_csr = as_csr and sites.sum((-2, -1)).unique().numel() <= 1
    packed: Tensor = _Pack.apply(dense, sites, as_csr, is_coalesced)  # type: ignore[no-untyped-call]
    return packed


def unpack(tensor: Tensor) -> Tensor:
    dense: Tensor = tensor if tensor.layout is torch.strided else _Unpack.apply(tensor)  # type: ignore[no-untyped-call]
    return dense
