"""Running a batch to the end, and confirming what it found in fresh processes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from apitest.engine.deaths import Death
from apitest.engine.job import Job
from apitest.engine.process import WorkerProcess
from apitest.results.result import Result
from apitest.settings import Settings
from apitest.status import FINDINGS, Stage, Status

_NEEDS_CONFIRMING = FINDINGS | {Status.OOM}


@dataclass
class Attempt:
    job: Job
    # None where the variation does not apply.
    result: Result | None
    death: Death | None = None
    # For a death, the jobs of this batch that the same process had run.
    earlier: Sequence[Job] = ()

    @property
    def is_suspect(self) -> bool:
        return self.death is not None or (self.result is not None and self.result.status in _NEEDS_CONFIRMING)


class Lane:
    """A place for one worker at a time."""

    def __init__(self, process: WorkerProcess, settings: Settings, confirms: bool) -> None:
        self.process = process
        self._settings = settings
        self._confirms = confirms

    def run(self, jobs: Sequence[Job]) -> list[Result]:
        attempts = self._attempt(jobs)
        results = {attempt.job: attempt.result for attempt in attempts}
        suspects = [attempt for attempt in attempts if attempt.is_suspect and self._confirms]
        survivors = [attempt for attempt in suspects if attempt.death is None]
        seconds = self._attempt_afresh([attempt.job for attempt in survivors])
        for first, second in zip(survivors, seconds, strict=True):
            if second.death is None and _status(second) is _status(first):
                results[first.job] = _confirmed(second)
            else:
                results |= self._settle(first)
        for attempt in suspects:
            if attempt.death is not None:
                results |= self._settle(attempt)
        return [result for result in results.values() if result is not None]

    def _attempt(self, jobs: Sequence[Job]) -> list[Attempt]:
        attempts: list[Attempt] = []
        while remaining := jobs[len(attempts) :]:
            results, death = self.process.run(remaining)
            attempts += map(Attempt, remaining, results)
            if death is not None:
                victim = remaining[len(results)]
                result = death.to_result(victim, self._settings.mode)
                attempts.append(Attempt(victim, result, death, remaining[: len(results)]))
        return attempts

    def _attempt_afresh(self, jobs: Sequence[Job]) -> list[Attempt]:
        """In a process that has run nothing else, and that runs nothing afterwards: the jobs may damage it."""
        if not jobs:
            return []
        self.process.retire()
        attempts = self._attempt(jobs)
        self.process.retire()
        return attempts

    def _settle(self, first: Attempt) -> dict[Job, Result | None]:
        """Runs a suspect alone. Gives its final result, and a new one for a job that turns out to be the cause."""
        job = first.job
        (alone,) = self._attempt_afresh([job])
        assert first.result is not None
        if alone.is_suspect:
            return {job: self._blame(alone)}
        if first.death is not None and first.death.was_killed:
            return {job: alone.result}
        if first.result.status is Status.OOM:
            return {job: first.result}
        has_crashed = first.death is not None and first.death.exit_code is not None
        if has_crashed and (culprit := self._find_culprit(first.earlier, job)):
            message = f"it damages the process: {job.text[:200]} then dies ({first.result.message})"
            crash = culprit.result(self._settings.mode, Status.CRASH, Stage.FORWARD, message)
            return {job: alone.result, culprit: replace(crash, detail=first.result.detail, confirmed=True)}
        if first.result.status not in FINDINGS:
            return {job: alone.result}
        message = f"{first.result.status} that did not repeat: {first.result.message}"
        return {job: replace(first.result, status=Status.FLAKY, message=message, outputs=None, sketch=None)}

    def _blame(self, alone: Attempt) -> Result:
        """A death after Paddle's turn is still Paddle's if the reference survives without it."""
        result, death = _confirmed(alone), alone.death
        if death is None or death.exit_code is None or result.status is not Status.REFERENCE_ERROR:
            return result
        if self._settings.mode != "paddle-only" and self._dies(
            [alone.job], replace(self._settings, mode="reference-only")
        ):
            return result
        message = f"it damages the process, which dies soon after ({result.message})"
        return replace(result, status=Status.CRASH, stage=Stage.FORWARD, message=message)

    def _find_culprit(self, earlier: Sequence[Job], victim: Job) -> Job | None:
        """The one earlier job after which the victim dies, by halving."""
        if not earlier or not self._dies([*earlier, victim]):
            return None
        while len(earlier) > 1:
            halves = (earlier[len(earlier) // 2 :], earlier[: len(earlier) // 2])
            earlier = next((half for half in halves if self._dies([*half, victim])), ())
        return earlier[0] if earlier else None

    def _dies(self, jobs: Sequence[Job], settings: Settings | None = None) -> bool:
        self.process.retire()
        _, death = self.process.run(jobs, settings)
        self.process.retire()
        return death is not None


def _status(attempt: Attempt) -> Status | None:
    return attempt.result.status if attempt.result else None


def _confirmed(attempt: Attempt) -> Result:
    assert attempt.result is not None
    return replace(attempt.result, confirmed=True)
