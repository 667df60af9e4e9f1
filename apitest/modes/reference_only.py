"""The reference without Paddle. Not a mode for users: the engine runs it to tell which side a crash belongs to."""

from contextlib import suppress

from apitest.backends import torch_reference
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.status import Stage, Status


def check(trial: Trial) -> Verdict:
    for wide in (False, True):
        trial.enter(Stage.REFERENCE)
        with suppress(Exception):
            torch_reference.run(trial.draw, wide=wide)
    return Verdict(Status.PASS)
