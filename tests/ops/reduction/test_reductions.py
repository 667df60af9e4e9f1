import math

import numpy as np
import pytest
import torch

from apitest.paddle2torch import InvalidCall, convert
from tests.support import assert_status, draw_of


@pytest.mark.parametrize(
    ("given", "expected"), [(torch.bool, torch.int64), (torch.int32, torch.int64), (torch.int8, torch.int8)]
)
def test_sum_widens_only_bool_and_int32(given, expected):
    assert convert("paddle.sum")(torch.ones(3, dtype=given)).dtype == expected


def test_sum_takes_keepdim_and_dtype_in_either_order():
    for arguments in (("float64", True), (True, "float64")):
        result = convert("paddle.sum")(torch.ones(2, 3), 1, *arguments)
        assert (result.tolist(), result.dtype) == ([[3], [3]], torch.float64)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2], 1),
        ([-1, -2], -1),
        ([5, -6], 0),
        ([-5, 12], 3),
        ([2**63 - 1, 2**63 - 3], 2**63 - 2),
        ([-(2**63)] * 3, -(2**63)),
    ],
)
def test_mean_of_integers_is_exact_and_rounds_toward_zero(values, expected):
    assert convert("paddle.mean")(torch.tensor(values)).item() == expected


def test_prod_over_several_axes():
    values = np.arange(1.0, 25).reshape(2, 3, 4)
    result = convert("paddle.prod")(torch.tensor(values), [-1, 0], True)
    np.testing.assert_allclose(result, values.prod((0, 2), keepdims=True))


@pytest.mark.parametrize(("values", "gradient"), [([2.0, 0, 4], [0, 8, 0]), ([1 + 2j, 3 + 1j], [3 - 1j, 1 - 2j])])
def test_gradient_of_prod(values, gradient):
    x = torch.tensor(values, requires_grad=True)
    convert("paddle.prod")(x).real.backward()
    np.testing.assert_allclose(x.grad, gradient, rtol=1e-6)


def test_nan_gradient_of_prod_at_zero_is_caught(plant):
    plant("paddle.prod", lambda real, x: x.abs().log().sum().exp() * real(x.sign().detach()))
    case = 'paddle.prod(Tensor([3],"float64"), )'
    assert_status(case, "pass")
    assert "zeros" in assert_status(case, "mismatch", "special").message


def test_logsumexp_of_infinities():
    x = torch.tensor([[math.inf, 0], [-math.inf, -math.inf]])
    assert convert("paddle.logsumexp")(x, 1).tolist() == [math.inf, -math.inf]


def test_an_empty_axis_has_no_maximum():
    assert convert("paddle.max")(torch.ones(0, 2), 1).shape == (0,)
    with pytest.raises(InvalidCall):
        convert("paddle.max")(torch.ones(0, 2), 0)


@pytest.mark.parametrize("name", ["all", "any"])
def test_long_rows_give_both_truth_values(name):
    values = draw_of(f'paddle.{name}(Tensor([40, 200],"bool"), 1, )').operands[0].values
    assert 5 < getattr(values, name)(1).sum() < 35


def test_a_long_product_stays_in_range():
    values = draw_of('paddle.prod(Tensor([5000],"float32"), )').operands[0].values
    assert 1e-4 < abs(values.prod()) < 1e4


def test_nan_is_there_to_be_skipped_but_fills_no_row():
    is_nan = np.isnan(draw_of('paddle.nanmean(Tensor([90, 2],"float32"), 1, )').operands[0].values)
    assert is_nan.any()
    assert not is_nan.all(1).any()
