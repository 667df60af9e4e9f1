"""A part of a program as a case of its own. What the other steps computed becomes its inputs, with those values."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from apitest.backends.object_calls import READ_STATE, gives_state, slots_taken
from apitest.cases.classes import is_property, kind_of
from apitest.cases.printer import format_case
from apitest.core.dtypes import dtype_name
from apitest.core.instructions import Instruction, Slot
from apitest.core.program import (
    INTEGER_DTYPES,
    Call,
    Name,
    Program,
    Step,
    Steps,
    TensorSpec,
    find_all,
    map_leaves,
    owner_of,
)
from apitest.generate.draft import Draft
from apitest.generate.draw import Draw, op_of
from apitest.modes.blame.values import values_before
from apitest.modes.trial import Trial
from apitest.ops.builtins import LOAD_STATE
from apitest.ops.operand import Operand
from apitest.ops.registry import op_for

# As in a trace. These are often sizes or axes, without which the text of a part has no meaning.
_MOST_INTEGERS_SHOWN = 64
# Their result is None.
_STATEMENTS = (".__setattr__", ".backward", ".retain_grads", ".clear_grad", ".clear_gradient", ".step")


@dataclass(frozen=True)
class Part:
    case: Program
    # With their values, in the order of a draw.
    operands: list[Operand]

    def trial(self, whole: Trial) -> Trial:
        source, draw = whole.source._replace(case=self.case, text=format_case(self.case), recording=None), whole.draw
        draft = Draft(source, special=draw.special)
        is_random = op_of(self.case).output == "random"
        for operand, given in zip(draft.operands, self.operands, strict=True):
            if (operand.shape, operand.dtype) != (given.shape, given.dtype):
                raise ValueError("without the other steps, a layer has other parameters")
            operand.replace(given.values).view = given.view
            # At a zero, a dropout's result does not show what it drew, and so the reference has no gradient.
            operand.needs_grad &= given.needs_grad and not (is_random and not given.values.all())
        own = draft.finished(order=draw.order, for_cotangents=draw.for_cotangents, used_outputs=draw.used_outputs)
        return whole._replace(draw=own, source=source)


class Parts:
    """A call is known by the number of its result's slot."""

    def __init__(self, case: Program, draw: Draw) -> None:
        self.draw = draw
        self.calls = {call.result.number: call for call in self.draw.calls if call.api != READ_STATE}
        own = [number for number, call in self.calls.items() if call.api != LOAD_STATE]
        steps = enumerate(case.steps)
        written = [(position, call) for position, step in steps for call in find_all(step.value, Call)]
        # For each call: the position of its step, and how it is written there.
        self.origins = dict(zip(own, written, strict=True))
        # The others make and set up objects, and go with the calls that use those.
        self.computing = [number for number in own if not op_for(self.calls[number].api).is_opaque]
        # With what is computed from weights alone, which a predictor folds into constants.
        self.weights = {number for number, operand in enumerate(self.draw.operands) if operand.spec.persistable}
        self._first_slots: dict[int, Slot] = {}
        self._users: dict[int, set[int]] = defaultdict(set)
        for number, call in self.calls.items():
            for later, slot in enumerate(call.written, number + 1):
                self._first_slots[later] = self.first_slot(slot)
            taken = {self.first_slot(slot).number for slot in slots_taken(call)}
            for source in taken:
                self._users[source].add(number)
            if gives_state(call) or (taken and taken <= self.weights and not op_for(call.api).is_opaque):
                self.weights.add(number)
        self._results = {self.first_slot(slot).number for slot in find_all(self.draw.result, Slot)}
        self._values: dict[int, Any] = {}
        self._recorded_before = 0

    def step_of(self, number: int) -> int:
        return self.origins[number][0]

    def first_slot(self, slot: Slot) -> Slot:
        """A tensor gets a new slot with each write, but keeps its name."""
        first = self._first_slots.get(slot.number)
        return slot if first is None else Slot(first.number, first.path + slot.path)

    def part(self, kept: Sequence[int], dropped_outputs: Collection[Slot] = ()) -> Part:
        """Raises `LookupError` or `TypeError` if it needs a value that no input can hold."""
        numbers = self._with_set_up(kept)
        writer = _Writer(self, numbers)
        for number in sorted(numbers):
            writer.add(self.calls[number])
        return writer.finished([slot for slot in self.outputs(kept) if slot not in dropped_outputs])

    def value(self, slot: Slot, end: int) -> Any:
        if slot.number not in self._values and end > self._recorded_before:
            self._values, self._recorded_before = values_before(self.draw, end), end
        return reduce(getitem, slot.path, self._values[slot.number])

    def outputs(self, kept: Sequence[int]) -> list[Slot]:
        """What the whole returns, what its other steps take, and what nothing takes."""
        outputs, numbers = [], self._with_set_up(kept)
        for number in kept:
            call = self.calls[number]
            if call.written and not owner_of(call.api):
                outputs.append(self.first_slot(call.written[0]))
            elif not call.api.endswith(_STATEMENTS):
                users = self._users[number]
                outputs += [call.result] if number in self._results or not users or users - numbers else []
        return list(dict.fromkeys(outputs))

    def _with_set_up(self, kept: Sequence[int]) -> set[int]:
        """With the calls that make their objects, and those that change these, as `eval()` does."""
        numbers, count = set(kept), 0
        set_up = {number for number, call in self.calls.items() if number < kept[-1] and op_for(call.api).is_opaque}
        while count < len(numbers):
            count = len(numbers)
            numbers |= {slot.number for number in numbers for slot in slots_taken(self.calls[number])} & set_up
            for number in sorted(set_up - numbers):
                targets = {slot.number for slot in slots_taken(self.calls[number])[:1]}
                if not kind_of(self.calls[number].api) and targets & numbers & set_up:
                    numbers.add(number)
        return numbers


