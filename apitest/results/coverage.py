"""What was checked and what was not, by API."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from apitest.core.result import Result
from apitest.core.status import FINDINGS, VERDICTS, Status
from apitest.core.wording import counted
from apitest.results.invalid_calls import is_accepted
from apitest.results.run import Run

_NOT_REFUSED, _WEAK = "invalid but not refused", "weaker check"
# The statuses that `outcome_of` divides.
_DIVIDED = frozenset({Status.INVALID, Status.NO_REFERENCE})


def outcome_of(result: Result) -> str:
    """Its status, unless it is counted apart from the others that have it."""
    return _NOT_REFUSED if is_accepted(result) else _WEAK if result.is_weakly_checked else str(result.status)


class Counts(NamedTuple):
    passes: int
    findings: int
    # With no rule, only the checks that need none were made, and they held.
    weak: int
    # By outcome.
    unchecked: Counter[str]

    @classmethod
    def of(cls, outcomes: Counter[str]) -> "Counts":
        unchecked = Counter({name: count for name, count in outcomes.items() if count and name not in VERDICTS})
        weak = unchecked.pop(_WEAK, 0)
        return cls(outcomes[Status.PASS], sum(outcomes[status] for status in FINDINGS), weak, unchecked)

    @property
    def has_verdict(self) -> bool:
        return bool(self.passes or self.findings)

    @property
    def is_unchecked(self) -> bool:
        return not (self.has_verdict or self.weak)


class Coverage:
    def __init__(self, runs: Iterable[Run]) -> None:
        by_api: dict[str, Counter[str]] = defaultdict(Counter)
        for run in runs:
            for tally in run.tallies:
                if tally.status not in _DIVIDED:
                    by_api["" if tally.status is Status.PARSE_ERROR else tally.api][tally.status.value] += tally.results
            for result in run.store.results(_DIVIDED) if _DIVIDED & run.counts.keys() else ():
                by_api[result.api][outcome_of(result)] += 1
        outcomes = sum(by_api.values(), Counter[str]())
        self.total, self.weak, self.unchecked = outcomes.total(), outcomes[_WEAK], Counts.of(outcomes).unchecked
        apis = [(api, Counts.of(own)) for api, own in sorted(by_api.items()) if api]
        # The least checked first.
        self.apis = sorted(apis, key=lambda it: (it[1].has_verdict, not it[1].is_unchecked, -it[1].unchecked.total()))
        self.unchecked_apis = sum(counts.is_unchecked for _, counts in apis)

    @property
    def sentence(self) -> str:
        reasons = ", ".join(f"{count:,} {outcome}" for outcome, count in self.unchecked.most_common())
        apis = f"; {counted(self.unchecked_apis, 'API')} got no verdict at all" if self.unchecked_apis else ""
        return f"{self.unchecked.total():,} of {counted(self.total, 'result')} ({reasons}){apis}"
