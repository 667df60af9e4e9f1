import math

import pytest
import torch

from apitest.paddle2torch import InvalidCall, convert
from tests.support import assert_status


@pytest.mark.parametrize(
    ("value", "dtype", "expected", "expected_dtype"),
    [
        (7, None, 7.0, torch.float32),
        (True, None, True, torch.bool),
        (0.1j, None, 0.1j, torch.complex128),
        ("0.1", "float64", 0.1, torch.float64),
        (-2.7, "int32", -2, torch.int32),
        (1e40, "float32", math.inf, torch.float32),
    ],
)
def test_full(value, dtype, expected, expected_dtype):
    result = convert("full")([2], value, dtype)
    assert (result.tolist(), result.dtype) == ([expected] * 2, expected_dtype)


def test_full_like_keeps_every_bit_of_an_integer_and_refuses_one_out_of_range():
    assert convert("full_like")(torch.tensor(0), 2**53 + 1).item() == 2**53 + 1
    with pytest.raises(InvalidCall):
        convert("full_like")(torch.tensor(0.0), 1e40)


def test_empty_is_judged_by_its_shape_and_dtype_alone(plant):
    plant("paddle.empty", lambda real, shape: real(shape[::-1]).fill_(5))
    assert_status("paddle.empty(list[3,3,], )", "pass")
    assert_status("paddle.empty(list[2,3,], )", "mismatch")
