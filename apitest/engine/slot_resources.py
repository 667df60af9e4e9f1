"""Where a slot runs: its share of the host's memory, and its card with the memory of that."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from apitest.devices.card import Card
from apitest.devices.inventory import free_memory_now
from apitest.engine.admission import Grant, HostMemory, MemoryBudget
from apitest.engine.job import Job
from apitest.engine.process import Stopped, WorkerProcess

# Below this it is not worth asking the driver.
_SMALL_SIZE = 256 * 2**20
_LONGEST_WAIT_SECONDS = 600
# The factor leaves room for a temporary that grows with the square of a small case's inputs.
_SMALL_CASE, _AMPLE_FACTOR, _LEAST_AMPLE = 2**22, 2048, 2**30


@dataclass(frozen=True)
class SlotResources:
    host: HostMemory
    device: str = "cpu"
    card: Card | None = None
    # Shared by the card's workers. None if its size is not known.
    card_memory: MemoryBudget | None = None

    def is_large(self, job: Job) -> bool:
        return job.memory > self.host.share

    def is_ample_for(self, job: Job) -> bool:
        """Whether no sensible kernel could use the budget up. A card is shared with other programs."""
        is_small = job.memory <= _SMALL_CASE
        return self.card is None and is_small and self.host.budget >= max(_LEAST_AMPLE, _AMPLE_FACTOR * job.memory)

    def could_hold(self, size: int) -> bool:
        if self.card is not None and (self.card_memory is None or size <= self.card_memory.budget):
            return True
        return size <= self.host.budget

    @contextmanager
    def admitting(self, jobs: Sequence[Job], process: WorkerProcess, wants_all: bool) -> Iterator[Grant]:
        """Waits for the memory of the largest job. The card comes first, so that no two slots wait for each other."""
        with ExitStack() as held:
            if self.card_memory is not None:
                size = max(job.card_memory for job in jobs)
                if held.enter_context(self.card_memory.reserving(None if wants_all else size)) > self.card_memory.share:
                    # Paddle keeps what it has once taken of a card.
                    held.callback(process.retire)
                self._await_other_programs(size, process)
            size = max(job.memory for job in jobs)
            yield self.host.grant(held.enter_context(self.host.reserving(None if wants_all else size)))

    def _await_other_programs(self, size: int, process: WorkerProcess) -> None:
        """If the memory never comes free, the case is tried all the same."""
        if size < _SMALL_SIZE or self._has_free(size):
            return
        assert self.card is not None
        process.retire()
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        if not self._has_free(size):
            print(f"apitest: waiting for {size >> 20:,} MiB on {self.device} {self.card.id}", file=sys.stderr)
        while not self._has_free(size) and time.monotonic() < deadline:
            if process.stopped.wait(1):
                raise Stopped
            process.check_deadline()

    def _has_free(self, size: int) -> bool:
        assert self.card is not None
        free = free_memory_now(self.device, self.card)
        return free is None or free >= size
