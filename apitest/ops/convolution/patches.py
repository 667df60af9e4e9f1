"""Inputs for cutting images into patches."""

from typing import Any

from apitest.ops.input_arguments import operands_in
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint


@constraint("compat.nn.functional.unfold")
def compat_unfold(input: Operand, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> None:
    for setting in operands_in(kernel_size, dilation, padding, stride):
        setting.integers(1, 3).fix().no_grad()
