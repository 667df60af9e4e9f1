"""Further runs of eager Paddle in float64, by which the oracle tells rounding from error where no torch rule can."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from apitest.backends.torch.reference import Nudge
from apitest.core.dtypes import Array, dtype_name, widen
from apitest.core.outcome import Failure, Leaf, Outcome
from apitest.core.program import map_leaves
from apitest.generate.draw import Draw
from apitest.modes.evidence import TorchEvidence
from apitest.modes.trial import Trial
from apitest.ops.operand import Operand
from apitest.ops.registry import policy_for

_OTHER_DRAWS = 4


class EagerEvidence(TorchEvidence):
    def __init__(self, trial: Trial, subject: Outcome, reference: Outcome, run: Callable[[Draw], Outcome]) -> None:
        super().__init__(trial, subject, reference)
        self._run = run

    def reduction_length(self, slot: int) -> int:
        """Paddle's kernels cannot be watched, so this goes by how many inputs there are for each result."""
        result = self._reference.values[slot]
        leaves = [*(operand.values for operand in self._trial.draw.operands), *self._reference.outputs]
        largest = max((leaf.size for leaf in leaves if isinstance(leaf, np.ndarray)), default=1)
        folded = largest // max(result.size, 1) if isinstance(result, np.ndarray) else 1
        return max(folded, super().reduction_length(slot))

    @cached_property
    def _others(self) -> list[list[Leaf]]:
        runs = []
        for number in range(_OTHER_DRAWS):
            with suppress(Exception):
                draw = self._trial.redraw(number)
                for operand, original in zip(draw.operands, self._trial.draw.operands, strict=True):
                    operand.needs_grad = original.needs_grad
                runs.append(self._run(draw).values)
        return runs

    def _run_wide(self, nudge: Nudge | None) -> list[Leaf]:
        if not policy_for(self._trial.draw.api).no_widening:
            with suppress(Failure, MemoryError):
                return self._run(_widened(self._trial.draw, nudge)).values
        return []


@dataclass
class _WideDraw(Draw):
    nudge: Nudge | None = None

    def output_gradient(self, position: int, output: Array) -> Array:
        given = next(
            (
                gradient
                for (earlier, shape, _), gradient in self._output_gradients.items()
                if (earlier, shape) == (position, output.shape)
            ),
            np.zeros_like(output),
        )
        return np.asarray(self.nudge(widen(given)) if self.nudge else given).astype(output.dtype)


def _widened(draw: Draw, nudge: Nudge | None) -> Draw:
    def widened(operand: Operand) -> Operand:
        if not operand.is_inexact:
            return operand
        values = widen(operand.values)
        if nudge and operand.is_data and not operand.sparse_layout:
            values = nudge(values)
        wide = copy.copy(operand)
        wide.spec, wide.dtype, wide.view = replace(operand.spec, values=None), dtype_name(values), None
        return wide.replace(values)

    operands = {operand: widened(operand) for operand in draw.operands}

    def argument(value: Any) -> Any:
        return operands[value] if type(value) is Operand else value

    args, kwargs = map_leaves((draw.args, draw.kwargs), argument)
    return _WideDraw(**{**vars(draw), "args": args, "kwargs": kwargs, "operands": [*operands.values()]}, nudge=nudge)
