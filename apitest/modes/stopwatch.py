"""Timing a call on a machine that others use too.

A neighbour on the same core slows a call by anything from 10% to 80%, for seconds on end, and no statistic of the call
alone can tell. So a fixed piece of work is timed around every burst of calls, and bursts wait for a quiet moment.
"""

import resource
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import torch

from apitest.backends.repeating import Repeater

Clock = Callable[[], float]

_BURST_SECONDS = 1.5e-3
# A call that takes longer than this needs no other before it to warm the caches.
_LONG_CALL_SECONDS = 0.02
_YARDSTICK_REPEATS = 4
# Full speed is what the best tenth of the recent readings show, so a machine that stays slow becomes the norm.
_READINGS_KEPT, _BEST_SHARE = 2000, 0.1
_FIRST_READINGS = 100
_PAUSE_SECONDS = 0.005
_QUIET = 1.15


class Yardstick:
    """Work that is the same beside every Paddle build: some Python, and a small backward pass in torch."""

    def __init__(self) -> None:
        self._leaf = torch.ones(8, 8, requires_grad=True)
        self._readings: deque[float] = deque(maxlen=_READINGS_KEPT)
        for _ in range(_FIRST_READINGS):
            self.read()
        self.recalibrate()

    def read(self) -> float:
        self._readings.append(min(self._time() for _ in range(_YARDSTICK_REPEATS)))
        return self._readings[-1]

    def recalibrate(self) -> None:
        self.full_speed = sorted(self._readings)[int(len(self._readings) * _BEST_SHARE)]

    def is_quiet(self, reading: float) -> bool:
        return reading <= _QUIET * self.full_speed

    def wait_for_quiet(self, reading: float, deadline: float) -> float:
        """The latest reading, once it is quiet or the time is up."""
        while not self.is_quiet(reading) and time.monotonic() < deadline:
            time.sleep(_PAUSE_SECONDS)
            reading = self.read()
        return reading

    def _time(self) -> float:
        started = time.thread_time()
        torch.autograd.grad((self._leaf * self._leaf).sum(), self._leaf)
        _ = {str(number): (number, [number]) for number in range(100)}
        return time.thread_time() - started


class Burst(NamedTuple):
    """The fastest of a few calls in a row, in seconds."""

    forward: float
    backward: float | None
    # Whether the thread went to sleep in every call, which its own clock does not count.
    has_slept: bool


def time_burst(repeater: Repeater, clock: Clock) -> Burst:
    forwards: list[float] = []
    backwards: list[float] = []
    sleeps, begun = _sleeps(), clock()
    while clock() - begun < (_BURST_SECONDS if len(forwards) > 1 else _LONG_CALL_SECONDS) or not forwards:
        forward, backward_for = repeater.forward()
        repeater.synchronize()
        started = clock()
        result = forward()
        repeater.synchronize()
        forwards.append(clock() - started)
        if backward := backward_for(result):
            repeater.synchronize()
            started = clock()
            backward()
            repeater.synchronize()
            backwards.append(clock() - started)
        del forward, backward_for, result, backward
    return Burst(min(forwards), min(backwards, default=None), _sleeps() - sleeps >= len(forwards))


def _sleeps() -> int:
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
