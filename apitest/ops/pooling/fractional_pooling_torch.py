"""Fractional max pooling.

The formula in Paddle's documents is the paper's, which runs off the input for most values of `random_u` and has no
kernel size. The windows here are its usual completion, as in TensorFlow and torch: they start at the first element,
and the range of `random_u` is narrowed so that they end at the last.
"""

import itertools
from contextlib import suppress

import torch

from apitest.ops.convolution.windows_torch import FORMATS, channels_first, per_axis
from apitest.ops.pooling.pool_windows_torch import OutputSize, Windows, maxima_as_masked, output_lengths, window_maxima
from apitest.ops.pooling.pooling_torch import Pooled, max_pooled
from apitest.ops.rule_arguments import Ints, Tensor, require
from apitest.ops.rules import WrongAnswer, choice_rule, rule


class _Axis:
    def __init__(self, length: int, count: int, kernel: int) -> None:
        fits = 0 < count <= length - max(kernel - 1, 0) or count == length == 0
        require(fits, f"{count} windows do not fit in {length} elements")
        self.length, self.count, self.kernel = length, count, kernel
        # `random_u` is a float32 setting, so the edges are found in float32 whatever the input's dtype.
        self.step = torch.tensor((length - kernel) / max(count - bool(kernel), 1), dtype=torch.float32)
        self.phase_range = torch.ones_like(self.step)
        if count and not kernel:
            narrowest = length // count
            limits = self.step.new_tensor([narrowest + 2, length + 1 - narrowest]) / self.step
            self.phase_range = min(limits[0] - 1, limits[1] - (count - 1))

    def windows(self, u: float) -> Windows:
        edges = ((torch.arange(self.count + 1) + u * self.phase_range) * self.step).long()
        edges = edges - edges[0]
        return Windows.between(edges[:-1], edges[:-1] + self.kernel if self.kernel else edges[1:], self.length)

    def turning_points(self) -> set[float]:
        """The values of `random_u` at which an edge moves."""
        step, reach = float(self.step), float(self.step * self.phase_range)
        gaps = [-number * step % 1 + whole for number in range(self.count + 1) for whole in range(int(reach) + 1)]
        return {round(gap / reach, 5) for gap in gaps if gap < reach}


def _axes(x: Tensor, output_size: OutputSize, kernel_size: Ints | None) -> list[_Axis]:
    kernel = per_axis(0 if kernel_size is None else kernel_size, x.ndim - 2, "kernel_size", least=0)
    return list(map(_Axis, x.shape[2:], output_lengths(x, output_size), kernel))


def _register(rank: int) -> None:
    @rule(f"nn.functional.fractional_max_pool{rank}d")
    def fractional_max_pool(
        x: Tensor,
        output_size: OutputSize,
        kernel_size: Ints | None = None,
        random_u: float | None = None,
        return_mask: bool = False,
    ) -> Pooled:
        x = channels_first(x, FORMATS[rank][0], rank)
        require(random_u is None or 0 < random_u < 1, "random_u is not between 0 and 1")
        u = float(torch.rand(())) if random_u is None else random_u
        return max_pooled(x, [axis.windows(u) for axis in _axes(x, output_size, kernel_size)], return_mask)


_register(2)
_register(3)


@choice_rule("nn.functional.fractional_max_pool2d", "nn.functional.fractional_max_pool3d")
def fractional_max_pool_as_drawn(
    answer: list[Tensor],
    expected: list[Tensor],
    x: Tensor,
    output_size: OutputSize,
    kernel_size: Ints | None,
    random_u: float | None,
    return_mask: bool,
) -> list[Tensor]:
    axes = _axes(x, output_size, kernel_size)
    if random_u is not None:
        windows = [axis.windows(random_u) for axis in axes]
        return maxima_as_masked(x, windows, expected[0], answer[1]) if return_mask else expected
    points = sorted({0.0, 1.0}.union(*(axis.turning_points() for axis in axes)))
    for low, high in itertools.pairwise(points):
        windows = [axis.windows((low + high) / 2) for axis in axes]
        maxima, _ = window_maxima(x, windows)
        if torch.allclose(maxima.to(answer[0].dtype), answer[0], rtol=0, atol=0, equal_nan=True):
            with suppress(WrongAnswer):
                return maxima_as_masked(x, windows, maxima, answer[1]) if return_mask else [maxima]
    raise WrongAnswer("no value of random_u gives these maxima")
