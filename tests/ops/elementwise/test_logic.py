import math

import pytest
import torch
from torch import tensor

from apitest.paddle2torch import convert
from tests.support import assert_status


@pytest.mark.parametrize(
    ("api", "args", "expected"),
    [
        ("equal", (tensor([2]), 2.5), [False]),
        ("equal", (tensor([1e-20]), tensor([0.0])), [False]),
        ("less_than", (tensor([1 + 1j, 1 + 2j, 2]), tensor([1 + 2j, 1 + 1j, 1 + 5j])), [True, False, False]),
        ("isclose", (tensor([1, -math.inf, math.inf]), torch.full([3], math.inf)), [False, False, True]),
        ("isclose", (tensor([1.0, 2.0]), tensor([2.0, 1.0]), 0.5, 0.0), [True, False]),
        ("bitwise_right_shift", (*tensor([[-5, -5, -5, 5], [0, 1, 9, 1]], dtype=torch.int8), False), [-5, 125, 0, 2]),
        ("where", (tensor([False]), tensor([1.0], dtype=torch.float64), 0.1), [0.1]),
        ("where", (tensor([True, False]), tensor([1.5]), 0), [1.5, 0]),
    ],
)
def test_right_value(api, args, expected):
    assert convert(f"paddle.{api}")(*args).tolist() == expected


def test_bitwise_functions_fill_out():
    out = tensor([0])
    convert("paddle.bitwise_and")(tensor([6]), tensor([3]), out=out)
    assert out.tolist() == [2]


def test_where_in_place_writes_to_its_second_argument():
    assert_status('paddle.where_(Tensor([6],"bool"), Tensor([6],"float32"), Tensor([6],"float32"), )', "pass")


@pytest.mark.parametrize(
    ("api", "arguments", "fault"),
    [
        ("less_equal", 'Tensor([3, 9],"float32"), Tensor([9],"float32")', lambda real, x, y: x < y),
        ("isclose", 'Tensor([40],"float64"), Tensor([40],"float64")', lambda real, x, y: x == y),
        ("logical_or", 'Tensor([40],"float32"), Tensor([40],"float32")', lambda real, x, y: x == x),
        ("isnan", 'Tensor([9],"float32")', lambda real, x: x < x),
        ("signbit", 'Tensor([9],"float32")', lambda real, x: x < 0),
    ],
)
def test_plain_inputs_reach_the_rare_answer(plant, api, arguments, fault):
    plant(f"paddle.{api}", fault)
    assert_status(f"paddle.{api}({arguments}, )", "mismatch")
