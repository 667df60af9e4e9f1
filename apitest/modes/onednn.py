"""oneDNN's kernels against eager Paddle."""

from apitest.backends.onednn import OnednnCall
from apitest.modes.graph import check_graph, require
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.settings import Settings


def prepare(settings: Settings) -> None:
    require(settings, OnednnCall)


def check(trial: Trial) -> Verdict:
    return check_graph(trial, OnednnCall)
