"""A run folder that a report is about."""

from collections import Counter
from functools import cached_property
from pathlib import Path

from apitest.results.known import Known
from apitest.results.store import Store, Tally
from apitest.status import FINDINGS, VERDICTS, Status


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

    @cached_property
    def tallies(self) -> list[Tally]:
        return self.store.tallies()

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

    @property
    def gaps(self) -> list[str]:
        """Why the run is not whole."""
        gaps = [] if self.provenance.complete else ["the run did not finish"]
        if missing := self.provenance.missing_shards:
            more = f" and {len(missing) - 10:,} more" if len(missing) > 10 else ""
            gaps.append(f"missing shard{'s' * (len(missing) > 1)}: {', '.join(missing[:10])}{more}")
        return gaps

    @property
    def notes(self) -> list[str]:
        left_out = sum(self.provenance.left_out.values())
        sample = [f"the run is a sample: --budget left out {left_out:,} cases"] if left_out else []
        return sample + [f"trouble with the machine: {loss}" for loss in self.provenance.losses]
