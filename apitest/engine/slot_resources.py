"""Where a lane runs: its share of the host's memory, and its card with the memory of that."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from apitest.devices.card import Card
from apitest.devices.inventory import free_memory_now
from apitest.engine.admission import Grant, HostMemory, Ledger
from apitest.engine.job import Job
from apitest.engine.process import Stopped, WorkerProcess

# Below this it is not worth asking the driver.
_SMALL_NEED = 256 * 2**20
_LONGEST_WAIT_SECONDS = 600


@dataclass(frozen=True)
class Seat:
    host: HostMemory
    device: str = "cpu"
    card: Card | None = None
    # Shared by the card's workers. None if its size is not known.
    card_memory: Ledger | None = None

    def is_large(self, job: Job) -> bool:
        return job.memory > self.host.share

    def could_hold(self, size: int) -> bool:
        if self.card is not None and (self.card_memory is None or size <= self.card_memory.budget):
            return True
        return size <= self.host.budget

    @contextmanager
    def admitting(self, jobs: Sequence[Job], process: WorkerProcess, wants_all: bool) -> Iterator[Grant]:
        """Waits for the memory of the largest job. The card comes first, so that no two lanes wait for each other."""
        with ExitStack() as held:
            if self.card_memory is not None:
                need = max(job.card_memory for job in jobs)
                if held.enter_context(self.card_memory.holding(None if wants_all else need)) > self.card_memory.share:
                    # Paddle keeps what it has once taken of a card.
                    held.callback(process.retire)
                self._await_other_programs(need, process)
            need = max(job.memory for job in jobs)
            yield self.host.grant(held.enter_context(self.host.holding(None if wants_all else need)))

    def _await_other_programs(self, need: int, process: WorkerProcess) -> None:
        """If the memory never comes free, the case is tried all the same."""
        if need < _SMALL_NEED or self._has_free(need):
            return
        assert self.card is not None
        process.retire()
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        if not self._has_free(need):
            print(f"apitest: waiting for {need >> 20:,} MiB on {self.device} {self.card.id}", file=sys.stderr)
        while not self._has_free(need) and time.monotonic() < deadline:
            if process.stopped.wait(1):
                raise Stopped

    def _has_free(self, need: int) -> bool:
        assert self.card is not None
        free = free_memory_now(self.device, self.card)
        return free is None or free >= need
