"""One set of values for a case. No stage changes it: a variant is a copy."""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from apitest.cases.classes import kind_of
from apitest.core.dtypes import Array, dtype_name, is_inexact
from apitest.core.instructions import Instruction, Slot
from apitest.core.outcome import Leaf
from apitest.core.program import Call, Program, map_leaves, owner_of
from apitest.core.reason import GRADIENT_OF
from apitest.generate.forms.expansion import Form
from apitest.ops.operand import Operand, draw_uniform
from apitest.ops.registry import Op, op_for

# For each output, the shape and dtype of the gradient that it gets, or None.
Forms = tuple[tuple[tuple[int, ...], str] | None, ...]


@dataclass(frozen=True)
class Draw:
    # The inputs, in the order of the case's text.
    operands: list[Operand]
    calls: list[Instruction]
    # The last step's value, and what the inputs that the program writes to hold in the end.
    result: Any
    written: list[Slot]
    # Everything random about the draw follows from this number.
    key: int
    # The state from which output gradients are drawn, each time afresh.
    gradient_state: Mapping[str, Any]
    # What holds for the program as a whole.
    op: Op
    # What its result is filed under.
    api: str
    form: Form = "call"
    # Why the steps' values follow from no reference, if they do not.
    undetermined: str = ""
    # What messages call the outputs, for a form whose steps are our own.
    output_titles: tuple[str, ...] = ()
    # Whether one of several steps writes to a tensor.
    has_writing_step: bool = False
    # What the case calls its inputs and results, by slot.
    names: Mapping[int, str] = field(default_factory=dict)
    # Whether a call writes to memory that another value shares.
    writes_through_view: bool = False
    # The kind of special values that it holds, if any.
    special: str | None = None
    # Says what sets this draw apart, in a message about it.
    note: str = ""
    # How many of the outputs, from the first, get a gradient.
    used_outputs: int = sys.maxsize
    # The latest output gradients: both sides ask for the same, and they can be large.
    _gradients: dict[Forms, list[Array | None]] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_one_call(self) -> bool:
        return self.form == "call"

    @property
    def is_sample(self) -> bool:
        """Whether its result is one random call's, and so is judged by its distribution."""
        if self.op.output != "random" or self.is_one_call:
            return self.op.output == "random"
        *earlier, last = self.calls
        is_alone = self.result == last.result and all(op_for(call.api).output == "determined" for call in earlier)
        return is_alone and kind_of(owner_of(last.api)) == "distribution"

    @cached_property
    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Of a case that is one call, with an `Operand` for each tensor."""
        (call,) = self.calls
        args, kwargs = map_leaves((call.args, call.kwargs), self._operand_in)
        return args, kwargs

    @property
    def differentiated(self) -> list[Operand]:
        return [operand for operand in self.operands if operand.needs_grad]

    def gradient_forms(self, outputs: Sequence[Leaf]) -> Forms:
        # Of steps only the last value is differentiated, not the inputs afterwards.
        count = len(outputs) if self.is_one_call else len(outputs) - len(self.written)
        return tuple(
            (leaf.shape, dtype_name(leaf)) if isinstance(leaf, np.ndarray) and is_inexact(leaf) else None
            for leaf in outputs[: min(count, self.used_outputs)]
        )

    def output_gradients(self, outputs: Sequence[Leaf]) -> list[Array | None]:
        """Random, never all ones, and the same for each side whose outputs have these shapes and dtypes."""
        forms = self.gradient_forms(outputs)
        if forms not in self._gradients:
            self._gradients.clear()
            rng = _generator()
            rng.bit_generator.state = self.gradient_state
            self._gradients[forms] = [form and draw_uniform(rng, *form, -1.0, 1.0) for form in forms]
        return self._gradients[forms]

    def label(self, operand: Operand) -> str:
        """How a message names an operand: as the case does, or by its place among the case's tensors."""
        position = self.operands.index(operand)
        return self.names.get(position) or f"tensor {position + 1}"

    def title(self, position: int, outputs: int) -> str:
        """How a message names one of so many outputs, or of the gradients that follow them."""
        if position >= outputs:
            return GRADIENT_OF + self.label(self.differentiated[position - outputs])
        if not self.is_one_call:
            outputs -= len(self.written)
        if position >= outputs:
            written = [operand for operand in self.operands if operand.is_mutated]
            return f"{self.label(written[position - outputs])} afterwards"
        if len(self.output_titles) == outputs:
            return self.output_titles[position]
        return "output" if outputs == 1 else f"output {position + 1}"

    def with_operands(self, change: Callable[[Operand], Operand]) -> "Draw":
        """`change` gets a copy of each."""
        return replace(self, operands=[change(copy.copy(operand)) for operand in self.operands])

    def without_gradients(self) -> "Draw":
        return self.with_operands(Operand.no_grad) if self.differentiated else self

    def _operand_in(self, value: Any) -> Any:
        return self.operands[value.number] if type(value) is Slot else value


def op_of(case: Program) -> Op:
    """Steps have every exemption that one of their calls has."""
    if type(case) is Call:
        return op_for(case.api)
    ops = [op_for(api) for api in dict.fromkeys(call.api for call in case.calls)]
    return Op(
        output=next((op.output for op in ops if op.output != "determined"), "determined"),
        no_widening=next((op.no_widening for op in ops if op.no_widening), ""),
        no_strided=next((op.no_strided for op in ops if op.no_strided), ""),
        no_graph=next((op.no_graph for op in ops if op.no_graph), ""),
        no_special={kind: why for op in ops for kind, why in op.no_special.items()},
        extra_special=tuple(dict.fromkeys(kind for op in ops for kind in op.extra_special)),
    )


@cache
def _generator() -> np.random.Generator:
    """Setting a state costs far less than making a generator."""
    return np.random.Generator(np.random.PCG64(0))
