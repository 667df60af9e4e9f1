"""The windows of each kind of pooling, and sums and maxima over them, one axis at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from apitest.ops.convolution.windows_torch import Padding, along, per_axis, to_margins, window_counts
from apitest.ops.rule_arguments import Int, Ints, Tensor, at_least_float32, require
from apitest.ops.rules import WrongAnswer

# None keeps the input's length.
OutputSize = Int | Sequence[Int | None]


class Windows(NamedTuple):
    """The windows along one axis. `starts` and `ends` lie within the input; `padded_sizes` count the padding too."""

    starts: Tensor
    ends: Tensor
    padded_sizes: Tensor

    @classmethod
    def between(cls, starts: Tensor, ends: Tensor, length: int) -> "Windows":
        return cls(starts.clamp(0, length), ends.clamp(0, length), ends - starts)

    @property
    def sizes(self) -> Tensor:
        return self.ends - self.starts

    def positions(self) -> Tensor:
        """A row for each window, as long as the longest. A shorter window's row runs past its end."""
        return self.starts[:, None] + torch.arange(max([1, *self.sizes.tolist()]))


def sliding_windows(
    x: Tensor, kernel_size: Ints, stride: Ints | None, padding: Padding, ceil_mode: bool, data_format: str = "NCHW"
) -> list[Windows]:
    """Unlike torch, Paddle keeps a last window that `ceil_mode` starts beyond the input."""
    lengths = x.shape[2:]
    kernel = per_axis(kernel_size, len(lengths), "kernel_size")
    strides = kernel if stride is None else per_axis(stride, len(lengths), "stride")
    require(not ceil_mode or str(padding).upper() != "VALID", "valid padding excludes ceil_mode")
    margins = to_margins(padding, lengths, kernel, strides, data_format)
    counts = window_counts(lengths, kernel, strides, margins, ceil_mode)
    windows = []
    for length, size, step, (before, after), count in zip(lengths, kernel, strides, margins, counts, strict=True):
        starts = torch.arange(count) * step - before
        windows.append(Windows.between(starts, (starts + size).clamp(max=length + after), length))
    return windows


def output_lengths(x: Tensor, output_size: OutputSize) -> list[int]:
    lengths = x.shape[2:]
    if isinstance(output_size, (int, Tensor)):
        return per_axis(output_size, len(lengths), "output_size", least=0)
    require(len(output_size) == len(lengths), f"output_size has {len(output_size)} values for {len(lengths)} axes")
    sizes = [length if size is None else size for size, length in zip(output_size, lengths, strict=True)]
    return per_axis(sizes, len(lengths), "output_size", least=0)


def adaptive_windows(x: Tensor, output_size: OutputSize) -> list[Windows]:
    windows = []
    for length, count in zip(x.shape[2:], output_lengths(x, output_size), strict=True):
        edges = torch.arange(count + 1) * length
        windows.append(Windows.between(edges[:-1] // count, -(-edges[1:] // count), length))
    return windows


def _take(x: Tensor, axis: int, positions: Tensor) -> Tensor:
    """Replaces `axis` by the two dimensions of `positions`."""
    if not x.shape[axis]:
        x = torch.cat([x, x.new_zeros(*x.shape[:axis], 1, *x.shape[axis + 1 :])], axis)
    return x.index_select(axis, positions.flatten().clamp(0, x.shape[axis] - 1)).unflatten(axis, positions.shape)


def window_sums(x: Tensor, windows: list[Windows]) -> Tensor:
    for axis, item in enumerate(windows, start=2):
        positions = item.positions()
        is_outside = along(positions >= item.ends[:, None], axis, x.ndim + 1)
        x = _take(x, axis, positions).masked_fill(is_outside, 0).sum(axis + 1)
    return x


def window_means(x: Tensor, windows: list[Windows], exclusive: bool = True, divisor: float | None = None) -> Tensor:
    sums = window_sums(at_least_float32(x), windows)
    if divisor is not None:
        require(divisor, "the divisor is zero")
        return (sums / divisor).to(x.dtype)
    sizes = [item.sizes if exclusive else item.padded_sizes for item in windows]
    require(not sums.numel() or all((size > 0).all() for size in sizes), "a window holds no element of the input")
    return (sums / math.prod(along(size, axis, x.ndim) for axis, size in enumerate(sizes, start=2))).to(x.dtype)


def window_maxima(x: Tensor, windows: list[Windows]) -> tuple[Tensor, Tensor]:
    """The maxima, and the flat position in its plane of the first element that attains each."""
    is_empty = 0 in (*x.shape[:2], *(len(item.starts) for item in windows))
    require(is_empty or all(item.sizes.all() for item in windows), "a window holds no element of the input")
    places = torch.arange(math.prod(x.shape[2:]), dtype=torch.int32).reshape(x.shape[2:]).expand(x.shape)
    for axis in reversed(range(2, x.ndim)):
        item = windows[axis - 2]
        positions = item.positions().minimum(item.ends[:, None] - 1)
        x, best = _take(x, axis, positions).max(axis + 1)
        places = _take(places, axis, positions).gather(axis + 1, best.unsqueeze(axis + 1)).squeeze(axis + 1)
    return x, places


def maxima_as_masked(x: Tensor, windows: list[Windows], maxima: Tensor, mask: Tensor) -> list[Tensor]:
    """The elements that another implementation's mask selects, provided that each is a maximum of its window."""
    if not mask.numel():
        return [maxima, mask]
    rest = mask.long()
    is_inside = torch.ones_like(mask, dtype=torch.bool)
    for axis in reversed(range(2, x.ndim)):
        rest, position = rest // x.shape[axis], rest % x.shape[axis]
        starts, ends, _ = (along(edge, axis, x.ndim) for edge in windows[axis - 2])
        is_inside &= (starts <= position) & (position < ends)
    if rest.any() or not is_inside.all():
        raise WrongAnswer("the mask points outside its window")
    chosen = x.flatten(2).gather(2, mask.long().flatten(2)).reshape(mask.shape)
    if not torch.allclose(chosen, maxima, rtol=0, atol=0, equal_nan=True):
        raise WrongAnswer("the mask does not select the largest element of its window")
    return [chosen, mask]
