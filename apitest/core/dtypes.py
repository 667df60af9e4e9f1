"""Paddle's dtypes as NumPy dtypes. ml_dtypes supplies the ones that NumPy lacks."""

import ctypes
from collections.abc import Iterator
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from apitest.core.program import DTYPES, INEXACT_DTYPES

Array = NDArray[Any]

NUMPY_DTYPES: dict[str, np.dtype[Any]] = {name: np.dtype(getattr(ml_dtypes, name, name)) for name in DTYPES}
# Neither framework accepts an ml_dtypes array, so these travel as integers with the same bits.
BIT_CARRIERS = {"bfloat16": "int16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}
# The elements that are worked on at once: few enough for their temporaries to stay in the cache.
CHUNK = 2**15

_NAMES = {dtype: name for name, dtype in NUMPY_DTYPES.items()}
_QUICK_COPY_BYTES = 2**26
# NumPy compares only through temporaries, and never stops at the first difference.
_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


def dtype_name(array: Array) -> str:
    """`array.dtype.name`, which NumPy takes microseconds to work out."""
    return _NAMES.get(array.dtype) or array.dtype.name


def is_inexact(array: Array) -> bool:
    return dtype_name(array) in INEXACT_DTYPES


@cache
def float_info(dtype: str) -> "np.finfo[Any]":
    return ml_dtypes.finfo(NUMPY_DTYPES[dtype])


@cache
def epsilon(dtype: str) -> float:
    return float(float_info(dtype).eps)


def widen(array: Array) -> Array:
    """The same numbers as float64, or as complex128."""
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def same_bits(first: object, second: Array) -> bool:
    if not isinstance(first, np.ndarray) or first.shape != second.shape or first.dtype != second.dtype:
        return False
    if first.size < CHUNK:
        return first.tobytes() == second.tobytes()
    if first.flags.c_contiguous and second.flags.c_contiguous:
        return not _memcmp(first.ctypes.data, second.ctypes.data, first.nbytes)
    return all(left.tobytes() == right.tobytes() for left, right in zip(chunks(first), chunks(second), strict=True))


def as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def chunks(array: Array) -> Iterator[Array]:
    """The elements in row-major order, `CHUNK` at a time, without a copy of the whole."""
    if array.flags.c_contiguous or array.nbytes <= _QUICK_COPY_BYTES:
        flat = array.reshape(-1)
        return (flat[start : start + CHUNK] for start in range(0, array.size, CHUNK))
    return _gathered_chunks(array)


def _gathered_chunks(array: Array) -> Iterator[Array]:
    rest = np.empty(0, array.dtype)
    for piece in np.nditer(array, ["external_loop", "buffered"], order="C", buffersize=32 * CHUNK):
        joined = np.concatenate([rest, piece])
        whole = joined.size - joined.size % CHUNK
        yield from chunks(joined[:whole])
        rest = joined[whole:]
    yield from chunks(rest)


def take(array: Array, positions: Array) -> Array:
    """The elements at these row-major positions."""
    taken: Array = array.reshape(-1)[positions] if array.flags.c_contiguous else array.flat[positions]
    return taken


def spread_positions(size: int, count: int) -> Array:
    """About `count` positions all over an array. The step is odd, so that it seldom keeps to one column."""
    return np.arange(0, size, size // count | 1)
