import numpy as np
import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status

interpolate = convert("paddle.nn.functional.interpolate")


@pytest.mark.parametrize(
    ("settings", "sources"),
    [
        ({"size": [4]}, [-0.125, 0.625, 1.375, 2.125]),
        ({"size": [4], "align_mode": 1}, [0, 0.75, 1.5, 2.25]),
        ({"size": [4], "align_corners": True}, [0, 2 / 3, 4 / 3, 2]),
        ({"scale_factor": 1.6, "align_mode": 1}, [0, 0.625, 1.25, 1.875]),
        ({"scale_factor": 1.6, "align_mode": 1, "recompute_scale_factor": True}, [0, 0.75, 1.5, 2.25]),
        ({"size": [1]}, [1]),
    ],
)
def test_linear_reads_the_documented_coordinates(settings, sources):
    row = [10.0, 50.0, 20.0]
    out = interpolate(torch.tensor([[row]], dtype=torch.float64), mode="linear", **settings)
    np.testing.assert_allclose(out.flatten(), np.interp(sources, range(3), row), rtol=1e-14)


@pytest.mark.parametrize("align_corners", [False, True])
def test_bicubic_agrees_with_torchs_own(align_corners):
    x = torch.arange(20, dtype=torch.float64).sin().reshape(1, 1, 4, 5)
    settings = {"size": [7, 3], "mode": "bicubic", "align_corners": align_corners}
    torch.testing.assert_close(interpolate(x, **settings), torch.nn.functional.interpolate(x, **settings))


def test_one_output_pixel_is_the_centre():
    assert interpolate(torch.arange(16.0).reshape(1, 1, 4, 4), size=[1, 1], mode="bilinear").item() == 7.5


@pytest.mark.parametrize(
    "settings", [{"size": [2, 3], "mode": "area"}, {"scale_factor": 0.5, "recompute_scale_factor": True}]
)
def test_channels_last_are_left_alone(settings):
    assert interpolate(torch.ones(1, 4, 6, 5), data_format="NHWC", **settings).shape == (1, 2, 3, 5)


def test_integer_pixels_are_blended():
    x = torch.tensor([[[10, 50, 20]]], dtype=torch.uint8)
    assert interpolate(x, size=[5], mode="linear", align_corners=True).tolist() == [[[10, 30, 50, 35, 20]]]


@pytest.mark.parametrize("api", ["interpolate", "upsample"])
@pytest.mark.parametrize(
    ("rows", "status"),
    [
        (np.arange(46) * 14 // 46, "pass"),
        # Here row 23 falls just short of 7.
        ((np.arange(46, dtype=np.float32) * np.float32(14 / 46)).astype(int), "pass"),
        ((np.arange(46) * 14 + 7) // 46, "mismatch"),
    ],
)
def test_nearest_may_round_a_whole_coordinate_down_but_no_more(plant, api, rows, status):
    import paddle

    plant(f"paddle.nn.functional.{api}", lambda real, x, size: x.index_select(paddle.to_tensor(rows), 2))
    assert_status(f'paddle.nn.functional.{api}(Tensor([1, 2, 14, 3],"float32"), size=list[46,3,], )', status)


def test_affine_grid_with_a_single_row_is_finite():
    grid = convert("paddle.nn.functional.affine_grid")(torch.tensor([[[1.0, 0, 0], [0, 0, 0.5]]]), [1, 1, 1, 2])
    assert grid.flatten().tolist() == [-1, 0.5, 1, 0.5]


def test_border_gradient_on_the_last_pixel_is_between_its_slopes():
    grid = torch.tensor([[[[1.0, 0.0]]]], requires_grad=True)
    convert("paddle.nn.functional.grid_sample")(torch.tensor([[[[5.0, 6.0]]]]), grid, padding_mode="border").backward()
    assert 0 <= grid.grad[0, 0, 0, 0] <= 0.5
