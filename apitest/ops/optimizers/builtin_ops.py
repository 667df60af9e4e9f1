"""The Ops of the plain functions by which the steps of a case reach an optimizer."""

from typing import Any

from apitest.ops.input_arguments import operands_in
from apitest.ops.objects import Info
from apitest.ops.registry import constraint, describes, op

op("as_reloaded", is_opaque=True)


@describes("iterator")
class Items(list[Any], Info):
    """Constraints see the tensors in an iterator as they do those in a list."""

    def __init__(self, items: Any) -> None:
        super().__init__(items)


@constraint("bowl", is_opaque=True)
def bowl(optimizer: Any, parameters: Any, centres: Any) -> None:
    # L-BFGS needs a well-conditioned problem, or its path is decided by rounding.
    for operand in operands_in(parameters, centres):
        operand.uniform(-1, 1).fix()
    for operand in operands_in(centres):
        operand.no_grad()
