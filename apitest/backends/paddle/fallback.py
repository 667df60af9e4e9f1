"""Noticing that work meant for the device was done on the CPU, in the cases where Paddle raises nothing."""

import os
import re
import sys
from contextlib import suppress
from typing import Any

# An XPU build falls back for operators outside its card's list whatever FLAGS_enable_api_kernel_fallback says.
_LOGGED = re.compile(rb"missing (\w+) kernel: (\w+), expected_kernel_key:[^\n]*fallbacking to CPU")
_LOG_VARIABLE, _LOG_SWITCH = "GLOG_vmodule", "kernel_factory=3"
_STANDARD_ERROR = "/proc/self/fd/2"


def log_fallbacks() -> None:
    """Works only before Paddle is imported."""
    if "paddle" not in sys.modules:
        os.environ[_LOG_VARIABLE] = ",".join(filter(None, [_LOG_SWITCH, os.environ.get(_LOG_VARIABLE)]))


def log_position() -> int:
    """A worker's standard error is a file, which holds Paddle's log."""
    return os.fstat(2).st_size


def seen(log_start: int, outputs: list[Any]) -> str | None:
    """What has fallen back since the log was at that position."""
    if log_position() > log_start:
        with suppress(OSError), open(_STANDARD_ERROR, "rb") as log:
            log.seek(log_start)
            if logged := _LOGGED.search(log.read()):
                return f"there is no {logged[1].decode()} kernel for {logged[2].decode()}, and it ran on the CPU"
    # Some outputs, such as counts and seeds, belong on the host. All of them do not.
    places = [tensor.place for tensor in outputs if tensor._is_initialized()]
    if places and all(place.is_cpu_place() for place in places):
        return "its output is on the CPU, so the device was not tested"
    return None
