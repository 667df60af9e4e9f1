"""What the machine has."""

import math
import os
import resource
from contextlib import suppress

import psutil

from apitest.engine import cgroups


def default_workers() -> int:
    """One for each core that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, math.ceil(cgroups.cpu_quota() or cores))


def available_memory() -> int:
    available, in_group = int(psutil.virtual_memory().available), cgroups.memory_left()
    return available if in_group is None else min(available, in_group)


def data_size() -> int:
    """The bytes that count against `limit_data`; 0 where the system does not say."""
    return int(getattr(psutil.Process().memory_info(), "data", 0))


def limit_data(size: int) -> None:
    """In a worker: an allocation past this size fails, before the machine runs out."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (size if hard == resource.RLIM_INFINITY else min(size, hard), hard))
