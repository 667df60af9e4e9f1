"""Layers on sparse tensors. A missing entry takes no part: it is not a zero."""

import math
from typing import Any

import torch
from torch.nn import functional

from apitest.ops.convolution.windows_torch import Margins, dilated, to_margins, window_counts, zeros_from
from apitest.ops.rule_arguments import Ints, Tensor, require, to_axis, to_ints
from apitest.ops.rules import rule
from apitest.ops.sparse.layouts_torch import unpack
from apitest.ops.sparse.sparse_torch import keeping, on_entries, register_unary, stored

_HOME = "sparse.nn.functional."

register_unary(_HOME + "relu", functional.relu)
register_unary(_HOME + "relu6", functional.relu6)


@rule(_HOME + "leaky_relu")
def leaky_relu(x: Tensor, negative_slope: float = 0.01) -> Tensor:
    return on_entries(x, lambda entries: functional.leaky_relu(entries, negative_slope))


def _softmax_under(dense: Tensor, mask: Tensor, axis: int) -> Tensor:
    # A slice with no entries keeps its finite values, so that no NaN reaches the gradient.
    return dense.masked_fill(~mask & mask.any(axis, keepdim=True), -math.inf).softmax(axis).masked_fill(~mask, 0)


@rule(_HOME + "softmax")
def softmax(x: Tensor, axis: int = -1) -> Tensor:
    mask = stored(x)
    return keeping(_softmax_under(unpack(x), mask, to_axis(axis, x.ndim)), mask, x)


@rule(_HOME + "attention")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_mask: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
) -> Tensor:
    require(query.ndim == 4 and query.shape == key.shape == value.shape, "query, key and value must have one 4-D shape")
    batch, heads, length, width = query.shape
    require(sparse_mask.shape == (batch * heads, length, length), "sparse_mask must have a matrix for each head")
    mask = stored(sparse_mask).reshape(batch, heads, length, length)
    if key_padding_mask is not None:
        mask = mask & (key_padding_mask[:, None, None] != 0)
    if attn_mask is not None:
        mask = mask & (attn_mask != 0)
    return _softmax_under(query @ key.mT / math.sqrt(width), mask, -1) @ value


def _per_axis(value: Ints, count: int) -> list[int]:
    sizes = [value] * count if isinstance(value, int) else to_ints(value)
    require(len(sizes) == count and min(sizes) > 0, f"{count} positive sizes are needed")
    return sizes


def _margins(padding: Any, sizes: torch.Size, spans: list[int], strides: list[int]) -> Margins:
    count = len(sizes)
    if isinstance(padding, str):
        require(padding.upper() in ("SAME", "VALID"), f"there is no padding {padding!r}")
        return to_margins(padding, sizes, spans, strides, "NDHWC")
    if isinstance(padding, int):
        return [(padding, padding)] * count
    if not isinstance(padding[0], int):
        padding = [side for pair in padding[1:-1] for side in pair]
    require(len(padding) in (count, 2 * count), "the padding does not fit the spatial axes")
    return list(
        zip(padding, padding, strict=True) if len(padding) == count else zip(padding[::2], padding[1::2], strict=True)
    )


def _padded(channels_last: Tensor, margins: Margins, fill: float = 0.0) -> Tensor:
    """With the channels first, as torch has them."""
    return functional.pad(channels_last.movedim(-1, 1), [side for pair in margins[::-1] for side in pair], value=fill)


def _convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: Ints, padding: Any, dilation: Ints, *, submanifold: bool
) -> Tensor:
    count = x.ndim - 2
    require(weight.ndim == x.ndim and weight.shape[-2] == x.shape[-1], "the weight does not fit the input's channels")
    strides, dilations = _per_axis(stride, count), _per_axis(dilation, count)
    spans = dilated(weight.shape[:count], dilations)
    if submanifold:
        require(set(strides) == {1}, "a submanifold convolution keeps the input's sites, so it has no stride")
        require(all(span % 2 for span in spans), "a submanifold kernel needs a centre")
        margins = [(span // 2, span // 2) for span in spans]
    else:
        margins = _margins(padding, x.shape[1:-1], spans, strides)
    if not x.numel() or not weight.numel():
        shape = [len(x), *window_counts(x.shape[1:-1], spans, strides, margins), weight.shape[-1]]
        return keeping(zeros_from(shape, unpack(x), weight), torch.zeros(shape, dtype=torch.bool), x)
    convolve = functional.conv2d if count == 2 else functional.conv3d
    kernel = weight.permute(-1, -2, *range(count))
    result = convolve(_padded(unpack(x), margins), kernel, bias, strides, 0, dilations).movedim(1, -1)
    sites = stored(x).any(-1, keepdim=True)
    if not submanifold:
        window = torch.ones(1, 1, *kernel.shape[2:], dtype=torch.float32)
        sites = convolve(_padded(sites.float(), margins), window, None, strides, 0, dilations).movedim(1, -1) > 0.5
    return keeping(result, sites.expand(result.shape), x)


def _register_convolutions(count: int, layout: str) -> None:
    def check(x: Tensor, groups: int, data_format: str) -> None:
        require(x.ndim == count + 2 and data_format == layout and groups == 1, f"x must be {layout}, in one group")

    @rule(f"{_HOME}conv{count}d")
    def conv(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Any = 0,
        dilation: Ints = 1,
        groups: int = 1,
        data_format: str = layout,
    ) -> Tensor:
        check(x, groups, data_format)
        return _convolve(x, weight, bias, stride, padding, dilation, submanifold=False)

    @rule(f"{_HOME}subm_conv{count}d", f"{_HOME}subm_conv{count}d_igemm")
    def subm_conv(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Any = 0,
        dilation: Ints = 1,
        groups: int = 1,
        data_format: str = layout,
        key: str | None = None,
    ) -> Tensor:
        check(x, groups, data_format)
        return _convolve(x, weight, bias, stride, padding, dilation, submanifold=True)


_register_convolutions(2, "NHWC")
_register_convolutions(3, "NDHWC")


@rule(_HOME + "max_pool3d")
def max_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
) -> Tensor:
    require(x.ndim == 5 and data_format == "NDHWC", "x must be NDHWC")
    window = _per_axis(kernel_size, 3)
    strides = window if stride is None else _per_axis(stride, 3)
    margins = _margins(padding, x.shape[1:-1], window, strides)
    entries = _padded(unpack(x).masked_fill(~stored(x), -math.inf), margins, -math.inf)
    result = functional.max_pool3d(entries, window, strides, ceil_mode=ceil_mode).movedim(1, -1)
    return keeping(result, result != -math.inf, x)
