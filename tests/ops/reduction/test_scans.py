import math

import pytest
import torch

from apitest.paddle2torch import convert


def test_cumsum_widens_integers_except_in_place():
    x = torch.tensor([[1, 2], [3, 4]], dtype=torch.int32)
    assert convert("paddle.cumsum")(x).dtype == torch.int64
    convert("paddle.cumsum_")(x)
    assert (x.tolist(), x.dtype) == ([1, 3, 6, 10], torch.int32)


def test_logcumsumexp_starts_with_the_first_element():
    assert convert("paddle.logcumsumexp")(torch.tensor([-math.inf, 0])).tolist() == [-math.inf, 0]


def test_trapezoid_keeps_the_digits_of_dx():
    y = torch.tensor([1, 2], dtype=torch.float64)
    assert convert("paddle.trapezoid")(y, dx=0.1).item() == pytest.approx(0.15, rel=1e-15, abs=0)


def test_cumulative_trapezoid_along_the_first_axis():
    y, x = torch.tensor([[1.0, 0], [3, 2], [5, 2]]), torch.tensor([0.0, 1, 3])
    assert convert("paddle.cumulative_trapezoid")(y, x, axis=0).tolist() == [[2, 1], [10, 5]]