class _Writer:
    """Writes one call for each step, and an input before the first call that takes it."""

    def __init__(self, parts: Parts, numbers: set[int]) -> None:
        self._parts, self._numbers, self._end = parts, numbers, max(numbers)
        self._steps: list[Step] = []
        self._operands: list[Operand] = []
        self._names: dict[Slot, str] = {}

    def add(self, call: Instruction) -> None:
        if call.api == LOAD_STATE:
            self._operands += [self._parts.draw.operands[slot.number] for slot in call.args[1].values()]
            return
        args, kwargs = map_leaves((call.args, call.kwargs), self._in_text)
        is_method = self._parts.origins[call.result.number][1].is_method
        self._steps.append(Step(self._new_name(call.result), Call(call.api, args, kwargs, is_method)))

    def finished(self, outputs: list[Slot]) -> Part:
        names = tuple(map(self._in_text, outputs))
        steps = [*self._steps, Step(None, names[0] if len(names) == 1 else names)]
        if names == (Name(steps[-2].name or ""),):
            steps[-2:] = [Step(None, steps[-2].value)]
        used = {item.name for step in steps for item in find_all(step.value, Name)}
        case = Steps(tuple(Step(name if name in used else None, value) for name, value in steps))
        return Part(self._as_one_call() or case, self._operands)

    def _as_one_call(self) -> Call | None:
        """So that it is checked, and fails, as the other cases of its API do."""
        *inputs, (_, call) = self._steps
        tensors = {name: value for name, value in inputs if type(value) is TensorSpec}
        is_each_taken_once = len(inputs) == len(tensors) == len(find_all(call, Name))
        if not is_each_taken_once or call.api.endswith(_STATEMENTS) or is_property(call.api):
            return None
        plain: Call = map_leaves(call, lambda leaf: tensors[leaf.name] if type(leaf) is Name else leaf)
        return replace(plain, is_method=False)

    def _in_text(self, slot: Any) -> Any:
        if type(slot) is not Slot:
            return slot
        first, operands = self._parts.first_slot(slot), self._parts.draw.operands
        if first.number in self._numbers:
            return Name(self._names[Slot(first.number)], first.path)
        if first in self._names:
            return Name(self._names[first])
        if slot.number < len(operands):
            return self._input(first, operands[slot.number])
        value = self._parts.value(slot, self._end)
        if isinstance(value, list):
            return [self._in_text(Slot(slot.number, (*slot.path, position))) for position in range(len(value))]
        if not isinstance(value, np.ndarray):
            return value
        is_shown = dtype_name(value) in INTEGER_DTYPES and 0 < value.size <= _MOST_INTEGERS_SHOWN
        shown = tuple(value.ravel().tolist()) if is_shown else None
        spec = TensorSpec(value.shape, dtype_name(value), values=shown, persistable=first.number in self._parts.weights)
        return self._input(first, Operand(spec, np.random.default_rng(0)).replace(value))

    def _input(self, slot: Slot, operand: Operand) -> Name:
        self._operands.append(operand)
        self._steps.append(Step(self._new_name(slot), operand.spec))
        return Name(self._names[slot])

    def _new_name(self, slot: Slot) -> str:
        name, taken = self._parts.draw.names.get(slot.number, ""), self._names.values()
        name = name if name.isidentifier() else f"t{slot.number}"
        while name in taken:
            name += "_"
        self._names[slot] = name
        return name
