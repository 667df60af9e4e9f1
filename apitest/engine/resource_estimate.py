"""What a case needs of the machine, as far as its text tells."""

from typing import NamedTuple

from apitest.core.dtypes import NUMPY_DTYPES
from apitest.core.program import INEXACT_DTYPES, Program, is_in_place
from apitest.core.settings import Settings, traits_of
from apitest.ops.output_size import COUNTLESS, converted_bytes, output_bytes, shape_elements
from apitest.ops.registry import policy_for

_BASE_SECONDS = 30.0
_SECONDS_PER_MILLION_ELEMENTS = 10.0
_MOST_SECONDS = 3600.0
# Room for kernels' temporaries and the float64 runs, which are as large again several times over.
_ROOM_FACTOR, _MOST_ROOM = 3, 2**29
# Below this, no closer estimate changes what the engine does, and it would cost a tenth of the case's own time.
_SMALL, _SMALL_BYTES_PER_ELEMENT = 2**14, 256


class ResourceEstimate(NamedTuple):
    elements: int
    # Bytes at the peak.
    host: int
    card: int


def estimate_resources(case: Program, settings: Settings, variation: str = "plain") -> ResourceEstimate:
    """An estimate. A worker's own limit stops a case that turns out to need more."""
    elements = elements_of(case)
    if elements < _SMALL:
        rough = _SMALL_BYTES_PER_ELEMENT * elements
        return ResourceEstimate(elements, rough, 0 if settings.device == "cpu" else rough)
    sizes = [tensor.size * NUMPY_DTYPES[tensor.dtype].itemsize for tensor in case.tensors]
    inputs = sum(sizes)
    outputs, converted = sum(map(output_bytes, case.calls)), max(map(converted_bytes, case.calls))
    gradients = sum(size for size, tensor in zip(sizes, case.tensors, strict=True) if tensor.dtype in INEXACT_DTYPES)
    has_backward = bool(gradients) and not policy_for(case.api).no_backward
    # Paddle works on copies. Before a backward pass the outputs are copied, and both sides hold their gradient.
    subject = inputs * (1 + is_in_place(case.api) * has_backward) + outputs + has_backward * (outputs + gradients)
    subject += converted
    kept = outputs + has_backward * (outputs + gradients)
    reference = converted + outputs + has_backward * gradients if traits_of(settings.mode).compares else 0
    # A stepped view's storage is twice its size, on both sides.
    views = 3 * inputs * (variation == "strided")
    on_host = subject + 2 * outputs * has_backward if settings.device == "cpu" else kept
    peak = inputs + views + max(on_host, kept + reference)
    return ResourceEstimate(elements, _with_room(peak), 0 if settings.device == "cpu" else _with_room(subject + views))


def _with_room(peak: int) -> int:
    return peak + min(_ROOM_FACTOR * peak, _MOST_ROOM)


def elements_of(case: Program) -> int:
    return min(max(case.elements, *[shape_elements(call) or 0 for call in case.calls]), COUNTLESS)


def time_limit(elements: int) -> float:
    return min(_BASE_SECONDS + round(_SECONDS_PER_MILLION_ELEMENTS * elements / 1e6), _MOST_SECONDS)


needs_of = estimate_resources
