"""Running a batch to the end, and confirming what it found in fresh processes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from apitest.core.modes import mode_of
from apitest.core.reason import retry_of
from apitest.core.result import Result
from apitest.core.settings import Settings
from apitest.core.status import FINDINGS, Stage, Status
from apitest.engine.admission import refused_size
from apitest.engine.attempt import Attempt, is_same_outcome, with_repeats
from apitest.engine.deaths import Death
from apitest.engine.fatal_draws import FatalDraws
from apitest.engine.job import NO_CUTOFF, Cutoff, Job
from apitest.engine.process import BatchOutcome, HandOver, OutOfTime, WorkerProcess
from apitest.engine.slot_resources import SlotResources

_REPEATS = 16


class WorkerSlot:
    """It has one worker at a time, and replaces it as the confirmation of findings requires."""

    def __init__(self, process: WorkerProcess, resources: SlotResources, settings: Settings, confirms: bool) -> None:
        self.process = process
        self.resources = resources
        self._settings = settings
        self._confirms = confirms
        # When the CPU's outputs are recorded or checked, eager Paddle on the CPU is itself the subject.
        is_subject = settings.mode == "device" and settings.device == "cpu"
        self._is_against_eager = mode_of(settings.mode).against_eager and not is_subject

    def run(self, jobs: Sequence[Job], hand_over: HandOver | None = None, cutoff: Cutoff = NO_CUTOFF) -> list[Result]:
        """`hand_over` takes the jobs that it accepts off the end of `jobs`. `cutoff` is in `time.monotonic`."""
        results: dict[Job, Result | None] = {}
        settled: dict[Job, Result | None] = {}
        suspects = []
        with self.process.until(cutoff.running):
            for attempt in self._attempts(jobs, hand_over=hand_over):
                is_suspect = attempt.is_suspect and not attempt.job.is_tentative
                results[attempt.job] = None if is_suspect and self._confirms else attempt.result
                if is_suspect and self._confirms and attempt.has_crashed:
                    # The process is gone anyway, so doing this now saves starting one.
                    with self.process.until(cutoff.confirming):
                        settled |= self._settle(attempt)
                elif is_suspect:
                    suspects.append(attempt)
        if self._confirms:
            with self.process.until(cutoff.confirming):
                for confirmed in self._confirm(suspects):
                    results |= confirmed
            results |= settled
        if self.resources.card is not None and (suspects or settled):
            # A new worker tests the card, so nothing that a failed card has caused is recorded.
            self.process.start()
        return [result for result in results.values() if result is not None]

    def _confirm(self, suspects: list[Attempt]) -> Iterator[dict[Job, Result | None]]:
        survivors = [attempt for attempt in suspects if not attempt.needs_isolation]
        # Most findings do not depend on what fresh memory holds, and then this one run shows both things.
        refilled = self._attempt_afresh(list(map(_confirming_job, survivors)))
        unsettled = []
        for first, other in zip(survivors, refilled, strict=True):
            if not other.needs_isolation and is_same_outcome(first.outcome, other.outcome):
                yield {first.job: with_repeats(first.outcome, [], [other.outcome])}
            else:
                unsettled.append((first, other))
        seconds = list(self._attempt_afresh([first.job for first, _ in unsettled]))
        for (first, other), second in zip(unsettled, seconds, strict=True):
            if not second.needs_isolation and second.status is first.status:
                yield {first.job: with_repeats(second.outcome, [first.outcome], [other.outcome])}
            else:
                yield self._settle(first)
        for attempt in suspects:
            if attempt.needs_isolation:
                yield self._settle(attempt)

    def _attempts(
        self, jobs: Sequence[Job], wants_all: bool = False, hand_over: HandOver | None = None
    ) -> Iterator[Attempt]:
        done = 0
        while remaining := jobs[done:]:
            try:
                with self.resources.admitting(remaining, self.process, wants_all) as grant:
                    results, death, is_broken = self.process.run(remaining, grant, hand_over)
            except OutOfTime as stop:
                yield from map(Attempt, remaining, stop.results)
                raise
            attempts = list(map(Attempt, remaining, results))
            if is_broken:
                attempts[-1].broke_worker = True
            if death is not None:
                victim = remaining[len(results)]
                result = death.to_result(victim, self._settings.mode)
                attempts.append(Attempt(victim, result, death, remaining[: len(results)]))
            done += len(attempts)
            yield from attempts

    def _attempt_afresh(self, jobs: Sequence[Job], wants_all: bool = False) -> Iterator[Attempt]:
        """In a process that has run nothing else. The jobs may damage it, so where a new one is cheap it ends too."""
        if not jobs:
            return
        self.process.retire_if_used()
        yield from self._attempts(jobs, wants_all)
        if self.resources.card is None:
            self.process.retire()

    def _attempt_alone(self, first: Attempt) -> Attempt:
        wants_all = self._may_need_all(first)
        (alone,) = self._attempt_afresh([first.job], wants_all)
        if not wants_all and self._may_need_all(alone):
            (alone,) = self._attempt_afresh([first.job], wants_all=True)
        return alone

    def _may_need_all(self, attempt: Attempt) -> bool:
        """Whether the whole budget, for which every other slot must stop, could make a difference."""
        if attempt.lacks_memory:
            return self.resources.could_hold(refused_size(attempt.error_text))
        # A kernel that does not check an allocation dies of its failure without a word.
        return attempt.has_crashed and self.resources.is_large(attempt.job)

    def _settle(self, first: Attempt) -> dict[Job, Result | None]:
        """Runs a suspect alone. Gives its final result, and a new one for a job that turns out to be the cause."""
        job, alone = first.job, self._attempt_alone(first)
        if alone.is_suspect:
            result = self._blame(alone)
            # A first attempt that was short of memory says nothing about the second.
            result.is_erratic |= not first.lacks_memory and first.ending != alone.ending
            return {job: self._with_other_draws(alone, result) or with_repeats(result, [])}
        if self._may_need_all(first):
            return {job: alone.result}
        if first.outcome.status is Status.OOM:
            return {job: first.result}
        if first.has_crashed and (jobs := self._fatal_sequence(first.earlier, job)):
            culprit = jobs[0]
            crash = culprit.result(self._settings.mode, Status.CRASH, Stage.FORWARD, first.outcome.reason)
            crash = crash.amended(damages_process=True, victim="" if culprit is job else job.text[:200])
            crash = replace(crash, detail=first.outcome.detail, confirmed=True, is_erratic=True)
            if self._is_against_eager and self._death_of(jobs, "paddle-only"):
                crash = _as_eager_death(crash)
            return {job: alone.result} | {culprit: crash}
        if first.outcome.status not in FINDINGS:
            return {job: alone.result}
        found = first.outcome.amended(unrepeated=first.outcome.status)
        flaky = job.result(self._settings.mode, Status.FLAKY, found.stage, found.reason)
        return {job: replace(flaky, detail=found.detail, inputs=found.inputs, seconds=found.seconds)}

    def _with_other_draws(self, alone: Attempt, first: Result) -> Result | None:
        """The result of the whole variation, of which one draw has ended in `first`. None if there can be none."""
        job, death = alone.job, alone.death
        if death is None or job.variation == "plain" or " " in job.variation or first.status is Status.OOM:
            return None
        deaths = FatalDraws(self.resources.card is not None)
        deaths.add(death, first, repeats=not first.is_erratic)
        while True:
            job = job._replace(deaths=deaths.endings, gives_up=deaths.are_too_many)
            (attempt,) = self._attempt_afresh([job], self._may_need_all(alone))
            if attempt.death is not None and attempt.death.draw in deaths:
                # Making the inputs is what dies.
                return None
            again = None
            if attempt.death is not None or deaths.has_other_finding(attempt.result):
                (again,) = self._attempt_afresh([job._replace(is_refilled=True)], self._may_need_all(alone))
            if attempt.death is None:
                break
            result = self._blame(attempt)
            is_alike = again is not None and again.death is not None and again.death.is_like(attempt.death)
            deaths.add(attempt.death, result, repeats=is_alike and not result.is_erratic)
        if attempt.result is None or not attempt.result.draws:
            return None
        return deaths.marked(with_repeats(attempt.result, [], [(again or attempt).outcome]))

    def _blame(self, alone: Attempt) -> Result:
        """Tells which side a death belongs to, by running the reference without the subject."""
        result, death = alone.outcome, alone.death
        if result.status is Status.OOM and self._has_asked_for_too_much(alone):
            result = _with_oom_as(Status.CRASH if death else Status.PADDLE_ERROR, result)
        if death is None or result.status in (Status.OOM, Status.INPUT_ERROR):
            return result
        if death.exit_code is None and result.status is Status.REFERENCE_ERROR:
            return result
        # Eager Paddle runs first there, and may damage the heap for the subject to die of.
        if self._is_against_eager and (eager := self._death_of([alone.job], "paddle-only")):
            return _as_eager_death(replace(result, reason=eager.to_result(alone.job, self._settings.mode).reason))
        if result.status is not Status.REFERENCE_ERROR:
            return self._reduced(alone.job, self._tried_without_onednn(alone.job, result))
        if mode_of(self._settings.mode).needs_torch and self._death_of([alone.job], "reference-only"):
            return result
        crash = replace(result, status=Status.CRASH, stage=Stage.FORWARD, is_erratic=True)
        return self._tried_without_onednn(alone.job, crash.amended(damages_process=True))

    def _has_asked_for_too_much(self, alone: Attempt) -> bool:
        """Whether Paddle lacked memory for a small call that the reference answers. The size was then wrong."""
        if alone.outcome.stage not in (Stage.FORWARD, Stage.BACKWARD) or (alone.death and alone.death.was_killed):
            return False
        if not (self.resources.is_ample_for(alone.job) and mode_of(self._settings.mode).needs_torch):
            return False
        results = self._run_in_own_process([alone.job._replace(deaths=())], self._on_cpu("reference-only")).results
        return any(result and result.status is Status.PASS for result in results)

    def _tried_without_onednn(self, job: Job, result: Result) -> Result:
        """The second try that mode `inference` gives its findings, for one that left no process to give it."""
        if (self._settings.mode, self._settings.device) != ("inference", "cpu"):
            return result
        results, death, _ = self._run_in_own_process([job], replace(self._settings, without_onednn=True))
        second = death.to_result(job, self._settings.mode) if death else results[0]
        assert second is not None
        tried = result.amended(without_onednn=retry_of(result.status, second.status))
        return replace(tried, blame=tried.reason.blame if tried.reason else None)

    def _reduced(self, job: Job, result: Result) -> Result:
        """The reduction that other findings of steps get in the process that found them."""
        if result.status is not Status.CRASH or self._settings.device != "cpu" or "; " not in job.text:
            return result
        if self._settings.skips_reduction or job.deaths:
            return result
        results, death, _ = self._run_in_own_process([job], replace(self._settings, reduces_crash=True))
        again = None if death else results[0]
        if again is None or again.status is not Status.CRASH or again.reduction is None:
            return result
        return replace(result, detail=f"{again.detail}\n{result.detail}").amended(reduction=again.reduction).blamed()

    def _fatal_sequence(self, earlier: Sequence[Job], victim: Job) -> list[Job]:
        """A few jobs that end a fresh process, the one at fault first. Empty if there are none."""
        # Whether a stray write is fatal depends on the heap, and so on earlier jobs that do nothing wrong.
        if self._death_of(repeated := [victim] * _REPEATS):
            return repeated
        if not earlier or not self._death_of([*earlier, victim]):
            return []
        while len(earlier) > 1:
            halves = (earlier[len(earlier) // 2 :], earlier[: len(earlier) // 2])
            earlier = next((half for half in halves if self._death_of([*half, victim])), ())
        return [earlier[0], victim] if earlier else []

    def _death_of(self, jobs: Sequence[Job], mode: str | None = None) -> Death | None:
        """In a fresh process. Another mode than the run's is run on the CPU."""
        death = self._run_in_own_process(jobs, None if mode is None else self._on_cpu(mode)).death
        return None if death is None or death.was_killed else death

    def _on_cpu(self, mode: str) -> Settings:
        return replace(
            self._settings, mode=mode, amp=None, dynamic_shapes=False, record=None, against=None, device="cpu"
        )

    def _run_in_own_process(self, jobs: Sequence[Job], settings: Settings | None) -> BatchOutcome:
        self.process.retire()
        with self.resources.admitting(jobs, self.process, wants_all=False) as grant:
            self.process.start(settings)
            outcome = self.process.run(jobs, grant)
            self.process.retire()
        return outcome


def _confirming_job(first: Attempt) -> Job:
    return first.job._replace(is_refilled=True, reusable=first.job.reusable._replace(agreed=first.outcome.agreed))


def _with_oom_as(status: Status, result: Result) -> Result:
    draws = result.draws and tuple(replace(it, status=status) if it.status is Status.OOM else it for it in result.draws)
    return replace(result, status=status, draws=draws)


def _as_eager_death(result: Result) -> Result:
    return replace(result, status=Status.REFERENCE_ERROR, stage=Stage.REFERENCE).amended(is_eager_death=True)
