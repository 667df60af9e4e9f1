"""Paddle2ONNX and onnxruntime against eager Paddle."""

from apitest.backends.onnx import OnnxCall
from apitest.modes.graph import check_graph, require
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.settings import Settings


def prepare(settings: Settings) -> None:
    require(settings, OnnxCall)


def check(trial: Trial) -> Verdict:
    return check_graph(trial, OnnxCall)
