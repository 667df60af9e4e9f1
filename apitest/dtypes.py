"""Paddle's dtypes as NumPy dtypes. ml_dtypes supplies the ones that NumPy lacks."""

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from apitest.cases.model import DTYPES, INEXACT_DTYPES

Array = NDArray[Any]

NUMPY_DTYPES: dict[str, np.dtype[Any]] = {name: np.dtype(getattr(ml_dtypes, name, name)) for name in DTYPES}
# Neither framework accepts an ml_dtypes array, so these travel as integers with the same bits.
BIT_CARRIERS = {"bfloat16": "int16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}

_NAMES = {dtype: name for name, dtype in NUMPY_DTYPES.items()}
_QUICK_COPY_BYTES = 65536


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
    if first.nbytes <= _QUICK_COPY_BYTES:
        return first.tobytes() == second.tobytes()
    return bool(np.array_equal(as_bytes(first), as_bytes(second)))


def as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
