"""From case lines to batches of jobs: sharding, resuming, and the results that need no worker."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import xxhash

from apitest.cases.model import Case
from apitest.cases.printer import format_case
from apitest.cases.sources import BadLine
from apitest.engine.job import Job
from apitest.engine.needs import elements_of, memory_needed, time_limit
from apitest.inputs.variations import may_apply
from apitest.results.result import Result, result_id
from apitest.results.store import Store
from apitest.settings import Settings
from apitest.status import Stage, Status

_MOST_JOBS_IN_A_BATCH = 400
_MOST_ELEMENTS_IN_A_BATCH = 20_000_000
_BATCHES_PER_WORKER = 4
# These follow from the run's options and not from the case, so a resumed run decides them anew.
_PROVISIONAL = frozenset({Status.SKIPPED, Status.TOO_BIG})


@dataclass(frozen=True)
class Selection:
    """Which cases to run, and their limits."""

    variations: tuple[str, ...] = ("plain",)
    # Counted from 1.
    shard: tuple[int, int] | None = None
    retest: frozenset[Status] = frozenset()
    max_elements: int | None = None
    timeout: float | None = None
    # False if the cases come only from `--case` or `--retest`.
    has_sources: bool = True
    # From a case's canonical text, its API and the variation: why it is left out on purpose, or None.
    skip: Callable[[str, str, str], str | None] | None = None


class Planner:
    def __init__(
        self, store: Store, settings: Settings, selection: Selection, memory_budget: int, card_memory_budget: int | None
    ) -> None:
        self._store = store
        self._settings = settings
        self._mode = settings.mode
        self._card_memory_budget = card_memory_budget
        self._selection = selection
        self._memory_budget = memory_budget
        # Ids that the store cannot yet tell us to skip: those in flight, and those retested.
        self._taken: set[str] = set()
        self._settled: list[Result] = []
        # Variations of cases that were read but need no worker.
        self.passed_over = 0

    def batches(
        self, entries: Iterable[tuple[Case | BadLine, Iterable[str]]], expected_jobs: int, workers: int
    ) -> Iterator[list[Job]]:
        """`entries` are cases, each with the variations to run."""
        size = max(1, min(_MOST_JOBS_IN_A_BATCH, expected_jobs // (workers * _BATCHES_PER_WORKER)))
        batch: list[Job] = []
        elements = 0
        for entry, variations in entries:
            for job in self._jobs(entry, variations):
                batch.append(job)
                elements += job.elements
                if len(batch) >= size or elements >= _MOST_ELEMENTS_IN_A_BATCH:
                    yield batch
                    batch, elements = [], 0
            if len(self._settled) >= _MOST_JOBS_IN_A_BATCH:
                self.record([], [])
        if batch:
            yield batch

    def record(self, batch: list[Job], results: list[Result]) -> None:
        """Stores a batch's results, with any that were settled without a worker."""
        results, self._settled = results + self._settled, []
        self._store.add(results)
        if not self._selection.retest:
            self._taken.difference_update(result.id for result in results)
            self._taken.difference_update(result_id(job.text, self._mode, job.variation) for job in batch)

    def _jobs(self, entry: Case | BadLine, variations: Iterable[str]) -> Iterator[Job]:
        text = entry.text if isinstance(entry, BadLine) else format_case(entry)
        in_shard = self._is_in_shard(text)
        for number, variation in enumerate(variations):
            job = None
            if isinstance(entry, BadLine):
                if in_shard and number == 0 and self._take(text, "plain"):
                    api = text.partition("(")[0][:100]
                    self._settled.append(
                        Result(text, api, self._mode, "plain", Status.PARSE_ERROR, Stage.PARSE, entry.message)
                    )
            elif in_shard and may_apply(variation, entry) and self._take(text, variation):
                job = self._admit(entry, text, variation)
            if job is None:
                self.passed_over += 1
            else:
                yield job

    def _is_in_shard(self, text: str) -> bool:
        if self._selection.shard is None:
            return True
        index, count = self._selection.shard
        return xxhash.xxh3_64_intdigest(text.encode(errors="replace")) % count == index - 1

    def _take(self, text: str, variation: str) -> bool:
        key = result_id(text, self._mode, variation)
        if key in self._taken:
            return False
        status = self._store.status_of(key)
        if status is not None and status not in self._selection.retest and status not in _PROVISIONAL:
            return False
        self._taken.add(key)
        return True

    def _admit(self, case: Case, text: str, variation: str) -> Job | None:
        skip, most = self._selection.skip, self._selection.max_elements
        if skip and (reason := skip(text, case.api, variation)) is not None:
            self._settled.append(Result(text, case.api, self._mode, variation, Status.SKIPPED, Stage.NONE, reason))
            return None
        elements = elements_of(case)
        memory = memory_needed(case, elements)
        card_memory = 0 if self._settings.device == "cpu" else memory
        if most is not None and elements > most:
            cause = f"it has {elements:,} elements, and --max-elements is {most:,}"
        elif memory > self._memory_budget:
            cause = f"it needs about {memory >> 20:,} MiB, and the budget is {self._memory_budget >> 20:,} MiB"
        elif self._card_memory_budget is not None and card_memory > self._card_memory_budget:
            cause = f"it needs about {card_memory >> 20:,} MiB of a card's {self._card_memory_budget >> 20:,} MiB"
        else:
            limit = self._selection.timeout or time_limit(elements)
            return Job(text, case.api, variation, elements, limit, memory, card_memory)
        self._settled.append(Result(text, case.api, self._mode, variation, Status.TOO_BIG, Stage.INPUTS, cause))
        return None
