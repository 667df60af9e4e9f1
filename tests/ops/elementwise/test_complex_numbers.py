import math

import pytest
import torch

from apitest.paddle2torch import convert


def test_polar_is_linear_in_a_negative_length():
    length = torch.tensor(-2.0, requires_grad=True)
    convert("paddle.polar")(length, torch.tensor(0.5)).real.backward()
    assert length.grad.item() == pytest.approx(math.cos(0.5))


def test_as_complex_takes_any_strides():
    assert convert("paddle.as_complex")(torch.tensor([[1.0, 2], [3, 4]]).T).tolist() == [1 + 3j, 2 + 4j]
