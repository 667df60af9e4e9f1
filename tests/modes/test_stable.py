import itertools

import paddle
import pytest

from tests.support import assert_status

ABS = 'paddle.abs(Tensor([64],"float32"), )'


def test_the_call_is_really_repeated(plant):
    calls = []
    plant("paddle.abs", lambda real, x: calls.append(x.numpy().tobytes()) or real(x))
    result = assert_status(ABS, "pass", mode="stable")
    assert len(calls) == result.measures["runs"] == 5
    assert len(set(calls)) == 1


def test_a_last_bit_that_changes_in_the_last_run_is_found(plant):
    runs = itertools.count(1)
    plant("paddle.abs", lambda real, x: real(x) * (1 + 1.2e-7 * (next(runs) == 5)))
    result = assert_status(ABS, "mismatch", mode="stable")
    assert result.stage == "forward"
    assert 0 < result.measures["spread"] < 1e-6


def test_a_gradient_that_changes_is_found(plant):
    runs = itertools.count(1)
    plant("paddle.abs", lambda real, x: real(x) + (x - x.detach()) * next(runs))
    assert "gradient of tensor 1 differs" in assert_status(ABS, "mismatch", mode="stable").message


def test_reading_fresh_memory_is_found(plant):
    plant("paddle.abs", lambda real, x: real(x) + paddle.empty(x.shape))
    assert "fresh memory" in assert_status(ABS, "mismatch", mode="stable").message


def test_an_error_in_a_later_run_is_found(plant):
    runs = iter([1, 1])
    plant("paddle.abs", lambda real, x: real(x) * next(runs))
    assert "run 3 raised" in assert_status(ABS, "paddle_error", mode="stable").message


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ('paddle.nn.functional.dropout(Tensor([64],"float32"), 0.5, )', "pass"),
        ('paddle.empty_like(Tensor([64],"float32"), )', "invalid"),
    ],
)
def test_outputs_that_are_not_determined(text, status):
    assert_status(text, status, mode="stable")
