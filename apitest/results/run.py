"""A run folder that a report is about."""

from collections import Counter
from collections.abc import Container
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from apitest.core.errors import Exit, UsageError
from apitest.core.status import FINDINGS, VERDICTS, Status
from apitest.core.wording import counted
from apitest.results.invalid_calls import count_accepted
from apitest.results.known import Known
from apitest.results.store import Store, Tally, read_store

_MOST_NAMED = 10
_NO_RESULTS = "there are no results: no chosen variation applies to any case, or no case falls in the shard"


class Run:
    """Reads each thing once, since a pass over a large store takes seconds."""

    def __init__(self, store: Store, known: Known, name: str = "") -> None:
        self.store = store
        # What commands such as `repro` take. None for results that were read from another tool's logs.
        self.folder: Path | None = store.folder
        # "base", "head" or a cell's id; empty for a run by itself.
        self.name = name
        self.provenance = store.provenance
        self.acceptance = known.on(self.provenance)
        self._tallying: Future[list[Tally]] | None = None

    def start_tallying(self, pool: Executor) -> None:
        """SQLite does that without Python's lock, so other work can go on meanwhile."""
        if "tallies" not in vars(self):
            self._tallying = pool.submit(_tallies_in, self.store.folder)

    @cached_property
    def tallies(self) -> list[Tally]:
        return self._tallying.result() if self._tallying else self.store.tallies()

    @cached_property
    def counts(self) -> Counter[Status]:
        counts: Counter[Status] = Counter()
        for tally in self.tallies:
            counts[tally.status] += tally.results
        return counts

    @property
    def verdicts(self) -> int:
        return sum(self.counts[status] for status in VERDICTS)

    @property
    def findings(self) -> int:
        return sum(self.counts[status] for status in FINDINGS)

    @cached_property
    def weakly_checked(self) -> Counter[str]:
        """By mode, the results that have no rule, but in which the checks that need none held."""
        results = self.store.results([Status.NO_REFERENCE]) if self.counts[Status.NO_REFERENCE] else ()
        return Counter(result.mode for result in results if result.is_weakly_checked)

    @property
    def gaps(self) -> list[str]:
        """Why the run is not whole."""
        return list(filter(None, [self.unfinished, self.missing_shards]))

    @property
    def unfinished(self) -> str | None:
        if self.provenance.complete:
            return None
        pending = _first_few(self.provenance.pending, "; ")
        return f"the run did not finish: {pending}" if pending else "the run did not finish"

    @property
    def missing_shards(self) -> str | None:
        missing = self.provenance.missing_shards
        return f"missing {'shards' if len(missing) > 1 else 'shard'}: {_first_few(missing, ', ')}" if missing else None

    @cached_property
    def counts_by_mode(self) -> dict[str, Counter[Status]]:
        modes = self.provenance.modes
        return {mode: self.counts if len(modes) == 1 else self.store.counts(mode) for mode in modes}

    @property
    def unchecked(self) -> dict[str, str]:
        return why_unchecked(self.counts_by_mode, self.weakly_checked)

    @property
    def reasons_incomplete(self) -> list[str]:
        # An unfinished run may simply not have got that far.
        return self.gaps + ([] if self.unfinished else list(self.unchecked.values()))

    @property
    def notes(self) -> list[str]:
        left_out = sum(self.provenance.left_out.values())
        sample = [f"the run is a sample: --budget left out {left_out:,} cases"] if left_out else []
        if self.counts[Status.INVALID] and (accepted := count_accepted(self.store)):
            sample.append(f"Paddle accepts a meaningless call, without harm, in {accepted:,} of the invalid results")
        if weak := self.weakly_checked.total():
            sample.append(f"for lack of a rule, only a weaker check ran for {counted(weak, 'result')}, and it held")
        return sample + [f"trouble with the machine: {loss}" for loss in self.provenance.losses]


def _tallies_in(folder: Path) -> list[Tally]:
    # A connection belongs to the thread that made it.
    with read_store(folder) as store:
        return store.tallies()


def has_finished(status: Exit, folder: Path) -> bool:
    """Whether `apitest run` ran all its cases. It also exits as incomplete if none of them got a verdict."""
    if status is not Exit.INCOMPLETE:
        return status is not Exit.USAGE
    with suppress(UsageError), read_store(folder) as store:
        run = Run(store, Known())
        return run.provenance.complete and bool(run.unchecked)
    return False


def why_unchecked(counts_by_mode: dict[str, Counter[Status]], weakly_checked: Container[str]) -> dict[str, str]:
    """The modes in which nothing got a verdict or even the weaker check, each with the cause in words."""
    causes = {}
    for mode, counts in counts_by_mode.items():
        if not any(counts[status] for status in VERDICTS) and mode not in weakly_checked:
            statuses = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
            cause = f"no case got a verdict ({statuses})" if statuses else _NO_RESULTS
            causes[mode] = cause if len(counts_by_mode) == 1 else f"in mode {mode}, {cause}"
    return causes


def _first_few(items: list[str], separator: str) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return separator.join(items[:_MOST_NAMED]) + more
