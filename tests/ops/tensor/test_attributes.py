import math

import pytest
import torch

from apitest.paddle2torch import convert


@pytest.mark.parametrize("value", [-1, -0.5, math.nan, 0, 0.0, 3, -1j])
def test_truth_is_pythons(value):
    assert convert("Tensor.__bool__")(torch.tensor([value])) is bool(value)


def test_conversions_keep_the_value():
    assert convert("Tensor.__complex__")(torch.tensor(0.1, dtype=torch.float64)) == 0.1
    assert convert("tolist")(torch.tensor([1.5], dtype=torch.bfloat16)) == [1.5]


def test_numpy_gives_the_bits_of_bfloat16():
    assert convert("Tensor.numpy")(torch.tensor([1.0], dtype=torch.bfloat16)).tolist() == [0x3F80]


def test_item_indexes_the_tensor_and_not_its_storage():
    x = torch.arange(6).reshape(2, 3).T
    assert (convert("Tensor.item")(x, 1), convert("Tensor.item")(x, 2, 1)) == (3, 5)
