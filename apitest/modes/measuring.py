"""What the modes that measure a call have in common."""

from collections.abc import Callable

from apitest.backends.paddle.errors import classify
from apitest.core.status import Stage, Status
from apitest.modes import paddle_only
from apitest.modes.trial import Trial, verdict_of
from apitest.oracle.verdict import Verdict
from apitest.paddle2torch.converter import load_rules

load_rules()


def measure_if_it_runs(trial: Trial, measure: Callable[[Trial], Verdict]) -> Verdict:
    """A call that fails in `paddle-only` gets that verdict here too, and no measures."""
    verdict = paddle_only.check(trial)
    if verdict.status is not Status.PASS:
        return verdict
    try:
        return measure(trial)
    except Exception as error:
        failure = classify(error, Stage.FORWARD)
        if failure.status is Status.OOM:
            return verdict_of(failure)
        # The call has just run, so the fault is more likely in how it was repeated.
        return Verdict(Status.REFERENCE_ERROR, Stage.FORWARD, f"the call could not be repeated: {failure.message}")
