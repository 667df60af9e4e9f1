"""Each further special draw passes on a right kernel, and shows a fault of its kind."""

import math

import numpy as np
import paddle
import pytest

from apitest.core.settings import Settings
from apitest.generate.variations import draws
from apitest.modes.loading import source_of
from tests.support import assert_status, check, source


def failing(text):
    return {draw.name for draw in check(text, "special").draws if draw.status != "pass"}


def via(dtype):
    return lambda real, *tensors: real(*(tensor.astype(dtype) for tensor in tensors)).astype(tensors[0].dtype)


def one_pass_layer_norm(real, x, shape):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) / ((x * x).mean(-1, keepdim=True) - mean * mean + 1e-5).sqrt()


def one_pass_gradient(real, x, shape):
    wrong = one_pass_layer_norm(real, x, shape)
    return real(x, shape).detach() + (wrong - wrong.detach())


def starting_at(first):
    return lambda real, x, axis: paddle.maximum(real(x, axis), paddle.full([], first, x.dtype))


def overflowing(real, x):
    return real(x * 2) / 2


def skipping_the_last_nan(real, x):
    flat = x.flatten()
    return real(paddle.concat([flat[:-1], paddle.where(flat[-1:].isnan(), paddle.zeros([1]), flat[-1:])]))


LAYER_NORM = 'nn.functional.layer_norm(Tensor([3, 40],"float32"), list[40,])'


@pytest.mark.parametrize(
    ("call", "fault", "draw"),
    [
        (LAYER_NORM, one_pass_layer_norm, "offset"),
        (LAYER_NORM, one_pass_gradient, "offset"),
        ('max(Tensor([9, 40],"float32"), 1)', starting_at(0), "negative and sorted"),
        *((f'max(Tensor([5, 6, 7],"float32"), {axis})', starting_at(-3e38), "rows of -inf") for axis in range(3)),
        ('max(Tensor([40],"float32"), 0)', starting_at(-3e38), "all -inf"),
        ('max(Tensor([9, 40],"float64"), 1)', starting_at(-3e38), "beyond float32"),
        ('sign(Tensor([40],"float64"))', via("float32"), "below float32"),
        ('abs(Tensor([40],"float32"))', overflowing, "all near the maximum"),
        ('abs(Tensor([40],"float64"))', overflowing, "ends near the maximum"),
        ('sum(Tensor([40],"float32"))', skipping_the_last_nan, "nan last"),
        ('reciprocal(Tensor([5, 8],"float32"))', lambda real, x: real(x + paddle.zeros([1])), "rows of -0.0"),
        ('outer(Tensor([5],"int64"), Tensor([6],"int64"))', via("float64"), "big products"),
        ('outer(Tensor([5],"int32"), Tensor([6],"int32"))', via("float32"), "one big integer"),
        ('argmax(Tensor([40],"int64"))', via("float64"), "big integers"),
        (
            'multiply(Tensor([9],"float32"), Tensor([9],"float32"))',
            lambda real, x, y: real(x, y.detach() if x is y else y),
            "same tensor",
        ),
    ],
)
def test_a_draw_shows_its_fault(plant, call, fault, draw):
    text = f"paddle.{call}"
    assert draw not in failing(text)
    plant(text.partition("(")[0], fault)
    assert draw in failing(text)


def test_float64_near_its_maximum_is_judged_where_torch_overflows_too():
    assert "ends near the maximum" in failing('paddle.nn.functional.gelu(Tensor([40],"float64"))')


RELU = 'paddle.nn.functional.relu(Tensor([40],"float32"))'
OPEN_NAN = {"open nan first", "open nan in the middle", "open nan last"}


@pytest.mark.parametrize(
    ("answer", "fails"), [(math.nan, False), (0.0, False), (123.0, True), (-1.0, True), (math.inf, True)]
)
def test_relu_of_nan_is_nan_or_zero(plant, answer, fails):
    plant("paddle.nn.functional.relu", lambda real, x: paddle.where(x.isnan(), paddle.full_like(x, answer), real(x)))
    assert failing(RELU) == (OPEN_NAN if fails else set())


def test_a_nan_left_open_must_not_spoil_other_elements(plant):
    plant("paddle.nn.functional.relu", lambda real, x: real(x) * (math.nan if x.isnan().any() else 1))
    assert failing(RELU) == OPEN_NAN


@pytest.mark.parametrize(("stand_in", "fails"), [(-1e30, False), (7.0, True)])
def test_a_window_may_skip_its_nan(plant, stand_in, fails):
    def pool(real, x, size):
        return real(paddle.where(x.isnan(), paddle.full_like(x, stand_in), x), size)

    plant("paddle.nn.functional.max_pool1d", pool)
    found = failing('paddle.nn.functional.max_pool1d(Tensor([2, 3, 8],"float32"), 2)')
    assert found & OPEN_NAN == (OPEN_NAN if fails else set())


@pytest.mark.parametrize(("shift", "fails"), [(0.0, False), (0.5, True)])
def test_a_broadcast_nan_may_be_dropped_by_hinges_of_both_signs(plant, shift, fails):
    plant("paddle.nn.functional.margin_ranking_loss", lambda real, x, *rest: real(x, *rest) + shift * x.isnan().item())
    tensors = 'Tensor([],"float64"), Tensor([28],"float64"), Tensor([28],"float64")'
    assert ("open nan first" in failing(f"paddle.nn.functional.margin_ranking_loss({tensors})")) == fails


def test_a_maximum_of_differences_may_skip_a_nan_but_nothing_else():
    found = failing('paddle.cdist(Tensor([3, 2],"float64"), Tensor([40, 2],"float64"), p=math.inf, )')
    assert "open nan first" not in found
    assert "open nan in the middle" in failing('paddle.pdist(Tensor([4, 1051],"float32"), p=math.inf, )')


def test_negative_values_are_judged_like_plain_ones():
    case = 'paddle.fft.hfft2(Tensor([401, 377],"float32"), s=list[378,803,], axes=list[-1,-2,], norm="ortho", )'
    assert_status(case, "pass", "special with special values (negative and sorted)")


def test_a_draw_has_one_number_in_every_mode():
    given = source(RELU)
    notes = [draw.note for draw in draws(given, "special")]
    in_graph = [draw.note for draw in draws(source_of(given.case, given.text, Settings(mode="static")), "special")]
    assert notes[: len(in_graph)] == in_graph
    assert notes[11:13] == ["with special values (inf)", "with special values (offset)"]
    assert not any("open" in note or "maximum" in note for note in in_graph)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_big_integers_give_results_that_fit(dtype):
    text = f'paddle.matmul(Tensor([4, 50],"{dtype}"), Tensor([50, 3],"{dtype}"))'
    big = [draw for draw in draws(source(text), "special") if draw.special == "big integers"]
    assert len(big) == 2
    for draw in big:
        x, y = (operand.values.astype(object) for operand in draw.operands)
        assert (2**24 if dtype == "int32" else 2**53) < np.abs(x @ y).max() <= np.iinfo(dtype).max
