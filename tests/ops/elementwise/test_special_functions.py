import math

import mpmath
import pytest
import torch

from apitest.paddle2torch import convert


def double(value):
    return torch.tensor(value, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("point", [-1.3, 0.4, 7.0])
def test_polygamma_and_its_derivative_have_full_precision(order, point):
    x = double(point)
    result = convert("paddle.polygamma")(x, order)
    result.backward()
    assert result.item() == pytest.approx(float(mpmath.polygamma(order, point)), rel=1e-13)
    assert x.grad.item() == pytest.approx(float(mpmath.polygamma(order + 1, point)), rel=1e-13)


@pytest.mark.parametrize("order", [0, 1])
def test_bessel_functions_reach_the_end_of_float32(order):
    result = convert(f"paddle.i{order}")(torch.tensor([90, math.inf]))
    assert result.tolist() == pytest.approx([float(mpmath.besseli(order, 90)), math.inf])


def test_multigammaln():
    expected = math.log(math.pi) / 2 + math.lgamma(3) + math.lgamma(2.5)
    assert convert("paddle.multigammaln")(double(3.0), 2).item() == pytest.approx(expected)


def test_gammaincc_broadcasts_and_vanishes_at_infinity():
    result = convert("paddle.gammaincc")(torch.tensor([1.0]), torch.tensor([2, math.inf]))
    assert result.tolist() == pytest.approx([math.exp(-2), 0])
