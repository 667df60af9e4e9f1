"""Spreading batches over several worker slots."""

import os
import queue
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from apitest.core.result import Result
from apitest.core.settings import Capacity, Settings
from apitest.engine.job import NO_CUTOFF, Cutoff, Job
from apitest.engine.launching import start_early
from apitest.engine.sanitizer import require_sanitizer
from apitest.engine.slot_table import SlotTable
from apitest.engine.worker_slot import WorkerSlot
from apitest.results.provenance import Provenance
from apitest.system.folder_lock import locked

T = TypeVar("T")
Batch = list[Job]

# A worker idles while its slot waits for the interpreter lock, a dozen times a batch, and the planner holds that.
_SWITCH_SECONDS = 0.0002

_SCRATCH_PREFIX = "apitest-workers-"


@dataclass
class _PendingBatch:
    """A batch on its way. It is run in one piece, unless slots are idle."""

    batch: Batch
    finished: "queue.SimpleQueue[_PendingBatch]"
    # In `time.monotonic`.
    cutoff: Cutoff
    open_pieces: int = 0
    results: list[Result] = field(default_factory=list)
    error: BaseException | None = None


class Pool:
    def __init__(self, table: SlotTable, threads: ThreadPoolExecutor) -> None:
        self.workers = table.workers
        # The most that one job may need, on the host and on any card.
        self.memory_budget = table.host.budget
        self.card_memory_budget = min((budget.budget for budget in table.card_memory.values()), default=None)
        self._table = table
        self._threads = threads
        self._lock = threading.RLock()
        self._open_pieces = 0

    def losses(self) -> list[str]:
        return list(self._table.losses.values())

    def submit(self, work: Callable[[WorkerSlot], T]) -> "Future[T]":
        return self._threads.submit(self._table.on_a_slot, work)

    def describe_build(self) -> Provenance:
        provenance = self.submit(lambda slot: slot.process.describe_build()).result()
        if self._table.placement is not None:
            provenance.hardware = self._table.placement.hardware
        return provenance

    def run(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, list[Result]]]:
        """Each batch with its results, as they finish. Batches are taken only a little ahead of the work.

        Several threads may call it at once.
        """
        finished: queue.SimpleQueue[_PendingBatch] = queue.SimpleQueue()
        remaining, running = iter(batches), 0
        while True:
            while running < 2 * self.workers and (batch := next(remaining, None)) is not None:
                cutoff = next((job.cutoff for job in batch), None) or NO_CUTOFF
                self._submit_piece(_PendingBatch(batch, finished, cutoff.later_by(time.monotonic())), list(batch))
                running += 1
            if not running:
                return
            pending = finished.get()
            running -= 1
            if pending.error is not None:
                raise pending.error
            yield pending.batch, pending.results

    def _submit_piece(self, pending: _PendingBatch, jobs: Batch) -> None:
        with self._lock:
            self._threads.submit(self._run_piece, pending, jobs)
            pending.open_pieces += 1
            self._open_pieces += 1

    def _run_piece(self, pending: _PendingBatch, jobs: Batch) -> None:
        def hand_over(last: Sequence[Job]) -> bool:
            with self._lock:
                if self._open_pieces >= self._table.usable_slots:
                    return False
                del jobs[-len(last) :]
                self._submit_piece(pending, list(last))
                return True

        results = []
        try:
            results = self._table.on_a_slot(lambda slot: slot.run(jobs, hand_over, pending.cutoff))
        except BaseException as error:
            pending.error = error
        with self._lock:
            pending.results += results
            pending.open_pieces -= 1
            self._open_pieces -= 1
            if pending.error is not None or not pending.open_pieces:
                pending.finished.put(pending)


@contextmanager
def open_pool(settings: Settings, capacity: Capacity, expected_jobs: int, confirms: bool = True) -> Iterator[Pool]:
    """However the block ends, no worker outlives it."""
    start_early(settings)
    with _scratch_folder() as scratch:
        table = SlotTable(settings, capacity, expected_jobs, scratch, confirms)
        if settings.sanitizer:
            require_sanitizer()
        threads = ThreadPoolExecutor(table.workers, thread_name_prefix="slot")
        usual_interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            yield Pool(table, threads)
        finally:
            table.stop()
            threads.shutdown()
            table.close()
            sys.setswitchinterval(usual_interval)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """It is locked while in use, so that a later run can tell, and remove, one whose coordinator was killed."""
    for other in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError), locked(other, follow_link=False):
            if other.stat().st_uid == os.getuid():
                shutil.rmtree(other)
    with ExitStack() as cleanup:
        unlocked = Path(tempfile.mkdtemp(prefix="apitest-"))
        cleanup.enter_context(locked(unlocked, follow_link=False))
        folder = unlocked.rename(unlocked.with_name(unlocked.name.replace("apitest-", _SCRATCH_PREFIX, 1)))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
