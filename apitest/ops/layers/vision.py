"""The layers of `paddle.vision.ops`."""

from typing import Any

from apitest.ops.layers.convolution import filter_shape
from apitest.ops.layers.dense import Weighted
from apitest.ops.layers.forwarding import Passing, forwards, passes_options

passes_options("vision.ops.roi_pool", "vision.ops.RoIPool", output_size=..., spatial_scale=1.0)
passes_options("vision.ops.psroi_pool", "vision.ops.PSRoIPool", output_size=..., spatial_scale=1.0)


@forwards("vision.ops.roi_align", "vision.ops.RoIAlign")
class RoIAlign(Passing):
    optional_argument = (3, "aligned")

    def __init__(self, output_size: Any, spatial_scale: float = 1.0) -> None:
        self.options = {"output_size": output_size, "spatial_scale": spatial_scale}


@forwards("vision.ops.deform_conv2d", "vision.ops.DeformConv2D")
class DeformConv2D(Weighted):
    optional_argument = (2, "mask")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        shape = filter_shape(out_channels, in_channels, kernel_size, 2, groups)
        self.weight_and_bias(shape, weight_attr, out_channels, bias_attr)
        self.options = {
            "stride": stride,
            "padding": padding,
            "dilation": dilation,
            "deformable_groups": deformable_groups,
            "groups": groups,
        }
