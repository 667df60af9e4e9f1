"""Finding the shapes of what steps compute, while their inputs are being chosen."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from apitest.backends.interpreter import Framework, operation, walk
from apitest.core.dtypes import dtype_name
from apitest.core.instructions import Instruction, Slot
from apitest.core.outcome import Leaf
from apitest.core.program import TensorSpec, find_all
from apitest.generate.draft import UNKNOWN
from apitest.ops.operand import Operand
from apitest.ops.registry import op_for


class EagerFramework(Framework, Protocol):
    def scratch_tensor(self, operand: Operand) -> Any:
        """A copy of the values, without a gradient."""

    def differentiable(self, tensor: Any, is_leaf: bool) -> Any:
        """It keeps its gradient, for steps that read one. Unless it `is_leaf`, a step may write to it."""

    def to_leaf(self, value: Any) -> Leaf: ...

    def seed(self, number: int) -> object: ...


class Probe:
    def __init__(self, framework: EagerFramework, enter: Callable[[], None], takes_gradients: bool = False) -> None:
        self._takes_gradients = takes_gradients
        self._framework = framework
        # Notes the stage, since a call may crash here already.
        self._enter = enter
        self._slots: list[Any] = []
        self._has_failed = False
        # A shape may depend on random values.
        framework.seed(0)

    def __call__(self, call: Instruction, operands: Sequence[Operand]) -> Any:
        slots = self._slots
        slots += [None] * (call.result.number - len(slots))
        used = [slot.number for slot in find_all((call.args, [*call.kwargs.values()]), Slot)]
        # Even after a failure, so that the values are drawn in the same order.
        inputs = {number: operands[number].values for number in used if number < len(operands)}
        if self._has_failed:
            return UNKNOWN
        self._enter()
        try:
            for number in inputs:
                if slots[number] is None:
                    slots[number] = self._framework.scratch_tensor(operands[number])
                    if self._takes_gradients and operands[number].needs_grad:
                        slots[number] = self._framework.differentiable(slots[number], operands[number].is_parameter)
            result = walk([operation(call, self._framework)], slots)[call.result.number]
            return None if op_for(call.api).is_opaque else self._form(result)
        except (Exception, SystemExit):
            self._has_failed = True
            return UNKNOWN

    def _form(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self._form(item) for item in value]
        if not isinstance(value, self._framework.tensor_type):
            return value
        leaf = self._framework.to_leaf(value)
        return TensorSpec(leaf.shape, dtype_name(leaf)) if isinstance(leaf, np.ndarray) else None
