"""What convolution, pooling and resampling share: data formats, padding forms and sliding windows."""

from collections.abc import Sequence
from typing import Any

import torch

from apitest.ops.rule_arguments import Ints, Tensor, require, to_ints

Padding = str | int | Sequence[int] | Sequence[Sequence[int]]
# The padding before and after each spatial axis.
Margins = list[tuple[int, int]]

# For each number of spatial axes, the default format comes first.
FORMATS = {1: ("NCL", "NLC", "NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def channels_first(x: Tensor, data_format: str, rank: int) -> Tensor:
    """`x`, which has `rank` spatial axes, as [N, C, ...]."""
    require(x.ndim == rank + 2, f"the input has {x.ndim} dimensions, not {rank + 2}")
    require(data_format in FORMATS[rank], f"{data_format!r} is not a format with {rank} spatial axes")
    return x.movedim(-1, 1) if data_format.endswith("C") else x


def in_format(x: Tensor, data_format: str) -> Tensor:
    return x.movedim(1, -1) if data_format.endswith("C") else x


def along(values: Tensor, axis: int, ndim: int) -> Tensor:
    """`values`, shaped to broadcast with their first dimension at `axis` of a tensor with `ndim` dimensions."""
    return values.reshape(*values.shape, *[1] * (ndim - axis - values.ndim))


def per_axis(value: Ints, rank: int, what: str, least: int = 1) -> list[int]:
    values = [value] * rank if isinstance(value, int) else to_ints(value)
    require(len(values) == rank, f"{what} has {len(values)} values for {rank} spatial axes")
    require(min(values) >= least, f"{what} is less than {least}")
    return values


def dilated(kernel: Sequence[int], dilation: Sequence[int]) -> list[int]:
    return [step * (size - 1) + 1 for size, step in zip(kernel, dilation, strict=True)]


def to_margins(
    padding: Padding, lengths: Sequence[int], spans: Sequence[int], strides: Sequence[int], data_format: str
) -> Margins:
    """Reads any of Paddle's padding forms, for windows that cover `spans` elements."""
    rank = len(lengths)
    if isinstance(padding, str):
        require(padding.upper() in ("SAME", "VALID"), f"{padding!r} is not a padding algorithm")
        if padding.upper() == "VALID":
            return [(0, 0)] * rank
        totals = [
            max(span - ((length - 1) % step + 1), 0) for length, span, step in zip(lengths, spans, strides, strict=True)
        ]
        return [(total // 2, total - total // 2) for total in totals]
    items: list[Any] = [padding] * rank if isinstance(padding, int) else list(padding)
    if items and isinstance(items[0], (list, tuple)):
        require(len(items) == rank + 2, "padding in pairs has one pair for each dimension")
        unpadded = [items.pop(0), items.pop(-1 if data_format.endswith("C") else 0)]
        require(not any(map(any, unpadded)), "the batch and the channels cannot be padded")
        items = [side for pair in items for side in pair]
    require(len(items) in (rank, 2 * rank), f"the padding has {len(items)} values for {rank} spatial axes")
    require(min(items) >= 0, "the padding is negative")
    return list(zip(items, items, strict=True) if len(items) == rank else zip(items[::2], items[1::2], strict=True))


def padded(x: Tensor, margins: Margins) -> Tensor:
    """Zeros around the last axes. A negative margin crops."""
    sides = [side for margin in reversed(margins) for side in margin]
    return torch.constant_pad_nd(x, sides) if any(sides) else x


def window_counts(
    lengths: Sequence[int], spans: Sequence[int], strides: Sequence[int], margins: Margins, ceil_mode: bool = False
) -> list[int]:
    counts = []
    for length, span, stride, margin in zip(lengths, spans, strides, margins, strict=True):
        count = (length + sum(margin) - span + (stride - 1 if ceil_mode else 0)) // stride + 1
        require(
            count > 0 or count == length == 0, f"a window of {span} does not fit in {length + sum(margin)} elements"
        )
        counts.append(count)
    return counts


def zeros_from(shape: Sequence[int], first: Tensor, *others: Tensor) -> Tensor:
    """The result where every sum is empty: zeros, with a zero gradient for each input."""
    return sum((tensor.flatten()[:0].sum() for tensor in (first, *others)), first.new_zeros(shape))
