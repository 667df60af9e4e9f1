"""A whole run: cases in, results in the run folder."""

import importlib.util
from contextlib import AbstractContextManager
from typing import Protocol

from apitest.engine.planner import Entries, Planner, Selection, Workers
from apitest.engine.pool import open_pool
from apitest.errors import IncompleteError, UsageError
from apitest.results.provenance import Provenance, part_name
from apitest.results.result import Result
from apitest.results.store import Store
from apitest.settings import Capacity, Settings


class Progress(Protocol):
    def start(self, provenance: Provenance, total: int) -> None: ...

    def advance(self, results: list[Result], ran: int, passed_over: int) -> None:
        """`ran` more jobs are done. `passed_over` counts all those so far that needed no worker."""


def run_cases(
    entries: Entries,
    expected_jobs: int,
    store: Store,
    settings: Settings,
    selection: Selection,
    capacity: Capacity,
    progress: Progress,
    ray_address: str | None = None,
) -> None:
    """`entries` are cases, each with the variations to run. Those that the store already holds are skipped."""
    with _open_workers(settings, capacity, expected_jobs, ray_address) as pool:
        provenance = _continuing(store, pool.describe_build(), settings.mode)
        part = part_name(settings.mode, selection.shard)
        # A retest or a single case neither finishes an interrupted run nor leaves a finished one short.
        is_whole_part = selection.has_sources or not provenance.parts
        if is_whole_part:
            # An unsharded run takes the place of its mode's shards.
            others = {name: done for name, done in provenance.parts.items() if not name.startswith(f"{part} ")}
            provenance.parts = others | {part: not selection.has_sources}
            store.set_provenance(provenance)
        progress.start(provenance, expected_jobs)
        planner = Planner(store, provenance, settings, selection, pool, expected_jobs)
        batches = planner.batches(entries, lambda: progress.advance([], 0, planner.passed_over))
        for batch, results in pool.run(batches):
            planner.record(batch, results)
            progress.advance(results, len(batch), planner.passed_over)
        planner.record([], [])
        progress.advance([], 0, planner.passed_over)
        left_out = selection.budget.left_out if selection.budget else 0
        if left_out and not store.counts():
            raise IncompleteError("no case is small enough to finish within the budget")
        provenance.losses += pool.losses()
        if is_whole_part:
            provenance.parts[part] = True
            counts = provenance.left_out | {part: left_out}
            provenance.left_out = {name: count for name, count in counts.items() if count and name in provenance.parts}
        store.set_provenance(provenance)


def _open_workers(
    settings: Settings, capacity: Capacity, expected_jobs: int, ray_address: str | None
) -> AbstractContextManager[Workers]:
    if ray_address is None:
        return open_pool(settings, capacity, expected_jobs)
    if importlib.util.find_spec("ray") is None:
        raise IncompleteError("--ray needs Ray: pip install 'apitest[ray]'")
    from apitest.engine.cluster import open_cluster

    return open_cluster(ray_address, settings, capacity, expected_jobs)


def _continuing(store: Store, current: Provenance, mode: str) -> Provenance:
    if store.is_new:
        return current
    stored = store.provenance
    conflicts = current.conflicts_with(stored)
    if mode not in stored.modes:
        conflicts.append(f"mode is {', '.join(stored.modes)}, not {mode}")
    if conflicts:
        raise UsageError(f"{store.folder} holds another run: its {'; its '.join(conflicts)}. Choose another --out.")
    return stored
