"""The reference without Paddle. Not a mode for users: the engine runs it to tell which side a failure belongs to."""

import numpy as np

from apitest.backends.torch import reference as torch_reference
from apitest.core.status import Stage, Status
from apitest.modes.trial import Checked, Trial
from apitest.oracle.verdict import Verdict

_SMALL_ANSWER_BYTES = 2**24


def check(trial: Trial) -> Checked:
    """A pass says that the call has an answer, and a small one. torch may give a huge one as a view of little."""
    has_small_answer = True
    for wide in (False, True):
        trial.enter(Stage.REFERENCE)
        try:
            values = torch_reference.run(trial.draw, wide=wide).values
        except Exception:
            # Not every rule has a float64 run, so only the other must succeed.
            has_small_answer &= wide
        else:
            has_small_answer &= sum(it.nbytes for it in values if isinstance(it, np.ndarray)) <= _SMALL_ANSWER_BYTES
    return Checked(Verdict(Status.PASS if has_small_answer else Status.NO_REFERENCE))
