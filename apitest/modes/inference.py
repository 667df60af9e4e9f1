"""Paddle Inference against eager Paddle."""

from apitest.backends.export.inference import InferenceCall, InferenceCallWithoutOnednn
from apitest.core.settings import Settings
from apitest.core.status import FINDINGS
from apitest.modes.graph import check_graph, require, status_in
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.results.causes import onednn_blame, onednn_note


def prepare(settings: Settings) -> None:
    require(settings, InferenceCall)


def check(trial: Trial) -> Verdict:
    if trial.settings.without_onednn:
        return check_graph(trial, InferenceCallWithoutOnednn)
    verdict = check_graph(trial, InferenceCall)
    if verdict.status in FINDINGS and trial.settings.device == "cpu":
        status = status_in(trial, InferenceCallWithoutOnednn)
        verdict.message = onednn_note(verdict.status, status) + verdict.message
        verdict.blame = onednn_blame(verdict.status, status)
    return verdict
