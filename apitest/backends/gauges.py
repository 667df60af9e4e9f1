"""How much memory is in use, by each count that is exact."""

import ctypes
import itertools
import sys
from collections.abc import Callable
from typing import NamedTuple

import torch
from paddle.base import core

from apitest.backends.paddle import placement
from apitest.core import reason

_LIBC = ctypes.CDLL(None)


class Gauge(NamedTuple):
    name: reason.Gauge
    read: Callable[[], int]
    # Less growth than this for each call is not one lost block a call.
    least_leak: float


class Peak(NamedTuple):
    current: Callable[[], int]
    highest: Callable[[], int]
    reset: Callable[[], object]


class _Mallinfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def leak_gauges() -> list[Gauge]:
    """The most telling first: Paddle's own blocks also lie on the C heap."""
    gauges = [Gauge("host", host_bytes, 1)]
    if placement.allocated() is not None:
        gauges.insert(0, Gauge("card", _on_card, 1))
    # Only glibc 2.33 and later have it.
    if hasattr(_LIBC, "mallinfo2"):
        gauges.append(Gauge("heap", heap_bytes, 24))
    return [*gauges, Gauge("objects", sys.getallocatedblocks, 0.9)]


def paddle_peaks() -> dict[str, Peak]:
    """By the name of the measure. Paddle 2.6 cannot reset a peak, and so has none."""
    peaks = {}
    if reset := getattr(core, "host_memory_stat_reset_peak_value", None):
        peaks["peak"] = Peak(
            host_bytes, lambda: core.host_memory_stat_peak_value("Allocated", 0), lambda: reset("Allocated", 0)
        )
    if placement.allocated() is not None and placement.reset_peak():
        peaks["device_peak"] = Peak(_on_card, lambda: placement.peak_allocated() or 0, placement.reset_peak)
    return peaks


def torch_peaks(run: Callable[[], None]) -> dict[str, float]:
    """What `run` allocates at its peak. Only torch's profiler sees its CPU allocator."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes: dict[str, list[int]] = {"torch_peak": []}
    for event in sorted(events, key=lambda event: event.start_ns()):
        ishost_bytes = event.device_type().name == "CPU"
        changes.setdefault("torch_peak" if ishost_bytes else "torch_device_peak", []).append(event.nbytes())
    return {name: max(itertools.accumulate(sizes, initial=0)) for name, sizes in changes.items()}


def heap_bytes() -> int:
    _LIBC.mallinfo2.restype = _Mallinfo
    counts = _LIBC.mallinfo2().counts
    # hblkhd and uordblks.
    return int(counts[4] + counts[7])


def _on_card() -> int:
    return placement.allocated() or 0


def host_bytes() -> int:
    return int(core.host_memory_stat_current_value("Allocated", 0))
