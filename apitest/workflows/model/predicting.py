"""Judging one run of an exported model against the same model with optimisation off."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from apitest.backends.export.prediction import Nudge, Prediction
from apitest.core.dtypes import Array
from apitest.core.outcome import is_out_of_memory
from apitest.core.status import Stage, Status
from apitest.engine.deaths import Death
from apitest.engine.job import Job
from apitest.engine.pool import Pool
from apitest.oracle.sensitivity import judge_outputs
from apitest.oracle.verdict import Verdict
from apitest.workflows.model.tasks import in_worker

MODE = "inference"


@dataclass
class Judge:
    """For one model on one set of inputs. Each run has a fresh process."""

    pool: Pool
    job: Job
    defaults: Prediction
    _plain: dict[Nudge | None, list[Array] | Verdict] = field(default_factory=dict, init=False)

    def plain(self, nudge: Nudge | None = None) -> list[Array] | Verdict:
        """The outputs with optimisation off, or why there are none."""
        if nudge not in self._plain:
            self._plain[nudge] = self.ask("predict", replace(self.defaults, is_optimised=False, nudge=nudge))
        return self._plain[nudge]

    def attempt(self, **changes: Any) -> tuple[Verdict, list[Array] | None]:
        """With the predictor's defaults, but for these changes."""
        if isinstance(plain := self.plain(), Verdict):
            return replace(plain, status=Status.REFERENCE_ERROR), None
        outputs = self.ask("predict", replace(self.defaults, **changes))
        return (outputs, None) if isinstance(outputs, Verdict) else (self.compare(outputs, plain), outputs)

    def compare(self, actual: list[Array], expected: list[Array]) -> Verdict:
        """One of the two is what `plain` gives."""

        def neighbour(ulps: float, seed: int) -> list[Array] | None:
            outputs = self.plain(Nudge(ulps, seed))
            return None if isinstance(outputs, Verdict) else outputs

        return judge_outputs(actual, expected, neighbour, is_actual_nudged=actual is self.plain())

    def ask(self, task: str, argument: Path | Prediction) -> Any:
        """What the task of `user_model.py` returns, or a `Verdict` if it raises or dies."""
        answer = in_worker(self.pool, f"backends.export.user_model:{task}", argument, self.job.time_limit)
        if isinstance(answer, Death):
            death = replace(answer, stage=Stage.FORWARD).to_result(self.job, MODE)
            return Verdict(death.status, death.stage, death.reason, death.detail)
        if isinstance(answer, str):
            status = Status.OOM if is_out_of_memory(Exception(answer)) else Status.PADDLE_ERROR
            return Verdict.stated(status, Stage.FORWARD, answer)
        return answer
