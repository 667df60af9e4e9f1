"""`to_static` by bytecode simulation against eager Paddle."""

from apitest.backends.sot import SotCall
from apitest.modes.graph import check_graph, require
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.settings import Settings


def prepare(settings: Settings) -> None:
    require(settings, SotCall)


def check(trial: Trial) -> Verdict:
    return check_graph(trial, SotCall)
