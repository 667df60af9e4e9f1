"""What the modes that measure a call have in common."""

from collections.abc import Callable

from apitest.backends.paddle.errors import classify
from apitest.core.status import Stage, Status
from apitest.modes import paddle_only
from apitest.modes.trial import Checked, Trial, verdict_of
from apitest.oracle.verdict import Verdict
from apitest.paddle2torch.converter import load_rules

load_rules()


def measure_if_it_runs(trial: Trial, measure: Callable[[Trial], Verdict]) -> Checked:
    """A call that fails in `paddle-only` gets that verdict here too, and no measures."""
    verdict, subject = paddle_only.check(trial)
    return Checked(_measured(trial, measure) if verdict.status is Status.PASS else verdict, subject)


def _measured(trial: Trial, measure: Callable[[Trial], Verdict]) -> Verdict:
    try:
        return measure(trial)
    except Exception as error:
        failure = classify(error, Stage.FORWARD)
        if failure.status is Status.OOM:
            return verdict_of(failure)
        # The call has just run, so the fault is more likely in how it was repeated.
        text = f"the call could not be repeated: {failure.message}"
        return Verdict.stated(Status.REFERENCE_ERROR, Stage.FORWARD, text)
