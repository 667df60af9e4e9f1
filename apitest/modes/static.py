"""A hand-built Program against eager Paddle."""

from apitest.backends.static import StaticCall
from apitest.modes.graph import check_graph, require
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.settings import Settings


def prepare(settings: Settings) -> None:
    require(settings, StaticCall)


def check(trial: Trial) -> Verdict:
    return check_graph(trial, StaticCall)
