"""An exported model's files, and the inputs that it is given."""

import math
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import xxhash

from apitest.core.dtypes import NUMPY_DTYPES, Array, dtype_name
from apitest.core.errors import UsageError
from apitest.core.program import INEXACT_DTYPES, TensorSpec

T = TypeVar("T")

_SUFFIXES = (".json", ".pdmodel")
# Detectors halve an image five times.
_OPEN_BATCH, _OPEN_LENGTH = 1, 32
_MOST_ELEMENTS = 2**30


@dataclass(frozen=True)
class SavedModel:
    """As the user named it."""

    prefix: Path
    # Each is `NAME=1,3,48,320`; for a model with one input, the name may be left out.
    shapes: Sequence[str] = ()
    arrays: Path | None = None

    @property
    def file(self) -> Path:
        """The prefix may also be one of the model's files, or a folder that holds one model."""
        prefix = self.prefix
        if prefix.suffix in _SUFFIXES and prefix.is_file():
            return prefix
        if prefix.suffix == ".pdiparams":
            prefix = prefix.with_suffix("")
        if prefix.is_dir() and len(weights := list(prefix.glob("*.pdiparams"))) == 1:
            prefix = weights[0].with_suffix("")
        for suffix in _SUFFIXES:
            if (path := Path(f"{prefix}{suffix}")).is_file():
                return path
        raise UsageError(f"--saved {self.prefix}: there is neither {prefix}.json nor {prefix}.pdmodel")

    def as_arguments(self) -> list[str]:
        arrays = [f"--inputs={self.arrays}"] if self.arrays else []
        return [f"--saved={self.file}", *(f"--shape={text}" for text in self.shapes), *arrays]

    def check(self) -> None:
        """Raises for any mistake that shows without loading the model."""
        self.as_arguments()
        self._given_shapes()
        self._given_arrays()

    def inputs(self, specs: Mapping[str, TensorSpec], seed: int) -> dict[str, Array]:
        shapes, arrays = (
            _by_name("--shape", self._given_shapes(), specs),
            _by_name("--inputs", self._given_arrays(), specs),
        )
        if both := sorted(shapes.keys() & arrays.keys()):
            raise UsageError(f"the input {both[0]} has both a --shape and an array in --inputs")
        inputs = {}
        for name, spec in sorted(specs.items()):
            if spec.dtype not in NUMPY_DTYPES:
                raise UsageError(f"the model's input {name} has the dtype {spec.dtype}, which apitest cannot feed")
            if name in arrays:
                _require_fit("--inputs", name, arrays[name].shape, spec)
                inputs[name] = _converted(name, arrays[name], spec.dtype)
                continue
            closed = [n if n >= 0 else _OPEN_LENGTH if axis else _OPEN_BATCH for axis, n in enumerate(spec.shape)]
            shape = shapes.get(name, tuple(closed))
            _require_fit("--shape", name, shape, spec)
            if math.prod(shape) > _MOST_ELEMENTS:
                raise UsageError(f"the input {name} would have more than {_MOST_ELEMENTS:,} elements")
            inputs[name] = _drawn(
                np.random.default_rng(xxhash.xxh3_64_intdigest(f"{seed}|{name}".encode())), shape, spec.dtype
            )
        return inputs

    def _given_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = {}
        for text in self.shapes:
            name, _, lengths = text.rpartition("=")
            if not re.fullmatch(r"\d{1,10}(,\d{1,10})*", lengths, re.ASCII) or name in shapes:
                raise UsageError(f"--shape takes each input once, as in x=1,3,48,320, not {text!r}")
            shapes[name] = tuple(map(int, lengths.split(",")))
        return shapes

    def _given_arrays(self) -> dict[str, Array]:
        if self.arrays is None:
            return {}
        try:
            with self.arrays.open("rb") as file:
                loaded = np.load(file, allow_pickle=False)
                arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile):
            arrays = {}
        if not arrays or not all(isinstance(it, np.ndarray) and it.dtype.kind in "biufc" for it in arrays.values()):
            raise UsageError(f"--inputs {self.arrays} is no .npy or .npz file of numbers; pickled objects are not read")
        return arrays


def _by_name(flag: str, given: dict[str, T], specs: Mapping[str, TensorSpec]) -> dict[str, T]:
    if list(given) == [""] and len(specs) == 1:
        return dict.fromkeys(specs, given[""])
    if unknown := [name for name in given if name not in specs]:
        problem = f"the model has no input {unknown[0]!r}" if unknown[0] else "name the input"
        raise UsageError(f"{flag}: {problem}; its inputs are {', '.join(specs)}")
    return given


def _require_fit(flag: str, name: str, shape: tuple[int, ...], spec: TensorSpec) -> None:
    if len(shape) != len(spec.shape) or any(0 <= want != got for got, want in zip(shape, spec.shape, strict=True)):
        raise UsageError(f"{flag}: the input {name} has the shape {list(spec.shape)}, which {list(shape)} does not fit")


def _converted(name: str, array: Array, dtype: str) -> Array:
    converted = np.asarray(array.real, NUMPY_DTYPES[dtype], order="C") if array.dtype.kind != "c" else array
    if dtype_name(converted) != dtype or (dtype not in INEXACT_DTYPES and (converted != array).any()):
        raise UsageError(f"--inputs: the input {name} takes {dtype}, which cannot hold these {array.dtype} values")
    return converted


def _drawn(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Array:
    """Integers are 0 or 1, which any table of embeddings and any mask takes."""
    values = rng.random(shape, np.float32) * 2 - 1 if dtype in INEXACT_DTYPES else rng.integers(0, 2, shape, np.int8)
    return np.asarray(values, NUMPY_DTYPES[dtype])
