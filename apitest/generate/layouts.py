"""Laying an operand's values out in storage that is not contiguous."""

import math

import numpy as np

from apitest.ops.operand import Operand, View

LAYOUTS = ("transposed", "stepped", "offset")


def lay_out(operand: Operand, layout: str) -> bool:
    """Makes the operand a view with the same values. False if the layout cannot apply to it."""
    shape = operand.shape
    if not _can_be_view(operand):
        return False
    if layout == "transposed":
        if sum(length > 1 for length in shape) < 2:
            return False
        _make_view(operand, _contiguous_strides(shape[::-1])[::-1], 0)
    elif layout == "stepped":
        # base[..., 1::2]
        _make_view(operand, (*_contiguous_strides((*shape[:-1], 2 * shape[-1] + 1))[:-1], 2), 1)
    else:
        # base[1:]
        _make_view(operand, _contiguous_strides(shape), math.prod(shape[1:]))
    return True


def lay_out_as_written(operand: Operand) -> None:
    """Honours `strides=` and `is_contiguous=False` in the case itself."""
    strides = operand.spec.strides
    if strides is None:
        if operand.spec.is_contiguous is False and not lay_out(operand, "transposed"):
            lay_out(operand, "stepped")
    elif _can_be_view(operand):
        _make_view(operand, strides, 0)


def _can_be_view(operand: Operand) -> bool:
    return not (operand.sparse_layout or operand.is_parameter) and operand.size > 0 and operand.ndim > 0


def _contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _make_view(operand: Operand, strides: tuple[int, ...], offset: int) -> None:
    values = operand.values
    last = offset + sum((length - 1) * abs(stride) for length, stride in zip(operand.shape, strides, strict=True))
    # The gaps hold other valid values, so that reading them gives a wrong result rather than a crash.
    storage = np.resize(values.reshape(-1)[::-1], last + 1 + offset)
    operand.view = View(storage, strides, offset)
    window = operand.view.window(storage, operand.shape)
    window[...] = values
    # Where the strides overlap, elements share their storage and so their values.
    operand.replace(window.copy())
    if operand.is_mutated:
        # Autograd would need a copy to write to, and a copy is contiguous.
        operand.no_grad()
