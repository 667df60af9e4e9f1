"""Full-graph `to_static` against eager Paddle."""

from apitest.backends.to_static import ToStaticCall
from apitest.modes.graph import check_graph, require
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.settings import Settings


def prepare(settings: Settings) -> None:
    require(settings, ToStaticCall)


def check(trial: Trial) -> Verdict:
    return check_graph(trial, ToStaticCall)
