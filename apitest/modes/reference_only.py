"""The reference without Paddle. Not a mode for users: the engine runs it to tell which side a crash belongs to."""

from contextlib import suppress

from apitest.backends.torch import reference as torch_reference
from apitest.core.status import Stage, Status
from apitest.modes.trial import Checked, Trial
from apitest.oracle.verdict import Verdict


def check(trial: Trial) -> Checked:
    for wide in (False, True):
        trial.enter(Stage.REFERENCE)
        with suppress(Exception):
            torch_reference.run(trial.draw, wide=wide)
    return Checked(Verdict(Status.PASS))
