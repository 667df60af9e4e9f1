"""Convolution layers."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from apitest.ops.convolution.convolution import for_each_axis
from apitest.ops.layers.dense import Weighted
from apitest.ops.layers.forwarding import CHANNELS_FIRST, forwards, spellings
from apitest.ops.objects import Arguments
from apitest.ops.registry import describes
from apitest.ops.rules import InvalidCall


def filter_shape(whole: int, grouped: int, kernel_size: Any, rank: int, groups: int) -> list[int]:
    """Each filter sees only its own group of the `grouped` channels."""
    kernel = for_each_axis(kernel_size, rank)
    if groups < 1 or whole % groups or grouped % groups:
        raise InvalidCall(f"the channels do not divide into {groups} groups")
    if len(kernel) != rank:
        raise InvalidCall(f"kernel_size has {len(kernel)} values for {rank} spatial axes")
    return [whole, grouped // groups, *kernel]


class Conv(Weighted):
    def __init__(
        self,
        rank: int,
        /,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "",
    ) -> None:
        shape = filter_shape(out_channels, in_channels, kernel_size, rank, groups)
        self.weight_and_bias(shape, weight_attr, out_channels, False if bias is False else bias_attr, dtype)
        self.rank, self.padding_mode = rank, padding_mode
        self.options = {
            "stride": stride,
            "padding": padding,
            "dilation": dilation,
            "groups": groups,
            "data_format": data_format or CHANNELS_FIRST[rank],
        }


class ConvTranspose(Weighted):
    optional_argument = (1, "output_size")

    def __init__(
        self,
        rank: int,
        /,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "",
    ) -> None:
        shape = filter_shape(in_channels, out_channels, kernel_size, rank, groups)
        self.weight_and_bias(shape, weight_attr, out_channels, bias_attr)
        self.rank = rank
        self.options = {
            "stride": stride,
            "padding": padding,
            "output_padding": output_padding,
            "dilation": dilation,
            "groups": groups,
            "data_format": data_format or CHANNELS_FIRST[rank],
        }

    def call(self, state: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Arguments:
        args, kwargs = super().call(state, *args, **kwargs)
        # The documents do not say what the two mean together. The 1-D layer refuses them, as the functions do.
        if kwargs.get("output_size") is not None and self.rank > 1:
            kwargs["output_padding"] = 0
        return args, kwargs


@forwards("nn.functional.conv1d_transpose", "nn.Conv1DTranspose")
class Conv1DTranspose(ConvTranspose):
    """Unlike the other two, it takes `groups` before `dilation`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        geometry = (kernel_size, stride, padding, output_padding, dilation, groups)
        super().__init__(1, in_channels, out_channels, *geometry, weight_attr, bias_attr, data_format)


for _rank in (1, 2, 3):
    describes(*spellings(f"nn.Conv{_rank}D"), forwards_to=f"paddle.nn.functional.conv{_rank}d")(partial(Conv, _rank))
for _rank in (2, 3):
    forwards(f"nn.functional.conv{_rank}d_transpose", f"nn.Conv{_rank}DTranspose")(partial(ConvTranspose, _rank))
