"""Matrices with a chosen spectrum.

They are built from plane rotations, not by LAPACK, whose bits differ between the NumPy versions of two builds.
"""

import math

import numpy as np

from apitest.core.dtypes import Array
from apitest.ops.operand import NoValidValues, Operand, draw_uniform

SINGULAR = "singular"
NOT_FINITE = "not finite"
REPEATED = "repeated spectrum"
# The squares of such elements are beyond the range of float32.
_SCALES = {"scaled up": 2.0**66, "scaled down": 2.0**-80}
SCALED = tuple(_SCALES)
# The kinds of special draw that suit most functions of a matrix.
HARD_MATRICES = (SINGULAR, NOT_FINITE, *SCALED)

# The geometric mean is 1, so that a large determinant neither overflows nor underflows.
_SPECTRUM = (1.6, 0.5)

_Stage = tuple[Array, Array, Array]


def matrix_shape(x: Operand, *, square: bool = False) -> tuple[int, int]:
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        raise NoValidValues(f"a tensor of shape {list(x.shape)} holds no {'square ' if square else ''}matrices")
    return x.shape[-2], x.shape[-1]


def spectrum(x: Operand, count: int, ends: tuple[float, float] = _SPECTRUM) -> Array:
    """Values spaced so evenly that each vector is well determined. A special draw repeats them instead."""
    places = np.arange(count) + x.rng.uniform(0.25, 0.75, (*x.shape[:-2], count))
    if x.special == REPEATED:
        places = places[..., np.arange(count) // 2 * 2]
    return ends[0] + (ends[1] - ends[0]) / max(count, 1) * places


def with_singular_values(x: Operand, values: Array, shape: tuple[int, int] | None = None) -> Array:
    core = _diagonal(x, values, shape or matrix_shape(x))
    rotated = _rotate(core, _rotations(x, core.shape[-2])).swapaxes(-1, -2)
    return _rotate(rotated, _rotations(x, core.shape[-1])).swapaxes(-1, -2)


def well_conditioned(x: Operand, ends: tuple[float, float] = _SPECTRUM) -> None:
    fix_matrices(x, with_singular_values(x, spectrum(x, min(matrix_shape(x)), ends)))


def hermitian(x: Operand, eigenvalues: Array) -> Array:
    matrices = _similar(x, _diagonal(x, eigenvalues, matrix_shape(x, square=True)))
    return (matrices + matrices.conj().swapaxes(-1, -2)) / 2


def indefinite(x: Operand, ends: tuple[float, float] = _SPECTRUM) -> Array:
    """Hermitian, with eigenvalues of both signs whose magnitudes are distinct and away from zero."""
    size, _ = matrix_shape(x, square=True)
    return hermitian(x, spectrum(x, size, ends) * np.where(np.arange(size) % 3 == 2, -1, 1))


def diagonalisable(x: Operand) -> Array:
    """Not normal, with distinct, well-conditioned eigenvalues. A real matrix gets real ones and conjugate pairs."""
    size, _ = matrix_shape(x, square=True)
    schur = np.triu(noise(x), 1) / max(size, 1) + _diagonal(x, spectrum(x, size, (2.0, -2.0)), (size, size))
    pairs = np.arange(0, size - 1, 4)
    schur[..., pairs + 1, pairs + 1] = schur[..., pairs, pairs] + 0.125
    schur[..., pairs, pairs + 1] = 1.0
    schur[..., pairs + 1, pairs] = -0.75
    return _similar(x, schur)


def triangular(x: Operand, *, upper: bool) -> Array:
    """Well-conditioned, with a positive diagonal."""
    rows, columns = matrix_shape(x)
    off_diagonal = np.triu(noise(x), 1) if upper else np.tril(noise(x), -1)
    diagonal = x.rng.uniform(1.0, 2.0, (*x.shape[:-2], min(rows, columns)))
    return off_diagonal / math.sqrt(max(rows, 1)) + _diagonal(x, diagonal, (rows, columns))


def noise(x: Operand) -> Array:
    return draw_uniform(x.rng, x.shape, _wide_dtype(x), -1.0, 1.0)


def fix_matrices(x: Operand, matrices: Array) -> None:
    """Sets the values, changed as the kind of special draw asks."""
    if x.size and x.special == SINGULAR:
        # A zero row and column leave the matrix exactly singular however an elimination rounds.
        matrices[..., -1, :] = matrices[..., :, -1] = 0
    elif x.size and x.special == NOT_FINITE:
        matrices[..., -1, :] = matrices[..., :, -1] = math.inf
        matrices[..., 0, 0] = math.nan if x.shape[-1] > 2 else 1.0
    elif x.special in _SCALES and x.dtype != "float16":
        matrices = matrices * _SCALES[x.special]
    x.set(matrices if x.is_inexact else np.round(8 * matrices))
    if x.special in (REPEATED, *HARD_MATRICES):
        # The factors have no derivative there, or it overflows on the way.
        x.no_grad()


def _wide_dtype(x: Operand) -> str:
    return "complex128" if x.dtype.startswith("complex") else "float64"


def _diagonal(x: Operand, values: Array, shape: tuple[int, int]) -> Array:
    matrices = np.zeros((*x.shape[:-2], *shape), _wide_dtype(x))
    places = np.arange(values.shape[-1])
    matrices[..., places, places] = values
    return matrices


def _rotations(x: Operand, size: int) -> list[_Stage]:
    """Stages that each rotate random pairs of rows: enough of them to mix every row into every other."""
    count = 2 * size.bit_length() + 2
    pairs = draw_uniform(x.rng, (2, count, *x.shape[:-2], size // 2, 1), _wide_dtype(x), -1.0, 1.0)
    # Keeps the angles away from the axes.
    pairs += np.copysign(0.5, pairs.real)
    cosines, sines = pairs * (1 / np.sqrt((pairs.real**2 + pairs.imag**2).sum(0)))
    return [(x.rng.permutation(size), cosines[stage], sines[stage]) for stage in range(count)]


def _rotate(matrices: Array, stages: list[_Stage]) -> Array:
    half = matrices.shape[-2] // 2
    for order, cosine, sine in stages:
        matrices = matrices.take(order, axis=-2)
        top, bottom = matrices[..., :half, :], matrices[..., half : 2 * half, :]
        top[...], bottom[...] = cosine * top + sine * bottom, cosine.conj() * bottom - sine.conj() * top
    return matrices


def _similar(x: Operand, core: Array) -> Array:
    stages = _rotations(x, core.shape[-1])
    return _rotate(_rotate(core, stages).conj().swapaxes(-1, -2), stages).conj().swapaxes(-1, -2)
