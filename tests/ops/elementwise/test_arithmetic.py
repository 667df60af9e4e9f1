import math

import pytest
import torch
from torch import tensor

from apitest.paddle2torch import InvalidCall, convert
from tests.support import assert_status, check

SMALLEST = tensor([-(2**31), 7], dtype=torch.int32)
MINUS_ONE = tensor([-1], dtype=torch.int32)


@pytest.mark.parametrize(
    ("api", "args", "expected"),
    [
        ("remainder", (SMALLEST, MINUS_ONE), [0, 0]),
        ("remainder", (tensor([-7, 7]), tensor([3, -3])), [2, -2]),
        ("floor_divide", (SMALLEST, MINUS_ONE), [-(2**31), -7]),
        ("floor_divide", (tensor([-7, 7]), 2), [-4, 3]),
        ("pow", (tensor([4, 9]), 0.5), [2, 3]),
        ("pow", (tensor([1, -1, 2]), -1), [1, -1, 0]),
        ("pow", (tensor([3415]), tensor([5])), [3415**5]),
        ("pow", (tensor([-math.inf]), 3), [-math.inf]),
        ("pow", (tensor([-0.0, -math.inf]), -0.5), [math.inf, 0]),
        ("pow", (tensor([-math.inf]), 0.5), [math.inf]),
        ("scale", (tensor([4, -6]), 0.5), [2, -3]),
        ("scale", (tensor([1.0, -3.0]), 2.0, 1.0, False, "relu"), [4, 0]),
        ("copysign", (tensor([3, -(2**53) - 1]), -0.5), [-3, -(2**53) - 1]),
        ("fmax", (tensor([2**53 + 1]), tensor([0])), [2**53 + 1]),
        ("lcm", (tensor([65536, 0], dtype=torch.int32), tensor([-65536, 0], dtype=torch.int32)), [65536, 0]),
        ("hypot", (tensor([60000], dtype=torch.int32), tensor([80000], dtype=torch.int32)), [100000]),
        ("ldexp", (tensor([2.0**-30, 0]), tensor([130])), [2.0**100, 0]),
        ("logaddexp", (tensor([-math.inf, math.inf]),) * 2, [-math.inf, math.inf]),
        ("heaviside", (tensor([-1.0, 0, 2]), tensor([0.5])), [0, 0.5, 1]),
        ("clip", (tensor([math.inf, -1]), 0), [math.inf, 0]),
        ("clip", (tensor([1, 5]), 1.5, 3.5), [1.5, 3.5]),
        ("clip_", (tensor([-20, 5]), -9), [-9, 5]),
        ("increment", (tensor([0.0], dtype=torch.float64), 0.1), [0.1]),
    ],
)
def test_right_value(api, args, expected):
    assert convert(f"paddle.{api}")(*args).tolist() == expected


def test_atan2_of_integers_is_float64():
    assert convert("paddle.atan2")(tensor(1), tensor(2)).item() == pytest.approx(math.atan(0.5), rel=1e-15)


def test_dividing_integers_by_zero_has_no_meaning():
    with pytest.raises(InvalidCall):
        convert("paddle.floor_divide")(tensor([1]), 0)


NEXTAFTER = 'paddle.nextafter(Tensor([9],"float32"), Tensor([9],"float32"), )'


def test_nextafter_passes():
    assert_status(NEXTAFTER, "pass", "special")


def test_nextafter_that_takes_no_step_is_caught(plant):
    plant("paddle.nextafter", lambda real, x, y: x.clone())
    assert_status(NEXTAFTER, "mismatch")


def test_an_activation_with_no_kernel_for_the_dtype_is_unsupported():
    assert_status('paddle.scale(Tensor([5],"bfloat16"), 2.0, act="relu", )', "unsupported")


def test_lerp_takes_a_whole_weight():
    assert convert("lerp")(torch.tensor([1.0]), torch.tensor([4.0]), 2).tolist() == [7]


def test_a_quotient_may_round_to_a_whole_number_before_it_is_truncated():
    case = 'paddle.divide(Tensor([8000],"float32"), Tensor([],"float32"), rounding_mode="trunc", )'
    assert_status(case, "pass", "special")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_a_remainder_is_exact_where_the_quotient_overflows(dtype):
    x, y = (torch.linspace(-0.9, 0.9, 64).double() * torch.finfo(dtype).max).to(dtype), tensor([0.3], dtype=dtype)
    expected = tensor([value % y.item() for value in x.tolist()], dtype=dtype)
    assert convert("remainder")(x, y).tolist() == expected.tolist()


def test_the_gradient_of_a_remainder_may_be_that_across_a_jump_within_rounding(plant):
    # Among so many quotients, some round up to a whole number.
    case = 'paddle.remainder(Tensor([1],"float32"), Tensor([40000],"float32"), )'
    assert_status(case, "pass", "special")
    plant("paddle.remainder", lambda real, x, y: real(x, y) + (y - y.detach()))
    assert "gradient of tensor 2" in assert_status(case, "mismatch").message


def test_a_quotient_is_not_rounded_to_16_bits_before_it_is_truncated():
    x, y = tensor([1.0, 0.2001953125], dtype=torch.bfloat16)
    assert convert("divide")(x, y, rounding_mode="trunc").item() == 4


def test_a_real_base_of_a_complex_power_is_not_zero(plant):
    bases = []
    plant("paddle.Tensor.__pow__", lambda real, x, y: bases.append(x.numpy()) or real(x, y))
    check('paddle.Tensor.__pow__(Tensor([6],"float64"), Tensor([1],"complex128"), )', "special")
    assert bases
    assert all(base.all() for base in bases)
