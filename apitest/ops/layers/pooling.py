"""Pooling and unpooling layers."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from apitest.ops.layers.forwarding import CHANNELS_FIRST, Passing, forwards, passes_options, spellings
from apitest.ops.objects import Arguments
from apitest.ops.registry import op


class AvgPoolAsInTorch(Passing):
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: float | None = None,
    ) -> None:
        self.options = {
            "kernel_size": kernel_size,
            "stride": stride,
            "padding": padding,
            "ceil_mode": ceil_mode,
            "exclusive": not count_include_pad,
        }
        # The 1-D function has no such parameter.
        if divisor_override is not None:
            self.options |= {"divisor_override": divisor_override}


class MaxUnPool(Passing):
    optional_argument = (2, "output_size")

    def __init__(
        self,
        rank: int,
        /,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        data_format: str = "",
        output_size: Any = None,
    ) -> None:
        layout = data_format or CHANNELS_FIRST[rank]
        self.options = {"kernel_size": kernel_size, "stride": stride, "padding": padding, "data_format": layout}
        self.output_size = output_size

    def call(self, state: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Arguments:
        args, kwargs = super().call(state, *args, **kwargs)
        if kwargs.get("output_size") is None:
            kwargs["output_size"] = self.output_size
        return args, kwargs


def _declare(rank: int) -> None:
    def pool(function: str, name: str, has_alias: bool = False, **defaults: Any) -> None:
        names = spellings(f"nn.{name}{rank}D")
        passes_options(f"nn.functional.{function}{rank}d", *names[: 1 + has_alias], **defaults)

    window: dict[str, Any] = {"kernel_size": ..., "stride": None, "padding": 0}
    layout: dict[str, Any] = {"data_format": CHANNELS_FIRST[rank]}
    unless_1d = layout if rank > 1 else {}
    if rank == 1:
        pool("avg_pool", "AvgPool", **window, exclusive=True, ceil_mode=False)
    else:
        pool("avg_pool", "AvgPool", **window, ceil_mode=False, exclusive=True, divisor_override=None, **layout)
        fractional: dict[str, Any] = {"output_size": ..., "kernel_size": None, "random_u": None}
        pool("fractional_max_pool", "FractionalMaxPool", **fractional, return_mask=False)
    if rank < 3:
        pool("lp_pool", "LPPool", True, norm_type=..., **window, ceil_mode=False, **layout)
    pool("max_pool", "MaxPool", **window, return_mask=False, ceil_mode=False, **unless_1d)
    pool("adaptive_avg_pool", "AdaptiveAvgPool", True, output_size=..., **unless_1d)
    pool("adaptive_max_pool", "AdaptiveMaxPool", True, output_size=..., return_mask=False)
    forwards(f"nn.functional.avg_pool{rank}d", *spellings(f"compat.nn.AvgPool{rank}D"))(AvgPoolAsInTorch)
    forwards(f"nn.functional.max_unpool{rank}d", f"nn.MaxUnPool{rank}D", f"nn.MaxUnpool{rank}d")(
        partial(MaxUnPool, rank)
    )
    op(f"nn.MaxUnpool{rank}d", synonym_of="MaxUnPool")


for _rank in (1, 2, 3):
    _declare(_rank)
