"""Comparing two run folders."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from apitest.errors import Exit
from apitest.results.changes import Change, ChangedResult, classify
from apitest.results.result import Result
from apitest.results.store import Store
from apitest.status import VERDICTS, Status

_MOST_VERDICTS_LOST = 0.01
# Reports show examples, so memory need not grow with the number of changes.
_EXAMPLES_PER_GROUP = 20


@dataclass
class Group:
    """One API's changes of one class, with the shortest cases as examples."""

    api: str
    transitions: Counter[str] = field(default_factory=Counter)
    examples: list[ChangedResult] = field(default_factory=list)

    @property
    def count(self) -> int:
        return self.transitions.total()

    def add(self, changed: ChangedResult) -> None:
        self.transitions[changed.transition] += 1
        self.examples.append(changed)
        self.examples.sort(key=lambda example: (len(example.either.case), example.either.case))
        del self.examples[_EXAMPLES_PER_GROUP:]


class Diff:
    """`changes()` streams the changes and fills in the totals; `finish()` does the same for the totals alone."""

    def __init__(self, base: Store, head: Store) -> None:
        self.base, self.head = base, head
        self.compared = 0
        self.counts: Counter[Change] = Counter()
        self.base_counts: Counter[Status] = Counter()
        self.head_counts: Counter[Status] = Counter()
        self.verdicts_lost = 0
        self._groups: dict[Change, dict[str, Group]] = {change: {} for change in Change}
        self._remaining = self._walk()

    def changes(self) -> Iterator[ChangedResult]:
        return self._remaining

    def finish(self) -> "Diff":
        for _ in self._remaining:
            pass
        return self

    def groups(self, change: Change) -> list[Group]:
        return sorted(self._groups[change].values(), key=lambda group: (-group.count, group.api))

    @property
    def reasons_incomplete(self) -> list[str]:
        sides = (("base", self.base), ("head", self.head))
        reasons = [f"the {name} run did not finish" for name, store in sides if not store.provenance.complete]
        if self.counts[Change.UNKNOWN]:
            reasons.append(f"{self.counts[Change.UNKNOWN]:,} results cannot be compared")
        verdicts = sum(self.base_counts[status] for status in VERDICTS)
        if self.verdicts_lost > _MOST_VERDICTS_LOST * verdicts:
            reasons.append(f"head has no verdict for {self.verdicts_lost:,} of the {verdicts:,} that base checked")
        return reasons

    @property
    def exit_status(self) -> Exit:
        if self.counts[Change.REGRESSED]:
            return Exit.FINDINGS
        return Exit.INCOMPLETE if self.reasons_incomplete else Exit.CLEAN

    @property
    def headline(self) -> str:
        regressions, apis = self.counts[Change.REGRESSED], len(self._groups[Change.REGRESSED])
        if regressions:
            return f"{regressions:,} regression{'s' * (regressions != 1)} in {apis:,} API{'s' * (apis != 1)}"
        if not self.reasons_incomplete and not any(self.head_counts[status] for status in VERDICTS):
            return "No regressions, but no case could be checked"
        return "No regressions found, but the comparison is incomplete" if self.reasons_incomplete else "No regressions"

    def _walk(self) -> Iterator[ChangedResult]:
        for base, head in _paired(self.base, self.head):
            self.compared += 1
            if base:
                self.base_counts[base.status] += 1
                self.verdicts_lost += base.status in VERDICTS and not (head and head.status in VERDICTS)
            if head:
                self.head_counts[head.status] += 1
            if change := classify(base, head):
                changed = ChangedResult(change, base, head)
                self.counts[change] += 1
                api = changed.either.api
                self._groups[change].setdefault(api, Group(api)).add(changed)
                yield changed


def _paired(base: Store, head: Store) -> Iterator[tuple[Result | None, Result | None]]:
    """A merge join over the two stores, both in the order of their ids."""
    bases, heads = base.results_by_id(), head.results_by_id()
    left, right = next(bases, None), next(heads, None)
    while left or right:
        if left and right and left[0] == right[0]:
            yield left[1], right[1]
            left, right = next(bases, None), next(heads, None)
        elif left and (right is None or left[0] < right[0]):
            yield left[1], None
            left = next(bases, None)
        elif right:
            yield None, right[1]
            right = next(heads, None)
