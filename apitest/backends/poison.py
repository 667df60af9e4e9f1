"""Filling fresh memory with 0xff bytes, so that output which a kernel never wrote reads as NaN or -1."""

import ctypes
from collections.abc import Callable

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_PERTURB = -1, -3, -6
# glibc fills with the complement of the low byte, and takes 0 to mean off.
_FILL_WITH_ONES = 256

# Only glibc has this switch. Paddle's own FLAGS_alloc_fill_value leaves CPU memory alone.
_mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
_device_switch: Callable[[bool], None] | None = None


def poison_fresh_memory(enabled: bool) -> None:
    if _mallopt is not None:
        _mallopt(_M_PERTURB, _FILL_WITH_ONES if enabled else 0)
    if _device_switch is not None:
        _device_switch(enabled)


def also_poison_with(switch: Callable[[bool], None]) -> None:
    """`switch` does the same for a device's memory."""
    global _device_switch
    _device_switch = switch


def keep_freed_memory() -> None:
    """Blocks of up to 32 MiB are then reused, where each would otherwise cost fresh pages from the kernel."""
    if _mallopt is not None:
        _mallopt(_M_MMAP_THRESHOLD, 2**25)
        _mallopt(_M_TRIM_THRESHOLD, 2**28)
