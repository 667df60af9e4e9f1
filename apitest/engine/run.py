"""A whole run: cases in, results in the run folder."""

from collections.abc import Iterable
from typing import Protocol

from apitest.cases.model import Case
from apitest.cases.sources import BadLine
from apitest.engine.planner import Planner, Selection
from apitest.engine.pool import open_pool
from apitest.errors import UsageError
from apitest.results.provenance import Provenance, part_name
from apitest.results.result import Result
from apitest.results.store import Store
from apitest.settings import Capacity, Settings


class Progress(Protocol):
    def start(self, provenance: Provenance, total: int) -> None: ...

    def advance(self, results: list[Result], ran: int, passed_over: int) -> None:
        """`ran` more jobs are done. `passed_over` counts all those so far that needed no worker."""


def run_cases(
    entries: Iterable[tuple[Case | BadLine, Iterable[str]]],
    expected_jobs: int,
    store: Store,
    settings: Settings,
    selection: Selection,
    capacity: Capacity,
    progress: Progress,
) -> None:
    """`entries` are cases, each with the variations to run. Those that the store already holds are skipped."""
    with open_pool(settings, capacity, expected_jobs) as pool:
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
        planner = Planner(store, settings, selection, pool.memory_budget, pool.card_memory_budget)
        for batch, results in pool.run(planner.batches(entries, expected_jobs, pool.workers)):
            planner.record(batch, results)
            progress.advance(results, len(batch), planner.passed_over)
        planner.record([], [])
        progress.advance([], 0, planner.passed_over)
        if is_whole_part:
            provenance.parts[part] = True
            store.set_provenance(provenance)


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
