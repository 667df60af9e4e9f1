"""How much goes into a batch."""

import time

from apitest.engine.budget import SECONDS_PER_ELEMENT, Budget

MOST_JOBS = 400
_MOST_COST = 20_000_000
_BATCHES_PER_WORKER = 4
# A batch is what an interruption loses, so slow modes get shorter ones. Each pays for confirming its findings, though.
_MOST_SECONDS = 10.0
_FEWEST_JOBS = 25
# Batches are handed out a little ahead of the work, and all of them are finished, so they shrink toward a deadline.
_BATCHES_BEFORE_A_DEADLINE = 8
_FEWEST_SECONDS = 0.2
# Until the rate is known.
_FIRST_JOBS, _FIRST_JOBS_IN_A_BUDGET = 50, 8


class BatchSize:
    def __init__(self, expected_jobs: int, workers: int, budget: Budget | None) -> None:
        self._most_jobs = max(1, min(MOST_JOBS, expected_jobs // (workers * _BATCHES_PER_WORKER)))
        self._workers = workers
        self._budget = budget
        self._started: float | None = None
        self._finished_jobs = 0
        self._jobs_per_second: float | None = None

    def start(self) -> None:
        self._started = self._started or time.monotonic()
        if self._budget:
            self._budget.start()

    def note_finished(self, jobs: int) -> None:
        self._finished_jobs += jobs
        if self._started is not None:
            self._jobs_per_second = self._finished_jobs / max(time.monotonic() - self._started, 1e-6) / self._workers

    def limits(self) -> tuple[int, int]:
        """The most jobs and the most cost for the next batch."""
        rate = self._jobs_per_second
        if self._budget is None:
            jobs = _FIRST_JOBS if rate is None else max(_FEWEST_JOBS, int(rate * _MOST_SECONDS))
            return min(jobs, self._most_jobs), _MOST_COST
        seconds = min(max(self._budget.remaining / _BATCHES_BEFORE_A_DEADLINE, _FEWEST_SECONDS), _MOST_SECONDS)
        jobs = _FIRST_JOBS_IN_A_BUDGET if rate is None else max(1, int(rate * seconds))
        return min(jobs, self._most_jobs), min(int(seconds / SECONDS_PER_ELEMENT), _MOST_COST)
