"""Layers that move or resample elements."""

from functools import partial
from typing import Any

from apitest.ops.layers.forwarding import Passing, forwards, passes_options, spellings
from apitest.ops.registry import op

op("nn.Identity.__call__", is_view=True)
passes_options("flatten", "nn.Flatten", start_axis=1, stop_axis=-1)
passes_options("unflatten", "nn.Unflatten", axis=..., shape=...)
passes_options("nn.functional.pixel_shuffle", "nn.PixelShuffle", upscale_factor=..., data_format="NCHW")
passes_options("nn.functional.pixel_unshuffle", "nn.PixelUnshuffle", downscale_factor=..., data_format="NCHW")
passes_options("nn.functional.channel_shuffle", "nn.ChannelShuffle", groups=..., data_format="NCHW")
# Their functions take the strides first and the dilations last.
passes_options("nn.functional.unfold", "nn.Unfold", kernel_sizes=..., dilations=1, paddings=0, strides=1)
passes_options("nn.functional.fold", "nn.Fold", output_sizes=..., kernel_sizes=..., dilations=1, paddings=0, strides=1)
passes_options("compat.nn.functional.unfold", "compat.nn.Unfold", kernel_size=..., dilation=1, padding=0, stride=1)
passes_options(
    "nn.functional.interpolate",
    "nn.Upsample",
    size=None,
    scale_factor=None,
    mode="nearest",
    align_corners=False,
    align_mode=0,
    data_format=None,
    recompute_scale_factor=None,
)


class Upsampling2D(Passing):
    def __init__(self, mode: str, /, size: Any = None, scale_factor: Any = None, data_format: str = "NCHW") -> None:
        self.options = {
            "size": [size, size] if isinstance(size, int) else size,
            "scale_factor": scale_factor,
            "mode": mode,
            # Paddle's documents are silent. This is what torch's layer of the same name does.
            "align_corners": mode == "bilinear",
            "data_format": data_format,
        }


for _mode in ("nearest", "bilinear"):
    forwards("nn.functional.interpolate", *spellings(f"nn.Upsampling{_mode.title()}2D"))(partial(Upsampling2D, _mode))
