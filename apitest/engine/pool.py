"""Spreading batches over several lanes."""

import queue
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from apitest.core.result import Result
from apitest.core.settings import Capacity, Settings
from apitest.engine.job import Job
from apitest.engine.launching import start_early
from apitest.engine.sanitizer import require_sanitizer
from apitest.engine.scratch import scratch_folder
from apitest.engine.slot_table import Roster
from apitest.results.provenance import Provenance

Batch = list[Job]

# A worker idles while its lane waits for the interpreter lock, a dozen times a batch, and the planner holds that.
_SWITCH_SECONDS = 0.0002


@dataclass
class _Order:
    """A batch on its way. It is run in one piece, unless lanes are idle."""

    batch: Batch
    finished: "queue.SimpleQueue[_Order]"
    open_pieces: int = 0
    results: list[Result] = field(default_factory=list)
    error: BaseException | None = None


class Pool:
    def __init__(self, roster: Roster, threads: ThreadPoolExecutor) -> None:
        self.workers = roster.workers
        # The most that one job may need, on the host and on any card.
        self.memory_budget = roster.host.budget
        self.card_memory_budget = min((ledger.budget for ledger in roster.card_memory.values()), default=None)
        self._roster = roster
        self._threads = threads
        self._lock = threading.RLock()
        self._open_pieces = 0

    def losses(self) -> list[str]:
        return list(self._roster.losses.values())

    def describe_build(self) -> Provenance:
        task = self._threads.submit(lambda: self._roster.on_a_lane(lambda lane: lane.process.describe_build()))
        provenance = task.result()
        if self._roster.placement is not None:
            provenance.hardware = self._roster.placement.hardware
        return provenance

    def run(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, list[Result]]]:
        """Each batch with its results, as they finish. Batches are taken only a little ahead of the work.

        Several threads may call it at once.
        """
        finished: queue.SimpleQueue[_Order] = queue.SimpleQueue()
        remaining, running = iter(batches), 0
        while True:
            while running < 2 * self.workers and (batch := next(remaining, None)) is not None:
                self._submit(_Order(batch, finished), list(batch))
                running += 1
            if not running:
                return
            order = finished.get()
            running -= 1
            if order.error is not None:
                raise order.error
            yield order.batch, order.results

    def _submit(self, order: _Order, jobs: Batch) -> None:
        with self._lock:
            self._threads.submit(self._run_piece, order, jobs)
            order.open_pieces += 1
            self._open_pieces += 1

    def _run_piece(self, order: _Order, jobs: Batch) -> None:
        def hand_over(last: Sequence[Job]) -> bool:
            with self._lock:
                if self._open_pieces >= self._roster.strength:
                    return False
                del jobs[-len(last) :]
                self._submit(order, list(last))
                return True

        results = []
        try:
            results = self._roster.on_a_lane(lambda lane: lane.run(jobs, hand_over))
        except BaseException as error:
            order.error = error
        with self._lock:
            order.results += results
            order.open_pieces -= 1
            self._open_pieces -= 1
            if order.error is not None or not order.open_pieces:
                order.finished.put(order)


@contextmanager
def open_pool(settings: Settings, capacity: Capacity, expected_jobs: int, confirms: bool = True) -> Iterator[Pool]:
    """However the block ends, no worker outlives it."""
    start_early(settings)
    with scratch_folder() as scratch:
        roster = Roster(settings, capacity, expected_jobs, scratch, confirms)
        if settings.sanitizer:
            require_sanitizer()
        threads = ThreadPoolExecutor(roster.workers, thread_name_prefix="lane")
        usual_interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            yield Pool(roster, threads)
        finally:
            roster.stop()
            threads.shutdown()
            roster.retire()
            sys.setswitchinterval(usual_interval)
