"""What the machine has, within the limits of this process's control groups (v1 and v2) and of those above them."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_SELF = Path("/proc/self")
# A limit, and the usage that counts against it.
_MEMORY_FILES = (
    ("memory.max", "memory.current"),
    ("memory.high", "memory.current"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes"),
)


def default_workers() -> int:
    """One for each core that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, math.ceil(cpu_quota() or cores))


def available_memory() -> int:
    available, in_group = int(psutil.virtual_memory().available), memory_left()
    return available if in_group is None else min(available, in_group)


def data_size() -> int:
    """The bytes that count against `limit_data`; 0 where the system does not say."""
    return int(getattr(psutil.Process().memory_info(), "data", 0))


def limit_data(size: int) -> None:
    """In a worker: an allocation past this size fails, before the machine runs out."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (size if hard == resource.RLIM_INFINITY else min(size, hard), hard))


def memory_left(process: Path = _SELF) -> int | None:
    """In the control groups. Cached files count as free, since the kernel drops them before it kills."""
    left = []
    for folder in _folders("memory", process):
        for limit, usage in _MEMORY_FILES:
            with suppress(OSError, ValueError):
                most, used = int((folder / limit).read_text()), int((folder / usage).read_text())
                left.append(max(0, most - max(0, used - _cached(folder))))
    return min(left, default=None)


def cpu_quota(process: Path = _SELF) -> float | None:
    """Of the control groups, in cores."""
    quotas = []
    for folder in _folders("cpu", process):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                if quota > 0:
                    quotas.append(quota / period)
    return min(quotas, default=None)


def _cached(folder: Path) -> int:
    with suppress(OSError, ValueError):
        counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
        return sum(int(counts.get(f"total_{name}", counts.get(name, 0))) for name in ("active_file", "inactive_file"))
    return 0


def _folders(controller: str, process: Path) -> Iterator[Path]:
    try:
        groups = [line.split(":", 2) for line in (process / "cgroup").read_text().splitlines()]
        mounts = [line.split() for line in (process / "mountinfo").read_text(errors="replace").splitlines()]
    except OSError:
        return
    for _, controllers, group in groups:
        for mount in mounts:
            kind, options = mount[-3], mount[-1].split(",")
            is_v1 = kind == "cgroup" and controller in options and controller in controllers.split(",")
            if is_v1 or (kind == "cgroup2" and not controllers):
                # A container may see only its own group, mounted as if it were the top.
                root, path = mount[3], PurePosixPath(group)
                below = path.relative_to(root) if path.is_relative_to(root) else PurePosixPath()
                yield from (Path(mount[4], part) for part in (below, *below.parents))
