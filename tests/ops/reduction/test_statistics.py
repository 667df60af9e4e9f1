import math

import numpy as np
import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status

VALUES = np.random.default_rng(0).normal(size=(3, 4, 6))
WITH_NAN = np.where(VALUES > 1, np.nan, VALUES)


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_quantiles_agree_with_numpy(name, method):
    result = convert(f"paddle.{name}")(torch.tensor(WITH_NAN), [0.0, 0.37, 1.0], [2], True, method)
    np.testing.assert_allclose(result, getattr(np, name)(WITH_NAN, [0, 0.37, 1], 2, method=method, keepdims=True))


@pytest.mark.parametrize("name", ["median", "nanmedian"])
def test_medians_agree_with_numpy(name):
    np.testing.assert_allclose(convert(f"paddle.{name}")(torch.tensor(WITH_NAN), 1), getattr(np, name)(WITH_NAN, 1))


def test_torchs_names_make_the_median_the_lower_middle():
    median, x = convert("paddle.median"), torch.tensor([4.0, 1, 2, 3])
    assert median(x, axis=0) == median(x, dim=0, mode="avg") == 2.5
    assert median(x, dim=0) == (2, 2)
    assert median(input=x) == 2


def test_quantiles_that_paddle_gets_wrong():
    quantile = convert("paddle.quantile")
    assert quantile(torch.tensor([1, 2, 4]), 0.7, interpolation="lower") == 2
    assert quantile(torch.tensor([1.0, 2, 4]), [0.5]).tolist() == [2]
    assert quantile(torch.tensor([1, math.inf]), 1) == math.inf
    assert quantile(torch.tensor([-math.inf, 0]), 0.3) == -math.inf


@pytest.mark.parametrize(("q", "status"), [(0.1, "pass"), (0.5, "mismatch")])
def test_only_a_rounded_position_may_fall_either_way(plant, q, status):
    plant("paddle.quantile", lambda real, x, q, **kwargs: real(x, q + 1e-9, **kwargs))
    assert_status(f'paddle.quantile(Tensor([31],"float64"), {q}, interpolation="higher", )', status)


def test_variance_with_a_fractional_correction():
    result = convert("paddle.var")(torch.tensor(VALUES), [0, 2], correction=0.3)
    np.testing.assert_allclose(result, VALUES.var((0, 2), ddof=0.3))


def test_std_of_equal_elements_has_a_gradient():
    x = torch.ones(2, requires_grad=True)
    convert("paddle.std")(x).backward()
    assert x.grad.tolist() == [0, 0]
