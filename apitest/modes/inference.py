"""Paddle Inference against eager Paddle."""

from apitest.backends.inference import InferenceCall
from apitest.modes.graph import check_graph, require
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.settings import Settings


def prepare(settings: Settings) -> None:
    require(settings, InferenceCall)


def check(trial: Trial) -> Verdict:
    return check_graph(trial, InferenceCall)
