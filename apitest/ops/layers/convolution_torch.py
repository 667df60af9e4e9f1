"""Convolution layers, which can pad with other values than their functions' zeros."""

from functools import partial
from typing import Any

from apitest.ops.convolution.windows_torch import channels_first, dilated, per_axis, to_margins
from apitest.ops.layers.convolution import Conv
from apitest.ops.layers.forwarding import spellings
from apitest.ops.layers.forwarding_torch import ForwardingLayer, register_reference
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.shape.padding_torch import pad
from apitest.paddle2torch.converter import convert


class PaddingConv(ForwardingLayer):
    info: Conv

    def forward(self, x: Tensor | None = None, *, input: Tensor | None = None) -> Any:
        x, mode, rank = input if x is None else x, self.info.padding_mode, self.info.rank
        require(mode in ("zeros", "reflect", "replicate", "circular"), f"there is no padding mode {mode!r}")
        if mode == "zeros" or x is None:
            return super().forward(x)
        options = {**self.state, **self.info.options}
        layout = options["data_format"]
        spans = dilated(options["weight"].shape[2:], per_axis(options["dilation"], rank, "dilation"))
        lengths, strides = channels_first(x, layout, rank).shape[2:], per_axis(options["stride"], rank, "stride")
        margins = to_margins(options.pop("padding"), lengths, spans, strides, layout)
        sides = [side for margin in reversed(margins) for side in margin]
        return convert(self.function)(pad(x, sides, mode, data_format=layout), **options)


for _rank in (1, 2, 3):
    for _name in spellings(f"nn.Conv{_rank}D"):
        register_reference(_name, f"paddle.nn.functional.conv{_rank}d", partial(Conv, _rank), PaddingConv)
