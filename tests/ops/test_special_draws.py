"""Special values stay where the answer is fixed, in the less usual dtypes too."""

import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status


@pytest.mark.parametrize(
    "call",
    [
        'nn.functional.linear(Tensor([30, 1],"int64"), Tensor([1, 2],"int64"), Tensor([2],"int64"))',
        'incubate.nn.functional.fused_matmul_bias(Tensor([7, 5],"int64"), Tensor([5, 6],"int64"))',
        'tensordot(Tensor([2, 3],"int64"), Tensor([4],"int64"), 0)',
        'Tensor.__pow__(Tensor([3, 9],"complex64"), 1.7)',
        'nn.functional.hardswish(Tensor([131],"complex64"))',
        'sparse.sin(Tensor([5, 6],"int32"))',
        'sparse.isnan(Tensor([5, 6],"float16"))',
        'nn.functional.fractional_max_pool2d(Tensor([2, 3, 32, 32],"float32"), 3)',
    ],
)
def test_a_right_kernel_passes(call):
    assert_status(f"paddle.{call}", "pass", "special")


def test_the_real_part_chooses_the_piece_of_a_complex_hardswish():
    x = torch.tensor([-4 + 1j, 6j, 4 + 1j])
    assert convert("paddle.nn.functional.hardswish")(x).tolist() == [0, -6 + 3j, 4 + 1j]
