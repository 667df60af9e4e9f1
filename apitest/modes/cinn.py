"""The CINN compiler against eager Paddle."""

from apitest.backends.cinn import CinnCall
from apitest.modes.graph import check_graph, require
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.settings import Settings


def prepare(settings: Settings) -> None:
    require(settings, CinnCall)


def check(trial: Trial) -> Verdict:
    return check_graph(trial, CinnCall)
