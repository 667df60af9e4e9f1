"""Bounds, steps and counts that are passed as tensors."""

import math
from typing import Any

from apitest.ops.input_arguments import operands_in, pin, plain_dtype
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint


@constraint("arange", "range")
def arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None) -> None:
    tensors = operands_in(start, end, step)
    if not tensors:
        return
    if end is None:
        start, end = 0, start
    rng = tensors[0].rng
    is_whole = "int" in str(plain_dtype(dtype))

    def held(argument: Any, value: float) -> Any:
        has_fraction = isinstance(argument, Operand) and argument.is_inexact and not is_whole
        return pin(argument, value if has_fraction else math.floor(value))

    # Multiples of a quarter, so that rounding cannot change the length.
    is_descending = not operands_in(start, end) and end < start
    step = held(step, (-1 if is_descending else 1) * int(rng.integers(5, 12)) / 4)
    span = step * int(rng.integers(9, 30)) / 2
    start = held(start, int(rng.integers(-12, 12)) / 4 if isinstance(end, Operand) else end - span)
    held(end, start + span)


@constraint("linspace", shape_position=2)
def linspace(start: Any, stop: Any, num: Any) -> None:
    for tensor in operands_in(start, stop):
        tensor.uniform(-9, 9).fix().no_grad()
    for tensor in operands_in(num):
        tensor.integers(3, 12).fix().no_grad()


@constraint("logspace", shape_position=2)
def logspace(start: Any, stop: Any, num: Any, base: Any = 10.0) -> None:
    linspace(None, None, num)
    for tensor in operands_in(start, stop):
        tensor.uniform(-3, 3).fix().no_grad()
    for tensor in operands_in(base):
        tensor.uniform(2, 5).fix().no_grad()
