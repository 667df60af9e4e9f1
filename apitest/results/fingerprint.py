"""Digests and a sketch of a result's values, by which a diff sees numerics change where the status does not.

A sketch is a row of little-endian float64 for each of the first inputs and outputs: whether it is an output; for an
output, its sum and a bound on its sum of magnitudes; and five of its elements. Stored runs hold these, so
neither they nor the digests may change.
"""

import math
import operator
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
import xxhash

from apitest.core.dtypes import CHUNK, Array, as_bytes, chunks, dtype_name
from apitest.core.outcome import Leaf, Outcome

_SAMPLES = 5
_ROW = struct.Struct(f"<{3 + _SAMPLES}d")
_MOST_INPUT_ROWS, _MOST_ROWS = 2, 12


class Fingerprint:
    def __init__(self) -> None:
        self._inputs = xxhash.xxh3_64()
        self._outputs = xxhash.xxh3_64()
        self._withheld = xxhash.xxh3_64()
        self._rows: list[bytes] = []
        self.inputs: str | None = None
        self.outputs: str | None = None
        # Of the values that `outputs` leaves out, if there are any.
        self.withheld: str | None = None
        self.returned: str | None = None

    @property
    def sketch(self) -> bytes | None:
        return b"".join(self._rows) or None

    def add_inputs(self, arrays: Iterable[Array]) -> None:
        for array in arrays:
            add_bits(self._inputs, array)
            if len(self._rows) < _MOST_INPUT_ROWS:
                self._rows.append(_sketch_row(array, False))
        self.inputs = self._inputs.hexdigest()

    def add_outcome(self, outcome: Outcome, trusts_outputs: bool = True, trusts_gradients: bool = True) -> None:
        """Of what is wrong, uninitialised or meaningless, only shapes and dtypes count: it may be stale memory."""
        self.returned = outcome.returned
        with np.errstate(all="ignore"):
            for leaves, is_trusted in ((outcome.outputs, trusts_outputs), (outcome.gradients, trusts_gradients)):
                for leaf in leaves:
                    self._add_output(leaf, is_trusted and trusts_outputs)
        self.outputs = self._outputs.hexdigest()

    def _add_output(self, leaf: Leaf, with_values: bool) -> None:
        if not isinstance(leaf, np.ndarray):
            self._outputs.update(str(leaf).encode())
            return
        self._outputs.update(f"{dtype_name(leaf)}{leaf.shape}".encode())
        if leaf.dtype.kind in "OUS":
            return
        if with_values:
            add_bits(self._outputs, leaf)
            if len(self._rows) < _MOST_ROWS:
                self._rows.append(_sketch_row(leaf, True))
        elif leaf.size:
            add_bits(self._withheld, leaf)
            self.withheld = self._withheld.hexdigest()


def digest_of(leaf: Leaf) -> str:
    digest = xxhash.xxh3_64()
    if isinstance(leaf, np.ndarray) and leaf.dtype.kind not in "OUS":
        add_bits(digest, leaf)
    return digest.hexdigest()


def add_bits(digest: xxhash.xxh3_64 | xxhash.xxh3_128, array: Array) -> None:
    if array.size <= CHUNK:
        digest.update(array.tobytes())
    else:
        for chunk in chunks(array):
            digest.update(as_bytes(chunk).data)


def _sketch_row(array: Array, is_output: bool) -> bytes:
    step = array.size // _SAMPLES or 1
    is_large = array.size > CHUNK
    elements: Any = array.flat if is_large else array.ravel()
    samples = elements[: step * _SAMPLES : step].real.tolist()
    total = squares = 0.0
    if is_output:
        for chunk in chunks(array) if is_large else [elements]:
            flat = _as_real(chunk)
            total += float(np.add.reduce(flat))
            squares += float(flat.dot(flat))
    return _ROW.pack(is_output, total, math.sqrt(array.size * squares), *samples, *[0.0] * (_SAMPLES - len(samples)))


def _as_real(flat: Array) -> Array:
    if flat.dtype.kind == "c":
        return np.ascontiguousarray(flat).view(flat.real.dtype)
    if flat.dtype.kind == "f" and flat.itemsize >= 4:
        return flat
    return flat.astype(np.float32 if flat.itemsize < 4 else np.float64)


def size_of_change(base: bytes | None, head: bytes | None) -> float | None:
    """The largest relative change that two sketches show: a lower bound. None if they cannot be compared."""
    if not base or not head or len(base) != len(head):
        return None
    # In plain Python: on so few numbers NumPy takes ten times as long, and a diff may ask a million times.
    largest = 0.0
    for before, after in zip(_ROW.iter_unpack(base), _ROW.iter_unpack(head), strict=True):
        if before == after:
            continue
        # A sum is measured against the bound beside it, and elements against the largest element seen.
        if math.isfinite(sum(before) + sum(after)):
            # The usual case needs no call for each element.
            sum_change, bound = abs(after[1] - before[1]), max(before[2], after[2])
            old, new = before[3:], after[3:]
            change, size = max(map(abs, map(operator.sub, old, new))), max(map(abs, old + new))
        else:
            sum_change, bound = _gap(before[1], after[1]), _size(before[2], after[2])
            change, size = max(map(_gap, before[3:], after[3:])), max(map(_size, before[3:], after[3:]))
        if bound or sum_change == math.inf:
            largest = max(largest, sum_change / bound if bound else math.inf)
        if change:
            largest = max(largest, change / size if size else math.inf)
    return largest


def _gap(before: float, after: float) -> float:
    gap = abs(after - before)
    if not math.isnan(gap):
        return gap
    return 0.0 if before == after or (math.isnan(before) and math.isnan(after)) else math.inf


def _size(before: float, after: float) -> float:
    return max(abs(before), abs(after)) if math.isfinite(before) and math.isfinite(after) else 0.0
