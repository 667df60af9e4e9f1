"""What the machine has, and what a case needs of it."""

import math
import os
import resource
from contextlib import suppress
from pathlib import Path

import psutil

from apitest.cases.model import Case
from apitest.dtypes import NUMPY_DTYPES
from apitest.inputs.registry import policy_for

_BASE_SECONDS = 30.0
_SECONDS_PER_MILLION_ELEMENTS = 10.0
# NumPy, Paddle and torch each hold the inputs, outputs and gradients, and a comparison makes copies.
_COPIES = 16


def default_workers() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory() -> int:
    available = int(psutil.virtual_memory().available)
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            available = min(available, int(Path(limit).read_text()))
    return available


def limit_resources(memory_budget: int) -> None:
    """In a worker: no core files, and an allocation past the budget fails before the machine runs out."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(AttributeError, ValueError):
        limit = psutil.Process().memory_info().data + memory_budget
        resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.getrlimit(resource.RLIMIT_DATA)[1]))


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
