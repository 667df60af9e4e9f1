"""Inputs for matrix factorisations."""

import math
from typing import Any

import numpy as np

from apitest.core.dtypes import Array, epsilon
from apitest.ops.linalg.matrix_draws import (
    HARD_MATRICES,
    NOT_FINITE,
    REPEATED,
    SCALED,
    SINGULAR,
    diagonalisable,
    fix_matrices,
    hermitian,
    indefinite,
    matrix_shape,
    noise,
    spectrum,
    triangular,
    well_conditioned,
    with_singular_values,
)
from apitest.ops.linalg.solvers import set_pivots
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

# A draw that gives the factors a verdict of their own, whatever becomes of the long backward pass.
_FORWARD_ONLY = "no gradient"
_WITH_REPEATED = (SINGULAR, REPEATED, NOT_FINITE, *SCALED)

op("linalg.eigvals", no_backward="its documents say that it has no gradient")


@constraint("linalg.svd", "linalg.svdvals", extra_special=_WITH_REPEATED)
def svd(x: Operand) -> None:
    well_conditioned(x)


@constraint("linalg.cholesky", "cholesky", extra_special=HARD_MATRICES)
def cholesky(x: Operand) -> None:
    fix_matrices(x, hermitian(x, spectrum(x, matrix_shape(x)[0])))


def _with_solid_left_block(x: Operand) -> None:
    """The factors of a wide matrix, and their gradients, are as well-conditioned as its leading square block."""
    rows, columns = matrix_shape(x)
    count = min(rows, columns)
    matrices = noise(x)
    matrices[..., :count] = with_singular_values(x, spectrum(x, count), (rows, count))
    fix_matrices(x, matrices)


@constraint("linalg.qr", extra_special=HARD_MATRICES)
def qr(x: Operand, mode: Any = "reduced") -> None:
    _with_solid_left_block(x)
    if mode == "r" or (mode == "complete" and x.shape[-2] > x.shape[-1]):
        # The gradient needs Q, and the further columns of a complete Q are not a function of x.
        x.no_grad()


# Scaling would leave L and U, which share one output, many orders of magnitude apart.
@constraint("linalg.lu", extra_special=(SINGULAR, NOT_FINITE))
def lu(x: Operand, pivot: Any = True) -> None:
    if pivot:
        _with_solid_left_block(x)
    else:
        fix_matrices(x, triangular(x, upper=True) + triangular(x, upper=False))


@constraint("linalg.lu_unpack")
def lu_unpack(x: Operand, y: Operand) -> None:
    set_pivots(y, matrix_shape(x)[0])


@constraint("linalg.eigh", "linalg.eigvalsh", "eigvalsh", extra_special=_WITH_REPEATED)
def eigh(x: Operand, UPLO: Any = "L") -> None:
    # The other triangle must not be read.
    ignored = np.triu if UPLO == "L" else np.tril
    fix_matrices(x, indefinite(x) + ignored(noise(x), 1 if UPLO == "L" else -1))


@constraint("linalg.eig", "linalg.eigvals", extra_special=HARD_MATRICES)
def eig(x: Operand) -> None:
    fix_matrices(x, diagonalisable(x))


def nearly_low_rank(x: Operand, q: Any, niter: Any, *, centred: bool = False) -> Array:
    """Beyond the first q, the singular values are so small that `niter` iterations leave no trace of them."""
    rows, columns = matrix_shape(x)
    free_rows = max(rows - centred, 0)
    count = min(free_rows, columns)
    q = min(6, rows, columns) if q is None else q
    tail = 2.0 ** (math.log2(epsilon(x.dtype) / 2**16) // (2 * niter)) if niter > 0 and x.is_inexact else 0.0
    values = spectrum(x, count) * min(tail, 0.125)
    values[..., : max(q, 0)] = spectrum(x, max(min(q, count), 0))
    if q > count or (q < count and not tail) or x.special == _FORWARD_ONLY:
        # A singular vector of zero has no gradient, and without iterations the gradient is as random as the sketch.
        x.no_grad()
    matrices = with_singular_values(x, values, (free_rows, columns))
    if free_rows == rows:
        return matrices
    # The reflection that takes an added row of zeros to the direction of the mean.
    mean = matrices.sum(-2, keepdims=True) / math.sqrt(rows)
    return np.concatenate([matrices - mean / max(math.sqrt(rows) - 1, 0.25), mean], -2)


@constraint("linalg.svd_lowrank", extra_special=(_FORWARD_ONLY,))
def svd_lowrank(x: Operand, q: Any = None, niter: Any = 2, M: Any = None) -> None:
    matrices = nearly_low_rank(x, q, niter)
    if isinstance(M, Operand):
        M.uniform(-0.25, 0.25).fix()
        M.needs_grad &= x.needs_grad
        if M.ndim <= x.ndim and all(own in (1, full) for own, full in zip(M.shape[::-1], x.shape[::-1], strict=False)):
            matrices = matrices + M.values
    x.set(matrices)


@constraint("linalg.pca_lowrank", extra_special=(_FORWARD_ONLY,))
def pca_lowrank(x: Operand, q: Any = None, center: Any = True, niter: Any = 2) -> None:
    matrices = nearly_low_rank(x, q, niter, centred=bool(center))
    x.set(matrices + noise(x)[..., :1, :] / 4 if center else matrices)


@constraint("linalg.householder_product", "linalg.ormqr")
def householder_product(x: Operand, tau: Operand) -> None:
    # Near enough to true reflections for a long product to stay bounded.
    x.set(noise(x) / math.sqrt(max(matrix_shape(x)[0], 1)))
    tau.uniform(0.25, 1.25).fix()
