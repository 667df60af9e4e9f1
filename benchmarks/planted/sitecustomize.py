"""Makes a slower or a leaking build out of the installed Paddle, in the fork server of a run. See `slowdown.py`."""

import os
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

SLOWDOWN = 1.3
_kept: list[Any] = []


def slowed(real: Callable[..., Any]) -> Callable[..., Any]:
    clock = time.thread_time
    # Reading the clock is part of the slowdown, and not on top of it.
    tick = min(timeit.repeat(clock, number=100, repeat=20)) / 100

    def call(*args: Any) -> Any:
        started = clock()
        result = real(*args)
        until = started + SLOWDOWN * (clock() - started - tick) - 2 * tick
        while clock() < until:
            pass
        return result

    return call


def leaking(real: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        _kept.append(sys.modules["paddle"].empty([16]))
        return real(*args)

    return call


if "multiprocessing.forkserver" in " ".join(sys.orig_argv):
    import paddle

    for variable, plant in (("PLANT_SLOWDOWN", slowed), ("PLANT_LEAK", leaking)):
        for name in os.environ.get(variable, "").split():
            setattr(paddle, name, plant(getattr(paddle, name)))
