"""Eager Paddle alone: the forward and backward passes must run, and the call must keep its contracts."""

from apitest.backends.paddle import eager
from apitest.core.outcome import Failure
from apitest.core.status import Status
from apitest.modes.trial import Checked, Trial, verdict_of
from apitest.oracle.compare import check_contracts, full_account
from apitest.oracle.verdict import Verdict


def check(trial: Trial) -> Checked:
    try:
        subject = eager.run(trial.draw, trial.enter)
    except Failure as failure:
        return Checked(verdict_of(failure))
    if broken := check_contracts(trial.draw, subject):
        return Checked(broken, subject)
    if subject.backward_failure:
        return Checked(verdict_of(subject.backward_failure), subject)
    detail = full_account(trial.draw, subject, None) if trial.settings.explain else ""
    return Checked(Verdict(Status.PASS, detail=detail), subject)
