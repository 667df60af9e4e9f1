"""Further runs of eager Paddle in float64, by which the oracle tells rounding from error where no torch rule can."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from apitest.backends.torch.reference import Nudge
from apitest.cases.classes import kind_of
from apitest.core.dtypes import Array, dtype_name, widen
from apitest.core.instructions import Instruction
from apitest.core.outcome import Failure, Leaf, Outcome
from apitest.generate.draw import Draw
from apitest.modes.evidence import TorchEvidence
from apitest.modes.trial import Trial
from apitest.ops.operand import Operand


class EagerEvidence(TorchEvidence):
    def __init__(self, trial: Trial, subject: Outcome, reference: Outcome, run: Callable[[Draw], Outcome]) -> None:
        super().__init__(trial._replace(other_results=None), subject, reference)
        self._run = run

    def reduction_length(self, slot: int) -> int:
        """Paddle's kernels cannot be watched, so this goes by how many inputs there are for each result."""
        result = self._reference.values[slot]
        leaves = [*(operand.values for operand in self._trial.draw.operands), *self._reference.outputs]
        largest = max((leaf.size for leaf in leaves if isinstance(leaf, np.ndarray)), default=1)
        folded = largest // max(result.size, 1) if isinstance(result, np.ndarray) else 1
        return max(folded, super().reduction_length(slot))

    def size_of_terms(self, slot: int) -> Array | None:
        return None

    def tipped_hinges(self, slot: int) -> list[Array]:
        return []

    def _run_plain(self, draw: Draw) -> Outcome:
        return self._run(draw)

    def _run_wide(self, nudge: Nudge | None) -> list[Leaf]:
        draw = self._trial.draw
        if draw.op.no_widening:
            return []
        with suppress(Failure, MemoryError):
            wide = draw.with_operands(partial(_widened, nudge))
            given = {item.name: getattr(wide, item.name) for item in fields(Draw) if item.init}
            given["calls"] = list(map(_widened_call, draw.calls))
            narrow = draw.output_gradients(self._reference.outputs) if draw.differentiated else []
            return self._run(WideDraw(**given, narrow=narrow, nudge=nudge)).values
        return []


@dataclass(frozen=True)
class WideDraw(Draw):
    # The output gradients of the draw in its own dtypes.
    narrow: Sequence[Array | None] = ()
    nudge: Nudge | None = None

    def output_gradients(self, outputs: Sequence[Leaf]) -> list[Array | None]:
        gradients: list[Array | None] = []
        for form, given in itertools.zip_longest(self.gradient_forms(outputs), self.narrow):
            if form is None:
                gradients.append(None)
                continue
            given = given if given is not None and given.shape == form[0] else np.zeros(form[0])
            gradients.append(np.asarray(self.nudge(widen(given)) if self.nudge else given).astype(form[1]))
        return gradients


def _widened_call(call: Instruction) -> Instruction:
    return call._replace(dtype="float64") if kind_of(call.api) == "layer" else call


def _widened(nudge: Nudge | None, operand: Operand) -> Operand:
    if not operand.is_inexact:
        return operand
    values = widen(operand.values)
    if nudge and operand.is_data and not operand.sparse_layout:
        values = nudge(values)
    operand.spec, operand.dtype, operand.view = replace(operand.spec, values=None), dtype_name(values), None
    return operand.replace(values)
