import math

import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status


def test_integers_round_to_tens():
    assert convert("paddle.round")(torch.tensor([17, 14, -16, 25, 35]), -1).tolist() == [20, 10, -20, 20, 40]


def test_frexp_gives_the_exponent_as_a_float():
    mantissa, exponent = convert("paddle.frexp")(torch.tensor([12.0, 0.0]))
    assert (mantissa.tolist(), exponent.tolist(), exponent.dtype) == ([0.75, 0], [4, 0], torch.float32)


def test_reciprocal_of_a_complex_infinity_is_zero():
    assert convert("paddle.reciprocal")(torch.tensor([complex(-math.inf, 0)])).item() == 0


def test_nan_to_num_defaults_to_the_ends_of_the_range():
    result = convert("paddle.nan_to_num")(torch.tensor([math.nan, math.inf, -math.inf, 2]), 1.0, neginf=-7.0)
    assert result.tolist() == [1, torch.finfo(torch.float32).max, -7, 2]


def test_complex_acosh_has_the_derivative_of_its_principal_branch():
    z = torch.tensor(-1 + 1j, dtype=torch.complex128, requires_grad=True)
    convert("paddle.acosh")(z).real.backward()
    assert z.grad.item() == pytest.approx((1 / ((-2 + 1j) ** 0.5 * 1j**0.5)).conjugate())


def test_a_midpoint_may_round_away_from_zero(plant):
    plant("paddle.round", lambda real, x: x.sign() * (x.abs().double() + 0.5).floor().float())
    assert_status('paddle.round(Tensor([40],"float32"), )', "pass", "special")


def test_rounding_down_is_caught(plant):
    plant("paddle.round", lambda real, x: x.floor())
    assert_status('paddle.round(Tensor([40],"float32"), )', "mismatch")
