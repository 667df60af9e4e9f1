"""The variation `higher-order`."""

import math

import numpy as np
import pytest

from apitest.backends.torch import reference
from apitest.generate.variations import draws
from apitest.results.groups import group_id
from tests.support import assert_status, check, source

X = 'Tensor([2, 3],"float64")'
SIN = f"paddle.sin({X}, )"
PRODUCT = f"paddle.multiply({X}, {X}, )"


def higher(case, status, **settings):
    return assert_status(case, status, "higher-order", **settings)


@pytest.mark.parametrize(
    "case",
    [
        SIN,
        PRODUCT,
        f"paddle.flip({X}, 0, )",
        f"x = {X}; y = x.tanh(); paddle.multiply(x, y, )",
        f"x = {X}; w = {X}; w.stop_gradient = True; paddle.multiply(x, w, )",
        f"paddle.nn.Linear(3, 2, )({X}, )",
        f"paddle.Tensor.contiguous({X}, )",
    ],
)
def test_right_derivatives_pass(case):
    higher(case, "pass")


@pytest.mark.parametrize("mode", ["paddle-only", "stable"])
def test_it_needs_no_reference(mode):
    higher(PRODUCT, "pass", mode=mode)


@pytest.mark.parametrize("mode", ["static", "performance"])
def test_a_mode_with_one_backward_pass_has_no_draws(mode):
    assert check(SIN, "higher-order", mode=mode) is None


def test_a_refused_second_derivative_is_unsupported():
    assert higher(f"paddle.erf({X}, )", "unsupported").message.startswith("second derivative")


def test_a_refusal_for_the_cotangent_does_not_hide_a_dropped_derivative():
    assert "Paddle gave none" in higher('paddle.abs(Tensor([3],"complex128"), )', "mismatch").message


def test_a_refused_third_derivative_leaves_the_pass_of_the_second():
    assert "could not be" in higher(f"paddle.sqrt({X}, )", "pass").message


def test_wrong_derivatives_are_caught_and_grouped_by_order(plant):
    def wrong_at(order):
        """Adds a term that is 0, and whose derivatives are 0 but for that order."""
        plant("paddle.square", lambda real, x: x * x + math.prod([x - x.detach()] * order))
        assert_status(f"paddle.square({X}, )", "pass")
        return higher(f"paddle.square({X}, )", "mismatch")

    second, third = wrong_at(2), wrong_at(3)
    assert second.message.startswith("second derivative for tensor 1")
    assert third.message.startswith("third derivative for tensor 1")
    assert group_id(second) != group_id(third)


def test_a_double_gradient_with_the_wrong_sign_is_caught(plant):
    def faulty(real, x):
        at, step = x.detach(), x - x.detach()
        return real(at) + at.cos() * step + real(at) * step * step / 2

    plant("paddle.sin", faulty)
    assert_status(SIN, "pass")
    assert higher(SIN, "mismatch").message.startswith("second derivative")


def test_a_dropped_double_gradient_is_caught(plant):
    plant("paddle.sin", lambda real, x: real(x.detach()) + x.detach().cos() * (x - x.detach()))
    assert_status(SIN, "pass")
    assert higher(SIN, "mismatch").message.startswith("second derivative for tensor 1")


def test_a_linear_operator_that_cuts_off_its_cotangent_is_caught(plant):
    def faulty(real, x, axis):
        result = real(x, axis)
        result.register_hook(lambda gradient: gradient.detach())
        return result

    plant("paddle.flip", faulty)
    assert "for cotangent 1" in higher(f"paddle.flip({X}, 0, )", "mismatch").message


def test_each_input_is_differentiated_alone_and_beside_the_other():
    seen = {(len(draw.differentiated), draw.through) for draw in draws(source(PRODUCT), "higher-order")}
    assert seen == {(2, None), (2, 0), (2, 1), (1, None)}


def test_the_reference_has_the_third_derivative_of_silu():
    *_, draw = draws(source(f"paddle.nn.functional.silu({X}, )"), "higher-order")
    outcome = reference.run(draw)
    x = draw.operands[0].values
    s = 1 / (1 + np.exp(-x))
    weight = np.prod([level[0] for level in draw.cotangents(outcome.outputs)], axis=0)
    expected = weight * s * (1 - s) * (3 * (1 - 2 * s) + x * (1 - 6 * s + 6 * s * s))
    np.testing.assert_allclose(outcome.gradients[0], expected, rtol=1e-9)
