"""What a case needs of the machine, as far as its text tells."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from apitest.core.dtypes import NUMPY_DTYPES
from apitest.core.modes import mode_of
from apitest.core.program import INEXACT_DTYPES, Call, Name, Program, TensorSpec, find_all, is_in_place
from apitest.core.settings import Settings
from apitest.generate.forms.expansion import form_of, is_expanded
from apitest.generate.infos import Survey
from apitest.ops.distributions.sizes import implied_elements
from apitest.ops.objects import TooMuchState
from apitest.ops.output_size import COUNTLESS, converted_bytes, output_bytes, shape_elements
from apitest.ops.registry import op_for

# What any call takes, in elements.
CALL_COST = 20_000
# The check of a layer or an optimizer makes several calls, each with inputs and results of its own.
_RUNS_OF_AN_OBJECT = 4
_BASE_SECONDS = 30.0
_SECONDS_PER_MILLION_ELEMENTS = 10.0
_MOST_SECONDS = 3600.0
# Room for kernels' temporaries and the float64 runs, which are as large again several times over.
_ROOM_FACTOR, _MOST_ROOM = 3, 2**29
# Below this, no closer estimate changes what the engine does, and it would cost a tenth of the case's own time.
_SMALL, _SMALL_BYTES_PER_ELEMENT = 2**14, 256


class ResourceEstimate(NamedTuple):
    elements: int
    cost: int
    # Bytes at the peak.
    host: int
    card: int


def estimate_resources(case: Program, settings: Settings, variation: str = "plain") -> ResourceEstimate:
    """An estimate. A worker's own limit stops a case that turns out to need more."""
    elements, cost = elements_of(case), cost_of(case)
    if cost < _SMALL:
        rough = _SMALL_BYTES_PER_ELEMENT * elements
        return ResourceEstimate(elements, cost, rough, 0 if settings.device == "cpu" else rough)
    sizes = [tensor.size * NUMPY_DTYPES[tensor.dtype].itemsize for tensor in case.tensors]
    # Of 8 bytes at most, and each with a gradient.
    state = 8 * _state_elements(case)
    inputs = sum(sizes) + state
    if isinstance(case, Call) and len(case.calls) == 1:
        outputs, converted = output_bytes(case), converted_bytes(case)
    else:
        outputs, converted = sum(_step_sizes(case)) * _item_size(case), 0
    if is_expanded(form_of(case)):
        inputs, outputs = _RUNS_OF_AN_OBJECT * inputs, _RUNS_OF_AN_OBJECT * outputs
    gradients = sum(size for size, tensor in zip(sizes, case.tensors, strict=True) if tensor.dtype in INEXACT_DTYPES)
    gradients += state
    has_backward = bool(gradients) and not all(op_for(call.api).no_backward for call in case.calls)
    # Paddle works on copies. Before a backward pass the outputs are copied, and both sides hold their gradient.
    kept = 2 * outputs + gradients if has_backward else outputs
    subject = inputs * (2 if has_backward and is_in_place(case.api) else 1) + kept + converted
    reference = converted + outputs + has_backward * gradients if mode_of(settings.mode).compares else 0
    # A stepped view's storage is twice its size, on both sides.
    views = 3 * inputs if variation == "strided" else 0
    on_host = subject + 2 * outputs * has_backward if settings.device == "cpu" else kept
    peak = inputs + views + max(on_host, kept + reference)
    card = 0 if settings.device == "cpu" else _with_room(subject + views)
    return ResourceEstimate(elements, cost, _with_room(peak), card)


def _with_room(peak: int) -> int:
    return peak + min(_ROOM_FACTOR * peak, _MOST_ROOM)


def elements_of(case: Program) -> int:
    inputs = case.elements if type(case) is Call else max(case.elements + _state_elements(case), implied_elements(case))
    return min(max(inputs, *[shape_elements(call) or 0 for call in case.calls]), COUNTLESS)


def cost_of(case: Program) -> int:
    """A measure of its time, in elements: those of a single call, and more for each further one."""
    if type(case) is Call:
        return elements_of(case)
    size = max(elements_of(case), sum(_step_sizes(case)))
    return min(size + CALL_COST * (len(case.calls) - 1), COUNTLESS)


def _state_elements(case: Program) -> int:
    """Of the parameters and buffers that its constructors imply."""
    if type(case) is Call:
        return 0
    try:
        return min(sum(math.prod(state.shape) for state in Survey(case.steps).states), COUNTLESS)
    except TooMuchState:
        return COUNTLESS


def time_limit(cost: int) -> float:
    return min(_BASE_SECONDS + round(_SECONDS_PER_MILLION_ELEMENTS * cost / 1e6), _MOST_SECONDS)


def _step_sizes(case: Program) -> Iterator[int]:
    """The elements that each step computes. The text gives no shape for a result: it counts as its largest input."""
    named: dict[str | None, int] = {}
    for name, value in case.steps:
        calls = find_all(value, Call)
        sizes = [tensor.size for tensor in find_all(value, TensorSpec)]
        sizes += [named[used.name] for used in find_all(value, Name)] + [shape_elements(call) or 0 for call in calls]
        named[name] = max(sizes, default=0)
        yield named[name] * len(calls)


def _item_size(case: Program) -> int:
    """Of the largest input, which is the likeliest to be data."""
    largest = max(case.tensors, key=lambda tensor: tensor.size, default=None)
    return NUMPY_DTYPES[largest.dtype if largest else "float32"].itemsize
