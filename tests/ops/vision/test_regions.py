import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status

ONE = torch.tensor([1])
IMAGE = torch.arange(16.0).reshape(1, 1, 4, 4)


def test_roi_align_does_not_widen_a_small_aligned_box():
    x = torch.ones(1, 1, 2, 2, requires_grad=True)
    convert("paddle.vision.ops.roi_align")(x, torch.tensor([[0.5, 0.5, 1, 1]]), ONE, 1).backward()
    assert x.grad.flatten().tolist() == [0.5625, 0.1875, 0.1875, 0.0625]


def test_roi_pool_is_zero_outside_the_image():
    out = convert("paddle.vision.ops.roi_pool")(IMAGE, torch.tensor([[2.0, 0, 5, 3]]), ONE, 2)
    assert out.flatten().tolist() == [7, 0, 15, 0]


def test_psroi_pool_reads_each_bin_from_its_own_channel():
    x = IMAGE + 100 * torch.arange(4.0).reshape(1, 4, 1, 1)
    out = convert("paddle.vision.ops.psroi_pool")(x, torch.tensor([[0.0, 0, 3, 0]]), ONE, (1, 2))
    assert out.flatten().tolist() == [0.5, 102.5, 200.5, 302.5]


def test_deformable_offsets_are_down_then_across():
    offset = torch.tensor([1.0, 0.5]).reshape(1, 2, 1, 1).expand(1, 2, 4, 4)
    out = convert("paddle.vision.ops.deform_conv2d")(IMAGE, offset, torch.ones(1, 1, 1, 1))
    assert out[0, 0, 0].tolist() == [4.5, 5.5, 6.5, 3.5]
    assert not out[0, 0, 3].any()


def test_a_far_row_of_a_deformable_convolution_has_the_rounding_of_its_coordinate():
    assert_status(
        'paddle.vision.ops.deform_conv2d(Tensor([1, 2, 4317, 2],"float64"), Tensor([1, 2, 2159, 2],"float64"), '
        'Tensor([4, 1, 1, 1],"float64"), bias=Tensor([4],"float64"), stride=2, padding=list[0,1,], '
        "dilation=list[2,2,], groups=2, )",
        "pass",
    )


@pytest.mark.parametrize(("factor", "status"), [(1.0, "pass"), (1.01, "mismatch")])
def test_beside_an_open_nan_coordinates_are_rounded_as_in_a_plain_draw(plant, factor, status):
    plant("paddle.vision.ops.deform_conv2d", lambda real, x, *rest: real(x * (factor if x.isnan().any() else 1), *rest))
    tensors = 'Tensor([1, 1, 2, 900],"float32"), Tensor([1, 2, 2, 900],"float32"), Tensor([1, 1, 1, 1],"float32"), '
    assert_status(f"paddle.vision.ops.deform_conv2d({tensors})", status, "special")
