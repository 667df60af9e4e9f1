"""Counting kernel launches with Paddle's profiler. It needs only Paddle, since it also runs in a user's script."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from paddle.base import core

from apitest.core.launches import BACKWARD

# Paddle 2 has the second form.
_KERNEL_EVENT = re.compile(r"(\w+) (?:kernel launch|compute)")
_UNCOUNTED = "apitest: uncounted"
_HOST_EVENTS = 1


class LaunchCounter:
    """Counts from when it is made. A process can have only one profiler."""

    def __init__(self) -> None:
        options = core.ProfilerOptions()
        options.trace_switch = _HOST_EVENTS
        self._profiler = core._Profiler.create(options, [])
        self._profiler.prepare()
        self._profiler.start()

    def stop(self) -> Counter[str]:
        """The launches of each kernel. Those of a backward pass are kept apart, under names that end in `BACKWARD`."""
        # The events are freed with the result, so it must outlive the walk.
        result, self._profiler = self._profiler.stop(), None
        counts: Counter[str] = Counter()
        waiting: list[tuple[Any, str]] = [(root, "") for root in result.get_data().values()]
        while waiting:
            node, suffix = waiting.pop()
            if (name := node.name) == _UNCOUNTED:
                continue
            if kernel := _KERNEL_EVENT.fullmatch(name):
                counts[kernel[1] + suffix] += 1
            waiting += [(child, BACKWARD if name == "backward" else suffix) for child in node.children_node]
        return counts


@contextmanager
def uncounted() -> Iterator[None]:
    event = core._RecordEvent(_UNCOUNTED, core.TracerEventType.UserDefined)
    try:
        yield
    finally:
        event.end()
