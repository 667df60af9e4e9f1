"""Sharing memory among the cases in flight: one may take all of it, while the others wait."""

import re
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from apitest.engine.resources import available_memory

_MIB = 2**20
_DEFAULT_SHARE, _LARGEST_SHARE = 0.8, 0.95
# What the frameworks take once they are loaded, and what a forked worker copies of that.
_FORK_SERVER, _FORKED_WORKER, _SPAWNED_WORKER = 400 * _MIB, 100 * _MIB, 1024 * _MIB
_LEAST_BUDGET = 64 * _MIB
_LEAST_SLACK = 128 * _MIB
# An estimate is given a quarter more.
_HEADROOM = 1.25

# As Paddle, torch, NumPy, the C++ runtime and the maths libraries say it.
_REFUSAL = re.compile(
    r"bad_alloc|\(ResourceExhausted\)|MemoryError|[Cc]an(no|')t allocate memory|[Mm]emory allocation (still )?failed"
    r"|[Oo]ut of memory"
)
_REQUEST = re.compile(r"alloc\w* (?:memory of )?(\d+(?:\.\d*)?) ?(?:bytes|size|([KMGTPE])i?B)")


def tells_of_refused_memory(text: str) -> bool:
    return _REFUSAL.search(text) is not None


def refused_size(text: str) -> int:
    """The bytes that a failed allocation asked for; 0 if the message does not say."""
    match = _REQUEST.search(text)
    return int(float(match[1]) * 1024 ** " KMGTPE".index(match[2] or " ")) if match else 0


class MemoryBudget:
    """First come, first served, so that a stream of small requests cannot starve a large one."""

    def __init__(self, budget: int, users: int) -> None:
        self.budget = budget
        # What anyone gets, however little it asks for. Half the budget is left over for a case that needs more.
        self.share = budget if users == 1 else budget // (2 * users)
        self._free = budget
        self._queue: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def reserving(self, size: int | None) -> Iterator[int]:
        """Waits for the memory, and yields how much was granted. None asks for all of it."""
        amount = self.budget if size is None else min(self.budget, max(self.share, int(size * _HEADROOM)))
        ticket = object()
        with self._changed:
            self._queue.append(ticket)
            self._changed.wait_for(lambda: self._queue[0] is ticket and amount <= self._free)
            self._queue.popleft()
            self._free -= amount
            self._changed.notify_all()
        try:
            yield amount
        finally:
            with self._changed:
                self._free += amount
                self._changed.notify_all()


class Grant(NamedTuple):
    # How far a worker may grow while it runs a batch, and how much of that it may keep afterwards.
    most: int
    slack: int


class HostMemory(MemoryBudget):
    def __init__(self, asked: int | None, workers: int, forks: bool) -> None:
        free = available_memory() - (_FORK_SERVER + workers * _FORKED_WORKER if forks else workers * _SPAWNED_WORKER)
        most = max(_LEAST_BUDGET, int(free * (_LARGEST_SHARE if asked else _DEFAULT_SHARE)))
        super().__init__(min(asked or most, most), workers)
        # For the allocator's spare blocks, thread stacks and caches, which no estimate covers.
        self._slack = max(_LEAST_SLACK, min(free - self.budget, self.budget) // (2 * workers))

    def grant(self, amount: int) -> Grant:
        if amount > _SPAWNED_WORKER:
            # Another program may have taken memory since the run began.
            amount = min(amount, max(_LEAST_BUDGET, int(available_memory() * _LARGEST_SHARE) - self._slack))
        return Grant(amount + self._slack, self._slack)


def workers_that_fit(forks: bool) -> int:
    """So many that the processes themselves take half of the free memory at most."""
    return max(1, available_memory() // (2 * (_FORKED_WORKER + _LEAST_SLACK if forks else _SPAWNED_WORKER)))
