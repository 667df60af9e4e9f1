"""Spreading batches over several lanes."""

import queue
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from apitest.engine.environment import worker_context
from apitest.engine.job import Job
from apitest.engine.lane import Lane
from apitest.engine.process import WorkerProcess
from apitest.engine.resources import available_memory, default_workers
from apitest.results.provenance import Provenance
from apitest.results.result import Result
from apitest.settings import Capacity, Settings

Batch = list[Job]

_MEMORY_SHARE = 0.8


class Pool:
    def __init__(self, lanes: list[Lane], threads: ThreadPoolExecutor, memory_budget: int) -> None:
        self.workers = len(lanes)
        # The most that one job may need, on the host and on a card.
        self.memory_budget = memory_budget
        self.card_memory_budget: int | None = None
        self._lanes = lanes
        self._threads = threads
        # Last in, first out, so that a short run starts no more workers than it needs.
        self._idle: queue.LifoQueue[Lane] = queue.LifoQueue()
        for lane in reversed(lanes):
            self._idle.put(lane)

    def describe_build(self) -> Provenance:
        return self._threads.submit(self._lanes[0].process.describe_build).result()

    def run(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, list[Result]]]:
        """Each batch with its results, as they finish. Batches are taken only a little ahead of the work."""
        running: dict[Future[list[Result]], Batch] = {}
        remaining = iter(batches)
        while True:
            while len(running) < 2 * len(self._lanes) and (batch := next(remaining, None)) is not None:
                running[self._threads.submit(self._run_batch, batch)] = batch
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()

    def _run_batch(self, batch: Batch) -> list[Result]:
        lane = self._idle.get()
        try:
            return lane.run(batch)
        finally:
            self._idle.put(lane)


@contextmanager
def open_pool(settings: Settings, capacity: Capacity, expected_jobs: int, confirms: bool = True) -> Iterator[Pool]:
    """However the block ends, no worker outlives it."""
    workers = max(1, min(capacity.workers or default_workers(), expected_jobs))
    memory_budget = (capacity.memory or int(available_memory() * _MEMORY_SHARE)) // workers
    context = worker_context(settings)
    stop = threading.Event()
    threads = ThreadPoolExecutor(workers, thread_name_prefix="lane")
    with tempfile.TemporaryDirectory(prefix="apitest-") as scratch:
        folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in range(workers)]
        lanes = [
            Lane(WorkerProcess(context, folder, settings, memory_budget, stop), settings, confirms)
            for folder in folders
        ]
        try:
            yield Pool(lanes, threads, memory_budget)
        finally:
            stop.set()
            threads.shutdown(cancel_futures=True)
            for lane in lanes:
                lane.process.retire()
