"""Filling fresh memory with 0xff bytes, so that output which a kernel never wrote reads as NaN or -1."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_PERTURB = -1, -3, -6
USUAL_FILL = 0xFF

# Only glibc has this switch. Paddle's own FLAGS_alloc_fill_value leaves CPU memory alone.
_mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
_device_switch: Callable[[int], None] | None = None
_fill = USUAL_FILL


def poison_fresh_memory(enabled: bool) -> None:
    if _mallopt is not None:
        # glibc fills with the complement of the low byte, and takes 0 to mean off.
        _mallopt(_M_PERTURB, _fill ^ 0x1FF if enabled else 0)
    if _device_switch is not None:
        _device_switch(_fill if enabled else -1)


@contextmanager
def filling_with(byte: int) -> Iterator[None]:
    global _fill
    _fill = byte
    try:
        yield
    finally:
        _fill = USUAL_FILL


def also_poison_with(switch: Callable[[int], None]) -> None:
    """`switch` does the same for a device's memory, given the byte, or -1 to stop."""
    global _device_switch
    _device_switch = switch


def keep_freed_memory() -> None:
    """Blocks of up to 32 MiB are then reused, where each would otherwise cost fresh pages from the kernel.

    glibc would also move these limits as a process runs, which would make a call's time depend on earlier cases.
    """
    if _mallopt is not None:
        _mallopt(_M_MMAP_THRESHOLD, 2**25)
        _mallopt(_M_TRIM_THRESHOLD, 2**28)
