"""Making a run's arrays again."""

import base64
import re
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from apitest.core.dtypes import Array
from apitest.workflows.repro.helpers import uses


def generator(seed: int, steps: int, spare: int | None = None) -> np.random.Generator:
    """NumPy's generator as it stood when the run drew these values."""
    bits = np.random.PCG64(seed).advance(steps)
    if spare is not None:
        bits.state = {**bits.state, "has_uint32": 1, "uinteger": spare}
    return np.random.Generator(bits)


def uniform(rng: Any, shape: list[int], dtype: str, low: float, high: float) -> Any:
    drawn_as = "float64" if dtype in ("float64", "complex128") else "float32"
    parts = rng.random([*shape, 2 if "complex" in dtype else 1], drawn_as) * (high - low) + low
    return (parts.view(dtype) if "complex" in dtype else parts.astype(dtype)).reshape(shape)


def integers(rng: Any, low: int, high: int, shape: list[int], dtype: str, chunk: int) -> Any:
    size = int(np.prod(shape))
    chunks = [rng.integers(low, high, min(chunk, size - start), dtype) for start in range(0, size, chunk)]
    return np.concatenate(chunks).reshape(shape)


def rounded(values: Array, digits: int, least_exponent: int) -> Array:
    step = np.ldexp(np.float32(1), np.maximum(np.frexp(values)[1], least_exponent) - digits)
    return np.asarray(np.round(values / step) * step)


def unpacked(shape: list[int], dtype: str, text: str) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(shape).copy()


def random_gradients(rng: Any, forms: Iterable[str | None]) -> list[Array | None]:
    gradients: list[Array | None] = []
    for dtype, _, sizes in (str(text).partition("[") for text in forms):
        gradients.append(None)
        if sizes and ("float" in dtype or "complex" in dtype):
            shape = list(map(int, re.findall(r"\d+", sizes)))
            if uses("narrow"):
                digits = {"bfloat16": (8, -125), "float8_e4m3fn": (4, -5), "float8_e5m2": (3, -13)}.get(dtype)
                if digits:
                    gradients[-1] = rounded(uniform(rng, shape, "float32", -1, 1), *digits)
                    continue
            gradients[-1] = uniform(rng, shape, dtype, -1, 1)
    return gradients


def laid_out(values: Array, size: int, strides: list[int], offset: int) -> Array:
    """Flat storage that holds the values at these strides, and other valid values in the gaps."""
    storage, item = np.resize(values.ravel()[::-1], size), values.itemsize
    np.ndarray(values.shape, values.dtype, storage, offset * item, [step * item for step in strides])[...] = values
    return storage
