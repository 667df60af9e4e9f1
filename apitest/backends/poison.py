"""Filling fresh memory with 0xff bytes, so that output which a kernel never wrote reads as NaN or -1."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_PERTURB = -1, -3, -6
USUAL_FILL = 0xFF
# An ordinary number in every dtype.
OTHER_FILL = 0x41
_LEAST_WORTH_A_SWITCH = 2**15

# Only glibc has this switch. Paddle's own FLAGS_alloc_fill_value leaves CPU memory alone.
_mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
_device_switch: Callable[[int], None] | None = None
_fill = USUAL_FILL
_is_on = False


def poison_fresh_memory(enabled: bool) -> None:
    global _is_on
    _is_on = enabled
    if _mallopt is not None:
        # glibc fills with the complement of the low byte, and takes 0 to mean off.
        _mallopt(_M_PERTURB, _fill ^ 0x1FF if enabled else 0)
    if _device_switch is not None:
        _device_switch(_fill if enabled else -1)


def unpoisoned(elements: int, make: Callable[..., T], *arguments: Any) -> T:
    """For a copy or a draw, which writes all that it allocates: filling that first would be a wasted pass."""
    if elements < _LEAST_WORTH_A_SWITCH:
        return make(*arguments)
    was_on = _is_on
    poison_fresh_memory(False)
    try:
        return make(*arguments)
    finally:
        poison_fresh_memory(was_on)


@contextmanager
def filling_with(byte: int) -> Iterator[None]:
    global _fill
    before, _fill = _fill, byte
    try:
        yield
    finally:
        _fill = before


def is_refilled() -> bool:
    return _fill != USUAL_FILL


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
        _mallopt(_M_TRIM_THRESHOLD, 2**30)
