"""Checking a random API."""

from apitest.backends import eager
from apitest.dtypes import same_bits
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.outcome import Outcome
from apitest.status import Stage, Status


def check_random(trial: Trial, subject: Outcome) -> Verdict | None:
    """A finding, or None if the outputs, whose form has been checked, are a plausible sample."""
    again = eager.run(trial.draw, trial.enter)
    for first, second in zip(subject.outputs, again.outputs, strict=True):
        if not (first is None or isinstance(first, str) or same_bits(second, first)):
            return Verdict(Status.MISMATCH, Stage.FORWARD, "the same seed gave two different results")
    return None
