"""Inputs for resizing and grid sampling."""

from typing import Any

import numpy as np

from apitest.core.dtypes import Array
from apitest.ops.input_arguments import length_of, operands_in, pin_each, pin_sizes
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint


def keep_ordinary(pixels: Operand) -> None:
    """Keeps special values out of pixels that are blended.

    A blend has no kink for them to find, and how much of a huge or non-finite pixel leaks in through a weight near zero
    depends on how the coordinate is rounded.
    """
    pixels.fix()


def between_half_pixels(rng: np.random.Generator, low: int, high: int, shape: tuple[int, ...]) -> Array:
    """Coordinates clear of every multiple of a half, where rounding would decide which pixels are read."""
    return rng.integers(2 * low, 2 * high, shape) / 2 + rng.uniform(0.05, 0.45, shape)


def set_coordinates(operand: Operand, coordinates: Array) -> None:
    """A special draw has no allowance for the rounding of a coordinate, so it gets only short binary fractions."""
    operand.replace(np.round(coordinates * 256) / 256 if operand.special else coordinates)
    if operand.special not in (None, "zeros", "ties"):
        operand.fix()


@constraint("nn.functional.interpolate", "nn.functional.upsample")
def interpolate(x: Operand, size: Any = None, scale_factor: Any = None, mode: str = "nearest") -> None:
    if mode.lower() not in ("nearest", "area"):
        keep_ordinary(x)
    if operands_in(size):
        pin_sizes(size, 2, 10)
    if tensors := operands_in(scale_factor):
        scales = (1.5, 2.0, 2.25) if tensors[0].is_inexact else (2, 3)
        pin_each(scale_factor, x.rng.choice(scales, length_of(scale_factor)).tolist())


@constraint("nn.functional.grid_sample")
def grid_sample(
    x: Operand, grid: Operand, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = True
) -> None:
    if not x.size or x.ndim < 3 or grid.shape[-1:] != (x.ndim - 2,):
        return
    coordinates = []
    for length in reversed(x.shape[2:]):
        beyond = length // 8 + 1
        pixels = between_half_pixels(grid.rng, -beyond, length - 1 + beyond, grid.shape[:-1])
        coordinates.append(2 * pixels / max(length - 1, 1) - 1 if align_corners else (2 * pixels + 1) / length - 1)
    points = np.stack(coordinates, -1)
    if mode == "nearest":
        grid.set(points)
    else:
        set_coordinates(grid, points)
        keep_ordinary(x)


@constraint("nn.functional.affine_grid")
def affine_grid(theta: Operand, out_shape: Any) -> None:
    # A coordinate of zero may be rounded to near zero, which a huge coefficient would magnify.
    theta.within(-4, 4)
    if operands_in(out_shape) and theta.ndim and length_of(out_shape):
        pin_each(out_shape, [theta.shape[0], *theta.rng.integers(2, 8, length_of(out_shape) - 1).tolist()])
