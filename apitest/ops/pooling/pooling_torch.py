"""Average, maximum and power pooling over sliding and adaptive windows, and unpooling."""

import math

from apitest.ops.convolution.windows_torch import FORMATS, Padding, channels_first, in_format, per_axis
from apitest.ops.pooling.pool_windows_torch import (
    OutputSize,
    Windows,
    adaptive_windows,
    maxima_as_masked,
    sliding_windows,
    window_maxima,
    window_means,
    window_sums,
)
from apitest.ops.rule_arguments import Ints, Tensor, at_least_float32, require, to_ints
from apitest.ops.rules import choice_rule, rule

Pooled = Tensor | tuple[Tensor, Tensor]


def max_pooled(x: Tensor, windows: list[Windows], return_mask: bool, data_format: str = "NCHW") -> Pooled:
    require(not return_mask or not data_format.endswith("C"), "a mask needs the channels first")
    maxima, mask = window_maxima(x, windows)
    return (maxima, mask) if return_mask else in_format(maxima, data_format)


@rule("nn.functional.avg_pool1d")
def avg_pool1d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
) -> Tensor:
    x = channels_first(x, "NCL", 1)
    return window_means(x, sliding_windows(x, kernel_size, stride, padding, ceil_mode), exclusive)


@rule("nn.functional.max_pool1d")
def max_pool1d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
) -> Pooled:
    x = channels_first(x, "NCL", 1)
    return max_pooled(x, sliding_windows(x, kernel_size, stride, padding, ceil_mode), return_mask)


@rule("nn.functional.adaptive_avg_pool1d", "adaptive_avg_pool1d")
def adaptive_avg_pool1d(x: Tensor, output_size: OutputSize) -> Tensor:
    x = channels_first(x, "NCL", 1)
    return window_means(x, adaptive_windows(x, output_size))


def _register_pools(rank: int) -> None:
    """Unlike the 1-D forms, these take a `data_format`."""

    @rule(f"nn.functional.avg_pool{rank}d")
    def avg_pool(
        x: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = FORMATS[rank][0],
    ) -> Tensor:
        x = channels_first(x, data_format, rank)
        windows = sliding_windows(x, kernel_size, stride, padding, ceil_mode, data_format)
        return in_format(window_means(x, windows, exclusive, divisor_override), data_format)

    @rule(f"nn.functional.max_pool{rank}d")
    def max_pool(
        x: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = FORMATS[rank][0],
    ) -> Pooled:
        x = channels_first(x, data_format, rank)
        windows = sliding_windows(x, kernel_size, stride, padding, ceil_mode, data_format)
        return max_pooled(x, windows, return_mask, data_format)

    @rule(f"nn.functional.adaptive_avg_pool{rank}d")
    def adaptive_avg_pool(x: Tensor, output_size: OutputSize, data_format: str = FORMATS[rank][0]) -> Tensor:
        x = channels_first(x, data_format, rank)
        return in_format(window_means(x, adaptive_windows(x, output_size)), data_format)


_register_pools(2)
_register_pools(3)


@choice_rule("nn.functional.max_pool1d", "nn.functional.max_pool2d", "nn.functional.max_pool3d")
def max_pool_as_masked(
    answer: list[Tensor],
    expected: list[Tensor],
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Padding,
    return_mask: bool,
    ceil_mode: bool,
) -> list[Tensor]:
    if not return_mask:
        return expected
    return maxima_as_masked(x, sliding_windows(x, kernel_size, stride, padding, ceil_mode), expected[0], answer[1])


def _power_pooled(x: Tensor, windows: list[Windows], power: float) -> Tensor:
    require(power, "norm_type is zero")
    if math.isinf(power):
        sign = math.copysign(1, power)
        return sign * window_maxima(sign * x, windows)[0]
    return (window_sums(at_least_float32(x) ** power, windows) ** (1 / power)).to(x.dtype)


def _register_lp_pool(rank: int) -> None:
    @rule(f"nn.functional.lp_pool{rank}d")
    def lp_pool(
        x: Tensor,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        data_format: str = FORMATS[rank][0],
    ) -> Tensor:
        if isinstance(padding, bool):
            # Torch's power pooling takes `ceil_mode` where Paddle's takes the padding, and Paddle accepts both.
            ceil_mode, padding = padding, 0
        x = channels_first(x, data_format, rank)
        windows = sliding_windows(x, kernel_size, stride, padding, ceil_mode, data_format)
        return in_format(_power_pooled(x, windows, norm_type), data_format)


_register_lp_pool(1)
_register_lp_pool(2)


def _register_adaptive_max_pool(rank: int) -> None:
    @rule(f"nn.functional.adaptive_max_pool{rank}d")
    def adaptive_max_pool(x: Tensor, output_size: OutputSize, return_mask: bool = False) -> Pooled:
        x = channels_first(x, FORMATS[rank][0], rank)
        return max_pooled(x, adaptive_windows(x, output_size), return_mask)


@choice_rule(*(f"nn.functional.adaptive_max_pool{rank}d" for rank in (1, 2, 3)))
def adaptive_max_pool_as_masked(
    answer: list[Tensor], expected: list[Tensor], x: Tensor, output_size: OutputSize, return_mask: bool
) -> list[Tensor]:
    return maxima_as_masked(x, adaptive_windows(x, output_size), expected[0], answer[1]) if return_mask else expected


def _register_max_unpool(rank: int) -> None:
    @rule(f"nn.functional.max_unpool{rank}d")
    def max_unpool(
        x: Tensor,
        indices: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        data_format: str = FORMATS[rank][0],
        output_size: Ints | None = None,
    ) -> Tensor:
        require(data_format == FORMATS[rank][0], "unpooling needs the channels first")
        x = channels_first(x, data_format, rank)
        require(indices.shape == x.shape, "the indices and the input have different shapes")
        kernel = per_axis(kernel_size, rank, "kernel_size")
        strides = kernel if stride is None else per_axis(stride, rank, "stride")
        margins = per_axis(padding, rank, "padding", least=0)
        usual = [
            (length - 1) * step + size - 2 * margin
            for length, step, size, margin in zip(x.shape[2:], strides, kernel, margins, strict=True)
        ]
        lengths = usual if output_size is None else to_ints(output_size)
        lengths = per_axis(lengths[2:] if len(lengths) == x.ndim else lengths, rank, "the output size", least=0)
        require(
            all(abs(length - near) < step for length, near, step in zip(lengths, usual, strides, strict=True)),
            f"output_size is a stride or more away from {usual}",
        )
        planes = x.new_zeros(*x.shape[:2], math.prod(lengths))
        return planes.scatter(2, indices.flatten(2).long(), x.flatten(2)).unflatten(2, lengths)


for _rank in (1, 2, 3):
    _register_adaptive_max_pool(_rank)
    _register_max_unpool(_rank)
