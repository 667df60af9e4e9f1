"""A whole run: cases in, results in the run folder."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

from apitest.cases.model import Case
from apitest.cases.sources import BadLine
from apitest.engine.planner import Planner, Selection
from apitest.engine.pool import open_pool
from apitest.engine.resources import available_memory
from apitest.errors import UsageError
from apitest.results.provenance import Provenance
from apitest.results.result import Result
from apitest.results.store import Store
from apitest.settings import Settings

_MEMORY_SHARE = 0.8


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
    workers: int,
    progress: Progress,
) -> None:
    """`entries` are cases, each with the variations to run. Those that the store already holds are skipped."""
    workers = max(1, min(workers, expected_jobs))
    memory_budget = int(available_memory() * _MEMORY_SHARE / workers)
    with open_pool(settings, workers, memory_budget) as pool:
        provenance = _continuing(store, pool.describe_build(), selection)
        # A retest of some statuses does not finish a run that was interrupted.
        will_be_complete = provenance.complete or store.is_new or not selection.retest
        store.set_provenance(replace(provenance, complete=False))
        progress.start(provenance, expected_jobs)
        planner = Planner(store, settings.mode, selection, memory_budget)
        for batch, results in pool.run(planner.batches(entries, expected_jobs, workers)):
            planner.record(batch, results)
            progress.advance(results, len(batch), planner.passed_over)
        planner.record([], [])
        progress.advance([], 0, planner.passed_over)
        store.set_provenance(replace(provenance, complete=will_be_complete))


def _continuing(store: Store, current: Provenance, selection: Selection) -> Provenance:
    shards = ["{}/{}".format(*selection.shard)] if selection.shard else []
    if store.is_new:
        return replace(current, shards=shards)
    stored = store.provenance
    conflicts = current.conflicts_with(stored)
    if current.modes[0] not in stored.modes:
        conflicts.append(f"mode is {', '.join(stored.modes)}, not {current.modes[0]}")
    if conflicts:
        raise UsageError(f"{store.folder} holds another run: its {'; its '.join(conflicts)}. Choose another --out.")
    if shards or selection.retest:
        shards = sorted({*stored.shards, *shards})
    return replace(stored, shards=shards)
