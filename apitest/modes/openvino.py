"""OpenVINO against eager Paddle."""

from apitest.backends.export.openvino import OpenvinoCall
from apitest.core.settings import Settings
from apitest.modes.graph import check_graph, require
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict


def prepare(settings: Settings) -> None:
    require(settings, OpenvinoCall)


def check(trial: Trial) -> Verdict:
    return check_graph(trial, OpenvinoCall)
