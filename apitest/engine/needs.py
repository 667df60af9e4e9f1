"""What a case needs of the machine, as far as its text tells."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from apitest.cases.model import INEXACT_DTYPES, Case, DtypeSpec, is_in_place
from apitest.dtypes import NUMPY_DTYPES
from apitest.inputs.registry import policy_for
from apitest.settings import Settings, traits_of

_BASE_SECONDS = 30.0
_SECONDS_PER_MILLION_ELEMENTS = 10.0
_MOST_SECONDS = 3600.0
# Room for kernels' temporaries and the float64 runs, which are as large again several times over.
_ROOM_FACTOR, _MOST_ROOM = 3, 2**29
# Below this, no closer estimate changes what the engine does, and it would cost a tenth of the case's own time.
_SMALL, _SMALL_BYTES_PER_ELEMENT = 2**14, 256

_BROADCASTS = re.compile(
    r"r?(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor)|subtract|multiply|(floor_|true_)?divide|remainder|where"
    r"|f?(max|min)imum|fmax|fmin|atan2|hypot|lerp|copysign|heaviside|logaddexp|(logical|bitwise)_\w+"
    r"|eq|ne|lt|le|gt|ge|(not_|less_|greater_)?equal|(less|greater)(_than)?"
)
_GIVES_BOOL = re.compile(r"eq|ne|lt|le|gt|ge|(not_|less_|greater_)?equal|(less|greater)(_than)?|logical_\w+|is\w+")
_REDUCES = re.compile(r"(nan)?(sum|mean|median)|a?(max|min)|arg(max|min)|all|any|prod|std|var|\w*norm|dot|logsumexp")


class Needs(NamedTuple):
    elements: int
    # Bytes at the peak.
    host: int
    card: int


def needs_of(case: Case, settings: Settings, variation: str = "plain") -> Needs:
    """An estimate. A worker's own limit stops a case that turns out to need more."""
    elements = elements_of(case)
    if elements < _SMALL:
        rough = _SMALL_BYTES_PER_ELEMENT * elements
        return Needs(elements, rough, 0 if settings.device == "cpu" else rough)
    sizes = [tensor.size * NUMPY_DTYPES[tensor.dtype].itemsize for tensor in case.tensors]
    inputs = sum(sizes)
    outputs = _output_bytes(case)
    gradients = sum(size for size, tensor in zip(sizes, case.tensors, strict=True) if tensor.dtype in INEXACT_DTYPES)
    has_backward = bool(gradients) and not policy_for(case.api).no_backward
    # Paddle works on copies. Before a backward pass the outputs are copied, and both sides hold their gradient.
    subject = inputs * (1 + is_in_place(case.api) * has_backward) + outputs + has_backward * (outputs + gradients)
    kept = outputs + has_backward * (outputs + gradients)
    reference = outputs + has_backward * gradients if traits_of(settings.mode).compares else 0
    # A stepped view's storage is twice its size, on both sides.
    views = 3 * inputs * (variation == "strided")
    on_host = subject + 2 * outputs * has_backward if settings.device == "cpu" else kept
    peak = inputs + views + max(on_host, kept + reference)
    return Needs(elements, _with_room(peak), 0 if settings.device == "cpu" else _with_room(subject + views))


def _with_room(peak: int) -> int:
    return peak + min(_ROOM_FACTOR * peak, _MOST_ROOM)


def _output_bytes(case: Case) -> int:
    name = case.api.rpartition(".")[2].strip("_")
    count = shape_elements(case) or max((tensor.size for tensor in case.tensors), default=0)
    if _BROADCASTS.fullmatch(name):
        with suppress(ValueError):
            count = math.prod(np.broadcast_shapes(*(tensor.shape for tensor in case.tensors)))
    elif _REDUCES.fullmatch(name) and not name.endswith(("_norm", "renorm")):
        count //= 2
    elif case.args and isinstance(case.args[0], (list, tuple)):
        count = max(count, case.elements)
    values = (*case.args, *case.kwargs.values())
    named = [value.name if isinstance(value, DtypeSpec) else value for value in values]
    dtypes = [value for value in named if isinstance(value, str) and value in NUMPY_DTYPES]
    dtypes = dtypes or [tensor.dtype for tensor in case.tensors if tensor.size * 8 >= count] or ["float32"]
    return count * (1 if _GIVES_BOOL.fullmatch(name) else max(NUMPY_DTYPES[dtype].itemsize for dtype in dtypes))


def shape_elements(case: Case) -> int | None:
    """The size of the output, for an API whose shape argument sets it."""
    position = policy_for(case.api).shape_position
    if position is None:
        return None
    shape = case.args[position] if position < len(case.args) else case.kwargs.get("shape", case.kwargs.get("size"))
    sizes = shape if isinstance(shape, (list, tuple)) else [shape]
    return math.prod(size for size in sizes if isinstance(size, int) and size >= 0)


def elements_of(case: Case) -> int:
    return max(case.elements, shape_elements(case) or 0)


def time_limit(elements: int) -> float:
    return min(_BASE_SECONDS + round(_SECONDS_PER_MILLION_ELEMENTS * elements / 1e6), _MOST_SECONDS)
