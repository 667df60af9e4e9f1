"""The search in one mode: rounds of new cases, and after each the shrinking of what is new."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from apitest.cases.parser import parse_case
from apitest.core.program import Program
from apitest.core.reason import Kind, Reason
from apitest.core.result import Result
from apitest.core.status import Status
from apitest.engine.budget import Budget
from apitest.engine.job import Cutoff, Job
from apitest.engine.planner import Planner, Workers
from apitest.report.fuzz_progress import FuzzProgress
from apitest.results.known import Acceptance
from apitest.workflows.fuzz.found import Found
from apitest.workflows.fuzz.schedule import Entry, Schedule
from apitest.workflows.repro.rerun import run_one
from apitest.workflows.repro.shrink import shrink

CASES_IN_A_ROUND = 30
# How long after the budget a finding may still be confirmed, and how long smaller cases may still be tried.
GRACE_SECONDS, _GRACE_FOR_TRIES = 5.0, 2.0
# For shrinking one finding: what is kept of the budget, and the most that it gets.
_KEPT_SECONDS, _MOST_SECONDS = 2.0, 15.0
# So many rounds in a row without a case that has not run yet show that there is none.
_MOST_EMPTY_ROUNDS = 50
_NOT_VALID = (Status.INVALID, Status.INPUT_ERROR, Status.PARSE_ERROR)


@dataclass
class Search:
    pool: Workers
    planner: Planner
    schedule: Schedule
    budget: Budget
    found: Found
    acceptance: Acceptance
    progress: FuzzProgress
    # The one in which each case runs first.
    first_variation: str

    def run(self) -> None:
        self.budget.start()
        empty_rounds = 0
        while self.budget.remaining > 0 and empty_rounds < _MOST_EMPTY_ROUNDS:
            started = time.perf_counter()
            entries = list(self.schedule.next_round(CASES_IN_A_ROUND * self.pool.workers))
            self.progress.drawing_seconds += time.perf_counter() - started
            before = self.progress.results
            new = self._check(entries)
            empty_rounds = empty_rounds + 1 if self.progress.results == before else 0
            if new:
                self.found.save()
                self._shrink([self.found.smallest_like(result) for result in new])
                self.found.save()

    def _check(self, entries: list[Entry]) -> list[Result]:
        """Gives the findings whose causes are new."""
        new: list[Result] = []
        for batch, results in self.pool.run(self._batches(entries, new)):
            self.planner.record(batch, results)
            for result in results:
                self.schedule.learn(result, self.acceptance.entry_for(result) is not None)
            new += filter(self.found.add, results)
            firsts = [result for result in results if result.variation == self.first_variation]
            valid = sum(result.status not in _NOT_VALID for result in firsts)
            self.progress.advance(len(results), len(firsts), valid, len(self.found))
        self.planner.record([], [])
        return new

    def _batches(self, entries: list[Entry], to_shrink: list[Result]) -> Iterator[list[Job]]:
        """They end early if the rest of the budget is needed for `to_shrink`, which grows meanwhile."""
        for batch in self.planner.batches(entries):
            left = self.budget.remaining
            if left <= _KEPT_SECONDS * len(to_shrink) / self.pool.workers:
                return
            cutoff = Cutoff(left, left + GRACE_SECONDS)
            yield [job._replace(notes_reach=job.variation == self.first_variation, cutoff=cutoff) for job in batch]

    def _shrink(self, findings: list[Result]) -> None:
        # A slow one must not use up the time of the others.
        findings = sorted(findings, key=lambda finding: finding.seconds)
        threads = ThreadPoolExecutor(self.pool.workers)
        try:
            for shrunk in filter(None, threads.map(self._shrunk, findings, range(len(findings), 0, -1))):
                self.planner.record([], [shrunk])
                self.found.add(shrunk)
                self.progress.advance(0, 0, 0, len(self.found))
        finally:
            # After Ctrl-C, the tries under way end with the pool.
            threads.shutdown(wait=False, cancel_futures=True)

    def _shrunk(self, finding: Result, sharing: int) -> Result | None:
        """The confirmed result of a smaller case, if there is one. `sharing` findings are left, with this one."""
        share = self._cutoff(_GRACE_FOR_TRIES).running * min(1, self.pool.workers / sharing)
        reason = finding.reason or Reason(Kind.ERROR)
        # The other draws would only cost time. A broken call's note has its shapes, so it fits no smaller one.
        draws = finding.variation if finding.variation == "invalid" else f"{finding.variation} {reason.note}".strip()

        def tried(case: Program) -> Result | None:
            result = run_one(self.pool, case, draws, reason.seconds, True, self._cutoff(_GRACE_FOR_TRIES))
            return result and replace(result, variation=finding.variation)

        smallest, _ = shrink(parse_case(finding.case), finding, tried, min(share, _MOST_SECONDS))
        if smallest.case == finding.case:
            return None
        case, cutoff = parse_case(smallest.case), self._cutoff(GRACE_SECONDS)
        return run_one(self.pool, case, finding.variation, reason.seconds, cutoff=cutoff)

    def _cutoff(self, grace: float) -> Cutoff:
        return Cutoff(grace, grace).later_by(self.budget.remaining)
