"""Layers that draw numbers in training.

A layer's call is run once, not sampled as a function's is. So its function's choice rule reads the noise from the
result, and the noise of that one call must be a plausible sample.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

from apitest.ops.layers.dropout import DROPOUTS, Masking, RReLU
from apitest.ops.layers.forwarding import Passing
from apitest.ops.layers.forwarding_torch import ForwardingLayer, register_reference
from apitest.ops.rule_arguments import Tensor, to_ints
from apitest.ops.rules import WrongAnswer

# The logarithm of the chance below which noise counts as wrong: about one in 10 ** 12.
_LEAST_LOG_CHANCE = -28.0


def _expect(log_chance: float, message: str) -> None:
    if log_chance < _LEAST_LOG_CHANCE:
        raise WrongAnswer(message)


class RandomLayer(ForwardingLayer):
    info: Passing
    # Takes the noise, and the dtype of the result from which it was read.
    check_noise: Callable[[Tensor, torch.dtype], None]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        (x,) = (*args, *kwargs.values())
        # An in-place call is about to overwrite it.
        self.input = x.clone()
        return super().forward(x)

    def follow(self, answer: list[Any], expected: list[Any], *args: Any, **kwargs: Any) -> Any:
        followed = super().follow(answer, expected, self.input)
        if self.training and self.info.is_random and self.input.numel():
            # Each output is a line through its input, whose slope is the noise.
            x = self.input.detach().requires_grad_()
            with torch.enable_grad():
                again = super().follow(answer, expected, x)
                output = again[0] if isinstance(again, list) else again
                if output.requires_grad:
                    self.check_noise(torch.autograd.grad(output.sum(), x)[0], answer[0].dtype)
        return [expected[0].copy_(followed[0])] if self.info.options.get("inplace") else followed


class MaskingLayer(RandomLayer):
    info: Masking
    earlier_mask: Tensor | None = None

    def check_noise(self, slopes: Tensor, dtype: torch.dtype) -> None:
        rate, mask = float(self.info.options["p"]), slopes == 0
        if not 0 < rate < 1:
            return
        varying = range(mask.ndim) if self.info.axes is None else to_ints(self.info.axes)
        mask = mask[tuple(slice(None if axis in varying else 1) for axis in range(mask.ndim))]
        count, dropped = mask.numel(), int(mask.sum())
        # Chernoff's bound.
        parts = ((dropped, rate), (count - dropped, 1 - rate))
        log_chance = sum(seen * math.log(chance * count / seen) for seen, chance in parts if seen)
        _expect(log_chance, f"{dropped} of {count} are dropped at the rate {rate:g}")
        for axis, length in enumerate(mask.shape):
            if torch.equal(mask.amin(axis), mask.amax(axis)):
                _expect(count // length * _log_chance_alike(rate, length), f"the mask does not vary along axis {axis}")
        if self.earlier_mask is not None and torch.equal(mask, self.earlier_mask):
            _expect(count * _log_chance_alike(rate, 2), "two calls drew the same mask")
        self.earlier_mask = mask


def _log_chance_alike(rate: float, count: int) -> float:
    """That so many draws are all dropped, or all kept."""
    rarer, commoner = sorted((rate, 1 - rate))
    return count * math.log(commoner) + math.log1p((rarer / commoner) ** count)


class SlopingLayer(RandomLayer):
    def check_noise(self, slopes: Tensor, dtype: torch.dtype) -> None:
        lower, upper = self.info.options["lower"], self.info.options["upper"]
        # An output that has underflowed does not show its slope.
        shown = slopes[self.input * slopes < -torch.finfo(dtype).tiny].double()
        shares, count = ((shown - lower) / (upper - lower)).sort().values, len(shown)
        if count < 2:
            return
        rounding = 8 * max(torch.finfo(dtype).eps, torch.finfo(torch.float32).eps) * upper / (upper - lower)
        message = (
            f"{count} slopes from {shown.min():.6g} to {shown.max():.6g} are not uniform in [{lower:g}, {upper:g}]"
        )
        _expect(math.log(count) + (count - 1) * math.log(float(shares[-1] - shares[0]) + rounding), message)
        # The Dvoretzky-Kiefer-Wolfowitz bound.
        distance = float((shares - (torch.arange(count) + 0.5) / count).abs().max())
        _expect(math.log(2) - 2 * count * max(distance - rounding, 0) ** 2, message)


for _name, _declared in DROPOUTS.items():
    register_reference(_name, *_declared, MaskingLayer)
register_reference("nn.RReLU", "paddle.nn.functional.rrelu", RReLU, SlopingLayer)
