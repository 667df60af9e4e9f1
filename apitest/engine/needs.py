"""What a case needs of the machine."""

import math

from apitest.cases.model import Case
from apitest.dtypes import NUMPY_DTYPES
from apitest.inputs.registry import policy_for

_BASE_SECONDS = 30.0
_SECONDS_PER_MILLION_ELEMENTS = 10.0
# NumPy, Paddle and torch each hold the inputs, outputs and gradients, and a comparison makes copies.
_COPIES = 16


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


def memory_needed(case: Case, elements: int) -> int:
    return _COPIES * elements * max((NUMPY_DTYPES[tensor.dtype].itemsize for tensor in case.tensors), default=4)


def time_limit(elements: int) -> float:
    return _BASE_SECONDS + round(_SECONDS_PER_MILLION_ELEMENTS * elements / 1e6)
