"""Convolutions and their transposes."""

from collections.abc import Callable

import torch

from apitest.ops.convolution.windows_torch import (
    FORMATS,
    Padding,
    along,
    channels_first,
    dilated,
    in_format,
    padded,
    per_axis,
    to_margins,
    window_counts,
    zeros_from,
)
from apitest.ops.rule_arguments import Ints, Tensor, require
from apitest.ops.rules import rule


def with_bias(out: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return out
    require(bias.numel() in (1, out.shape[1]), f"there are {bias.numel()} biases for {out.shape[1]} channels")
    return out + along(bias.flatten(), 1, out.ndim)


def half_as(parameter: Tensor, x: Tensor) -> Tensor:
    """Some APIs take float16 parameters with a wider input."""
    return parameter.to(x.dtype) if parameter.dtype == torch.float16 else parameter


def check_filters(x: Tensor, weight: Tensor, groups: int, transposed: bool = False) -> None:
    require(weight.ndim == x.ndim, f"the weight has {weight.ndim} dimensions, not {x.ndim}")
    require(weight.dtype == x.dtype, "the input and the weight have different dtypes")
    require(groups > 0 and weight.shape[0] % groups == 0, f"the weight does not divide into {groups} groups")
    channels = weight.shape[0] if transposed else weight.shape[1] * groups
    require(x.shape[1] == channels, f"the input has {x.shape[1]} channels and the weight is for {channels}")
    require(all(weight.shape[2:]), "the kernel is empty")


def _register_convolution(rank: int) -> None:
    @rule(f"nn.functional.conv{rank}d", f"conv{rank}d")
    def conv(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Padding = 0,
        dilation: Ints = 1,
        groups: int = 1,
        data_format: str = FORMATS[rank][0],
    ) -> Tensor:
        # In conv1d, a float16 parameter makes the result float16, as under automatic mixed precision.
        is_half = rank == 1 and any(item is not None and item.dtype == torch.float16 for item in (weight, bias))
        weight = half_as(weight, x) if is_half else weight
        x = channels_first(x, data_format, rank)
        check_filters(x, weight, groups)
        require(len(weight), "there are no filters")
        strides, dilations = per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation")
        spans = dilated(weight.shape[2:], dilations)
        margins = to_margins(padding, x.shape[2:], spans, strides, data_format)
        lengths = window_counts(x.shape[2:], spans, strides, margins)
        if x.numel() and weight.numel():
            none = [0] * rank
            out = torch.convolution(padded(x, margins), weight, None, strides, none, dilations, False, none, groups)
        else:
            out = zeros_from([x.shape[0], weight.shape[0], *lengths], x, weight)
        out = in_format(with_bias(out, bias), data_format)
        return out.half() if is_half else out


for _rank in (1, 2, 3):
    _register_convolution(_rank)


def _transposed(rank: int) -> Callable[..., Tensor]:
    def conv_transpose(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Padding = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        dilation: Ints = 1,
        output_size: Ints | None = None,
        data_format: str = FORMATS[rank][0],
    ) -> Tensor:
        x = channels_first(x, data_format, rank)
        check_filters(x, weight, groups, transposed=True)
        require(all(x.shape[2:]), "no convolution has an output with an empty spatial axis to transpose")
        strides, dilations = per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation")
        spans = dilated(weight.shape[2:], dilations)
        # "SAME" means the margins that a convolution of this input would have.
        margins = to_margins(padding, x.shape[2:], spans, strides, data_format)
        shortest = [
            (length - 1) * step + span - sum(margin)
            for length, step, span, margin in zip(x.shape[2:], strides, spans, margins, strict=True)
        ]
        if output_size is None:
            extras = per_axis(output_padding, rank, "output_padding", least=0)
        else:
            require(output_padding == 0, "output_padding and output_size exclude each other")
            if isinstance(output_size, Tensor) and output_size.numel() == 1:
                output_size = int(output_size)
            sizes = per_axis(output_size, rank, "output_size")
            extras = [size - least for size, least in zip(sizes, shortest, strict=True)]
        require(
            all(0 <= extra < step for extra, step in zip(extras, strides, strict=True)),
            "a convolution of an output of that size would not have the input's size",
        )
        lengths = [least + extra for least, extra in zip(shortest, extras, strict=True)]
        require(min(lengths) > 0, "the padding leaves no output")
        if x.numel() and weight.numel():
            none = [0] * rank
            full = torch.convolution(x, weight, None, strides, none, dilations, True, none, groups)
            extended = padded(full, [(0, extra) for extra in extras])
            out = padded(extended, [(-before, -after) for before, after in margins])
        else:
            out = zeros_from([x.shape[0], weight.shape[1] * groups, *lengths], x, weight)
        return in_format(with_bias(out, bias), data_format)

    return conv_transpose


rule("nn.functional.conv1d_transpose")(_transposed(1))
rule("nn.functional.conv3d_transpose")(_transposed(3))


@rule("nn.functional.conv2d_transpose")
def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    output_size: Ints | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Unlike the other two, it takes `dilation` before `groups`."""
    return _transposed(2)(x, weight, bias, stride, padding, output_padding, groups, dilation, output_size, data_format)
