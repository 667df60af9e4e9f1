"""TensorRT against eager Paddle."""

from apitest.backends.export.tensorrt import TensorrtCall
from apitest.core.settings import Settings
from apitest.modes.graph import check_graph, require
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict


def prepare(settings: Settings) -> None:
    require(settings, TensorrtCall)


def check(trial: Trial) -> Verdict:
    return check_graph(trial, TensorrtCall)
