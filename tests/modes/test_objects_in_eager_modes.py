"""Objects in the modes that run eager Paddle alone, repeat it, or compare it with a recording."""

import time

import numpy as np
import paddle
import pytest

from apitest.backends.paddle import eager
from apitest.backends.repeating import PaddleRepeater, run_once
from apitest.core.settings import Settings
from apitest.modes.eager_evidence import EagerEvidence
from apitest.modes.trial import Trial
from tests.support import assert_status, check, draw_of, source

LINEAR = 'paddle.nn.Linear(4, 3, weight_attr=paddle.ParamAttr(name="w", ), )(Tensor([2, 4],"float32"), )'
BATCH_NORM = 'paddle.nn.BatchNorm1D(3, )(Tensor([5, 3],"float32"), )'
ONE_CYCLE = "paddle.optimizer.lr.OneCycleLR(0.1, 12, )"
MOMENTUM = f'paddle.optimizer.Momentum({ONE_CYCLE}, parameters=list[Tensor([3],"float32"),], )'
GAMMA = 'paddle.distribution.Gamma(Tensor([3],"float32"), Tensor([3],"float32"), ).log_prob(Tensor([3],"float32"), )'
FORMS = [BATCH_NORM, MOMENTUM, ONE_CYCLE, GAMMA]


@pytest.mark.parametrize("text", FORMS)
def test_each_form_gets_the_same_inputs_from_paddles_shapes_as_from_torchs(text):
    alone = assert_status(text, "pass", mode="paddle-only")
    assert alone.inputs == assert_status(text, "pass", mode="stable").inputs == check(text).inputs


@pytest.mark.parametrize("text", FORMS)
def test_each_form_can_be_repeated_past_the_end_of_its_schedule(text):
    repeater = PaddleRepeater(draw_of(text))
    for _ in range(3):
        run_once(repeater)
    forward, _ = repeater.forward()
    assert any(slot is not None for slot in forward())


def test_making_a_layer_is_not_timed(monkeypatch):
    real = paddle.nn.Linear.__init__

    def slow(self, *args, **kwargs):
        time.sleep(0.05)
        real(self, *args, **kwargs)

    monkeypatch.setattr(paddle.nn.Linear, "__init__", slow)
    assert assert_status(LINEAR, "pass", mode="performance").measures["forward"] < 0.02


def test_a_leak_in_a_layers_call_is_found_and_its_parameters_are_none(monkeypatch):
    assert_status(LINEAR, "pass", mode="memory")
    real, kept = paddle.nn.Linear.forward, []
    monkeypatch.setattr(paddle.nn.Linear, "forward", lambda self, x: kept.append(paddle.ones([64])) or real(self, x))
    monkeypatch.setattr("apitest.modes.memory._WINDOWS", (16,))
    assert "host memory" in assert_status(LINEAR, "mismatch", mode="memory").message


def test_a_recording_holds_a_layers_buffers(tmp_path, monkeypatch):
    assert_status(BATCH_NORM, "pass", mode="device", record=str(tmp_path))
    assert_status(BATCH_NORM, "pass", mode="device", against=str(tmp_path))
    real = paddle.nn.BatchNorm1D.__init__
    monkeypatch.setattr(paddle.nn.BatchNorm1D, "__init__", lambda self, features: real(self, features, momentum=0.89))
    assert_status(BATCH_NORM, "mismatch", mode="device", against=str(tmp_path))


def test_the_float64_evidence_makes_its_layers_in_float64():
    def run(draw):
        return eager.run(draw, lambda stage: None)

    trial = Trial(draw_of(BATCH_NORM), source(BATCH_NORM), Settings(), lambda stage: None)
    outcome = run(trial.draw)
    wide = EagerEvidence(trial, outcome, outcome, run)._run_wide(None)
    for own, values in zip(outcome.values, wide, strict=True):
        assert values is None or values.dtype == np.float64
        assert values is None or np.allclose(own, values, atol=1e-4)
