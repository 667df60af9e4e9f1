"""Recorded tensors, as NumPy files that are named by their content. NumPy loads only when these are called."""

import fcntl
import hashlib
import importlib
import os
from pathlib import Path
from typing import Any

from apitest.cases.recordings import DamagedTrace, TraceFolder
from apitest.core.program import TensorSpec
from apitest.system.writing import replacing

DEFAULT_BUDGET = 2**30
_HEADER_BYTES = 128
# NumPy's files have no such dtypes, so these are stored as their bits.
_STORED_AS = {"bfloat16": "uint16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}


class ValueStore:
    """Keeps a folder's values within `budget` bytes, however many processes add to it."""

    def __init__(self, folder: TraceFolder, budget: int = DEFAULT_BUDGET) -> None:
        self._folder, self._budget = folder.values, budget
        # The bytes in the folder, as of the time at which it last changed.
        self._used, self._changed_at = 0, 0

    def add(self, array: Any) -> Path | None:
        """None if it does not fit."""
        if array.nbytes > self._budget:
            return None
        numpy = importlib.import_module("numpy")
        array = numpy.asarray(array, order="C")
        array = array.view(_STORED_AS.get(array.dtype.name, array.dtype))
        path, size = self._folder / _name_of(array), array.nbytes + _HEADER_BYTES
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if os.fstat(lock).st_mtime_ns != self._changed_at:
                self._used = bytes_in(self._folder)
            if not path.exists() and self._used + size > self._budget:
                return None
            if not _is_intact(path, array):
                with replacing(path) as file:
                    numpy.save(file, array, allow_pickle=False)
                self._used += size
            self._changed_at = os.fstat(lock).st_mtime_ns
        finally:
            os.close(lock)
        return path


def bytes_in(folder: Path) -> int:
    return sum(entry.stat().st_size for entry in os.scandir(folder)) if folder.is_dir() else 0


def load_value(path: Path, spec: TensorSpec) -> Any:
    """An array, which for a dtype that NumPy lacks holds the bits. Raises `DamagedTrace`."""
    return _load(path, spec.shape, _STORED_AS.get(spec.dtype, spec.dtype))


def _load(path: Path, shape: tuple[int, ...], dtype: str) -> Any:
    numpy = importlib.import_module("numpy")
    if path.is_symlink() or not path.is_file():
        raise DamagedTrace(f"the recorded value {path} is missing")
    try:
        with path.open("rb") as file:
            # The header is checked first, since it says how much memory to take.
            numpy.lib.format.read_magic(file)
            if numpy.lib.format.read_array_header_1_0(file) != (shape, False, numpy.dtype(dtype)):
                raise ValueError(f"it is no {dtype} array of shape {list(shape)}")
            file.seek(0)
            array = numpy.lib.format.read_array(file, allow_pickle=False)
            if file.read(1) or _name_of(array) != path.name:
                raise ValueError("its content has changed")
    except MemoryError:
        raise
    except Exception as error:
        raise DamagedTrace(f"the recorded value {path} is damaged: {str(error)[:100]}") from None
    return array


def _is_intact(path: Path, array: Any) -> bool:
    try:
        _load(path, array.shape, array.dtype.name)
    except DamagedTrace:
        return False
    return True


def _name_of(array: Any) -> str:
    digest = hashlib.sha256(f"{array.dtype.name}{array.shape}".encode())
    digest.update(array.reshape(-1).view("uint8"))
    return f"{digest.hexdigest()[:32]}.npy"
