"""Telling a worker that is stuck from one that is slow. pebble can only time a whole batch."""

import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

from apitest.engine.deaths import FATAL_SIGNALS
from apitest.engine.journal import Position

_MOST_SLOWDOWN = 4
# Paddle's handler needs a tenth of a second to print a stack.
_HANDLER_SECONDS = 3.0


class Watchdog:
    """It asks the system about the worker only while that stays in one stage."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._steps = -1
        self._since = time.monotonic()
        self._busy_before: float | None = None
        self._handling: tuple[int, float] | None = None
        self._is_asleep = False
        self._used = 0.0

    @property
    def waited(self) -> float:
        """Since the worker was first seen in its present stage."""
        return time.monotonic() - self._since

    def observe(self, position: Position) -> None:
        if position.steps != self._steps:
            self._steps, self._since = position.steps, time.monotonic()
            self._busy_before, self._handling, self._used = None, None, 0.0
            return
        with suppress(psutil.Error):
            process = psutil.Process(self._pid)
            busy, self._is_asleep = sum(process.cpu_times()[:2]), process.status() == psutil.STATUS_SLEEPING
            if self._busy_before is None:
                self._busy_before = busy - self.waited
            busy -= self._busy_before
            # Time spent waiting for a core hardly counts, so that a loaded machine does not turn slow into hung.
            self._used = self.waited if self._is_asleep else min(self.waited, max(busy, self.waited / _MOST_SLOWDOWN))
            number = _fatal_signal_in_hand(self._pid)
            if number is None or self._handling is None:
                self._handling = None if number is None else (number, busy)
            elif self._is_asleep or busy - self._handling[1] > _HANDLER_SECONDS:
                raise StuckInHandler(number)

    def is_past(self, time_limit: float) -> bool:
        return self._used > time_limit + (_HANDLER_SECONDS if self._handling else 0)


class StuckInHandler(Exception):
    """Paddle's handler for a fatal signal allocates, so on a damaged heap it may never return."""

    def __init__(self, number: int) -> None:
        self.number = number


def _fatal_signal_in_hand(pid: int) -> int | None:
    """Linux shows the signal whose handler runs by blocking it meanwhile."""
    with suppress(OSError):
        if blocked := re.search(r"^SigBlk:\s*(\w+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE):
            numbers = [number for number in (signal.SIGWINCH, *FATAL_SIGNALS) if int(blocked[1], 16) >> number - 1 & 1]
            # Starting a thread or a process blocks every signal for a moment.
            if numbers and signal.SIGWINCH not in numbers:
                return int(numbers[0])
    return None
