"""For the modes that repeat a call."""

import ctypes
import gc
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

from apitest.workflows.repro.helpers import uses


def check_repeats(run: Callable[[], list[Any]]) -> None:
    """What fresh memory holds must make no difference."""
    first = run()
    for number, fill in enumerate((0xFF, 0xFF, 0x00, 0x41) * 4, 2):
        if sys.platform == "linux":
            ctypes.CDLL(None).mallopt(-6, fill ^ 0x1FF)
        if uses("card") and paddle.is_compiled_with_cuda():
            paddle.set_flags({"FLAGS_alloc_fill_value": fill})
        for actual, expected in zip(run(), first, strict=True):
            np.testing.assert_array_equal(actual, expected, err_msg=f"run {number} against run 1")
            assert actual is None or np.asarray(actual).tobytes() == np.asarray(expected).tobytes(), "bits differ"


def growth(run: Callable[[], object], read: Callable[[], int], calls: int) -> float:
    """For each call of a second round: by then caches are full."""
    readings = []
    for _ in range(2):
        for _ in range(calls):
            run()
        gc.collect()
        readings.append(read())
    return (readings[1] - readings[0]) / calls


def card_bytes() -> int:
    return int(paddle.base.core.device_memory_stat_current_value("Allocated", 0))
