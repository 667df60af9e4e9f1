"""Comparing two run folders."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from apitest.core.result import Result
from apitest.core.status import VERDICTS, Status
from apitest.results.changes import Change, ChangedResult, Regression, classify
from apitest.results.measures import MEASURING_MODES
from apitest.results.numerics import Numerics
from apitest.results.provenance import BETWEEN_MODELS, Provenance
from apitest.results.run import Run
from apitest.results.shared_draws import on_shared_draws, without_memory_faults

MOST_VERDICTS_LOST = 0.01


@dataclass
class Regressions:
    """Those that fail the gate."""

    ids: set[str] = field(default_factory=set)
    apis: set[str] = field(default_factory=set)
    cases: set[str] = field(default_factory=set)
    modes: set[str] = field(default_factory=set)
    variations: set[str] = field(default_factory=set)
    kinds: Counter[Regression] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.ids)

    def add(self, result: Result, kind: Regression) -> None:
        self.kinds[kind] += 1
        self.ids.add(result.id)
        self.apis.add(result.api)
        self.cases.add(result.case)
        self.modes.add(result.mode)
        self.variations.add(result.variation)


class Diff:
    """`changes()` streams the changes, once. The totals are right when it has ended."""

    def __init__(self, base: Run, head: Run, is_shard: bool = False) -> None:
        """With `is_shard`, the runs lack their other shards on purpose."""
        self.base, self.head, self.is_shard = base, head, is_shard
        self.unconfirmed_times = 0
        self.counts: Counter[Change] = Counter()
        self.verdicts_lost = 0
        self.numerics = Numerics()
        self._in_base_alone = self._with_other_draws = 0
        self.is_same_hardware = is_same_hardware(base, head)
        if not self.is_same_hardware:
            self.numerics.obstacle = "the runs were not made on the same hardware model"

    def changes(self) -> Iterator[ChangedResult]:
        with ThreadPoolExecutor(1) as pool:
            self.head.start_tallying(pool)
            self.base.start_tallying(pool)
            yield from self._changes()
        self.numerics.identical += sum(tally.digested for tally in self.head.tallies)
        self.numerics.with_outputs = sum(tally.with_outputs for tally in self.head.tallies)

    def _changes(self) -> Iterator[ChangedResult]:
        same_build = is_same_build(self.base, self.head)
        for pair in self.head.store.differing_from(self.base.store, self.is_same_hardware):
            base, head = on_shared_draws(*pair)
            self._with_other_draws += base is not pair[0] or head is not pair[1]
            if base and head and self.base.store.version < 3 and (head := without_memory_faults(head)) is None:
                self.numerics.identical -= _digests(pair[1]) is not None
                continue
            self._in_base_alone += head is None
            self.verdicts_lost += bool(base and base.status in VERDICTS and not (head and head.status in VERDICTS))
            self.numerics.identical -= _digests(head) not in (None, _digests(base))
            if changed := compare(base, head, self.is_same_hardware, same_build):
                self.unconfirmed_times += changed.is_unconfirmed_time
                self.counts[changed.change] += 1
                self.numerics.add(changed)
                yield changed
            elif _digests(base) and _digests(head):
                self.numerics.within_spread += _digests(base) != _digests(head)

    @property
    def compared(self) -> int:
        return self.head.counts.total() + self._in_base_alone

    @property
    def loss(self) -> str | None:
        if self.verdicts_lost <= MOST_VERDICTS_LOST * self.base.verdicts:
            return None
        return f"head has no verdict for {self.verdicts_lost:,} of the {self.base.verdicts:,} that base checked"

    @property
    def unmeasured(self) -> str | None:
        """Without their measures, these modes would pass having compared nothing of their own."""
        modes = sorted(MEASURING_MODES.intersection(self.head.provenance.modes))
        if self.is_same_hardware or not modes:
            return None
        return f"{' and '.join(modes)} can be compared only on one hardware model"

    @property
    def reasons_incomplete(self) -> list[str]:
        reasons = []
        for name, run in (("base", self.base), ("head", self.head)):
            # A base that lacks every API has said all that it can.
            lacking = [mode for mode, counts in run.counts_by_mode.items() if counts[Status.UNSUPPORTED]]
            unchecked = [cause for mode, cause in run.unchecked.items() if run is self.head or mode not in lacking]
            causes = [run.unfinished] if run.unfinished else unchecked
            reasons += [f"{name}: {cause}" for cause in (*causes, not self.is_shard and run.missing_shards) if cause]
        if self.counts[Change.UNKNOWN]:
            reasons.append(f"{self.counts[Change.UNKNOWN]:,} results cannot be compared")
        return reasons + list(filter(None, [self.loss, self.unmeasured]))

    @property
    def notes(self) -> list[str]:
        """Differences between the runs, other than Paddle, that may explain a change."""
        base, head = self.base.provenance, self.head.provenance
        notes = []
        if not self.is_same_hardware and base.hardware and head.hardware:
            notes.append(f"base ran on {base.hardware} and head on {head.hardware}, so drift and speed are left out")
        if self.unconfirmed_times:
            notes.append(
                f"the times of {self.unconfirmed_times:,} results differ, which separate runs cannot confirm, so speed"
                " is not judged there; `apitest compare --mode performance` measures both builds in turn"
            )
        if self.base.store.version != self.head.store.version:
            notes.append("an earlier apitest stored one of the runs, and may have judged some cases otherwise")
        if self._with_other_draws:
            notes.append(f"{self._with_other_draws:,} results are compared only on the draws that both runs have")
        before, after = _conditions(base), _conditions(head)
        if base.torch and head.torch:
            before["torch"], after["torch"] = base.torch, head.torch
        differences = [
            f"{name} is {before.get(name, 'not set')} in base and {after.get(name, 'not set')} in head"
            for name in sorted({*before, *after})
            if before.get(name) != after.get(name)
        ]
        return notes + ([f"the runs' options differ: {'; '.join(differences)}"] if differences else [])


def is_same_hardware(base: Run, head: Run) -> bool:
    """Other hardware rounds differently and runs at another speed, through no change in Paddle."""
    return base.provenance.hardware == head.provenance.hardware and BETWEEN_MODELS not in head.provenance.hardware


def is_same_build(base: Run, head: Run) -> bool:
    """A build from source calls itself 0.0.0, and may hold changes that its commit lacks."""
    is_released = base.provenance.paddle != "0.0.0"
    return is_released and is_same_hardware(base, head) and not base.provenance.conflicts_with(head.provenance)


def compare(
    base: Result | None, head: Result | None, with_outputs: bool, is_same_build: bool = False
) -> ChangedResult | None:
    base, head = on_shared_draws(base, head)
    if not with_outputs:
        base, head = (side and replace(side, outputs=None, withheld=None, measures=None) for side in (base, head))
    change = classify(base, head, is_same_build)
    return ChangedResult(change, base, head) if change else None


def _digests(result: Result | None) -> tuple[str, str | None] | None:
    """None unless they cover every value."""
    return (result.outputs, result.withheld) if result and result.outputs and result.withheld != "" else None


def _conditions(build: Provenance) -> dict[str, Any]:
    tolerances = {f"the tolerance for {pattern}": fixed for pattern, fixed in build.tolerances.items()}
    return {"device": build.device, "seed": build.seed, **build.options, **build.flags, **tolerances}
