"""Judging another backend against eager Paddle. The other backend is eager Paddle too, with its results altered."""

import numpy as np
import pytest

from apitest.backends.paddle import eager
from apitest.core.outcome import Failure
from apitest.core.settings import Settings, Tolerance
from apitest.core.status import Stage, Status
from apitest.modes import against_eager
from apitest.modes.trial import Trial
from tests.support import draw_of, source

TANH = 'paddle.tanh(Tensor([90],"float32"), )'
SUM = 'paddle.sum(Tensor([4000],"float32"), )'


def judge(text, run, stages=None, **settings):
    enter = ([] if stages is None else stages).append
    return against_eager.check(Trial(draw_of(text), source(text), Settings(**settings), enter), run).verdict


def altered(change):
    def run(draw, enter, seed):
        outcome = eager.run(draw, enter, seed)
        outcome.outputs[:] = change(draw, *outcome.outputs)
        return outcome

    return run


def scaled(factor):
    return altered(lambda draw, out: [np.asarray(out * np.float32(factor))])


@pytest.fixture(params=["by the torch rule", "by eager float64"])
def _either_judge(request, monkeypatch):
    if request.param == "by eager float64":
        monkeypatch.setattr(against_eager, "why_no_reference", lambda draw: "no rule")


@pytest.mark.usefixtures("_either_judge")
def test_rounding_passes_and_an_error_does_not():
    assert judge(TANH, scaled(1 + 2**-22)).status == "pass"
    assert judge(TANH, scaled(1.0001)).status == "mismatch"
    assert judge(SUM, altered(lambda draw, out: [np.asarray(np.cumsum(draw.operands[0].values)[-1])])).status == "pass"
    assert judge(SUM, scaled(1.01)).status == "mismatch"


def test_bitwise_allows_no_rounding():
    assert judge(TANH, scaled(1 + 2**-22), tolerances={"*": Tolerance(bitwise=True)}).status == "mismatch"


def test_another_valid_answer_passes():
    case = 'paddle.linalg.eigh(Tensor([4, 4],"float64"), )'

    def flipped(draw, enter, seed):
        outcome = eager.run(draw, enter, seed)
        outcome.outputs[1] = -outcome.outputs[1]
        return outcome

    trial = Trial(draw_of(case).without_gradients(), source(case), Settings(), lambda stage: None)
    assert against_eager.check(trial, flipped).verdict.status == "pass"


def test_the_message_says_when_eager_is_the_wrong_side(plant):
    plant("paddle.tanh", lambda real, x: real(x) + 1)
    verdict = judge(TANH, altered(lambda draw, out: [np.tanh(draw.operands[0].values)]))
    assert (verdict.status, verdict.message.partition(":")[0]) == ("mismatch", "eager Paddle is the wrong side")
    assert judge(TANH, scaled(1 + 2**-22)).status == "pass"
    assert "wrong too" in judge(TANH, scaled(2)).message


def test_a_failure_of_eager_is_not_the_subjects(plant):
    def fail(real, x):
        raise RuntimeError("broken")

    plant("paddle.tanh", fail)
    stages = []
    verdict = judge(TANH, eager.run, stages)
    assert (verdict.status, set(stages)) == ("reference_error", {Stage.REFERENCE})
    assert judge('paddle.reshape(Tensor([4],"float32"), list[3,], )', eager.run).status == "invalid"


def test_refusing_a_call_that_eager_accepts_is_a_finding():
    def refuse(draw, enter, seed):
        raise Failure(Status.INVALID, Stage.FORWARD, "TypeError: no")

    assert judge(TANH, refuse).status == "paddle_error"


def test_other_random_numbers_are_judged_by_their_distribution():
    def reseeded(power):
        def run(draw, enter, seed):
            outcome = eager.run(draw, enter, 1 + (draw.key if seed is None else seed))
            outcome.outputs[0] = outcome.outputs[0] ** power
            return outcome

        return run

    assert judge("paddle.rand(list[900,], )", reseeded(1)).status == "pass"
    assert "wrong distribution" in judge("paddle.rand(list[900,], )", reseeded(2)).message
