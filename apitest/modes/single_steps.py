"""Replaying a traced program once, to count its kernel launches and to keep each step with the inputs that it got.

This is a task for a worker.
"""

import math
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from apitest.backends.interpreter import operations, outputs_of, reader, walk
from apitest.backends.paddle import eager
from apitest.backends.paddle.gradients import has_history
from apitest.backends.paddle.launches import LaunchCounter, uncounted
from apitest.backends.paddle.tensors import to_leaf
from apitest.cases.parser import parse_case
from apitest.cases.printer import format_case
from apitest.cases.recorded_values import ValueStore
from apitest.cases.recordings import Recording, TraceFolder
from apitest.core.dtypes import dtype_name
from apitest.core.instructions import Instruction, Slot
from apitest.core.outcome import Failure, Leaf, flatten
from apitest.core.program import INTEGER_DTYPES, Call, Name, Program, Step, Steps, TensorSpec, find_all, map_leaves
from apitest.core.settings import Settings
from apitest.generate.draw import Draw
from apitest.modes.loading import source_of
from apitest.ops.autograd.gradients import TAKE_GRADIENTS

# As in a trace. These are often sizes or axes.
_MOST_INTEGERS_SHOWN = 64


def replay(asked: list[tuple[str, Settings, str, int]]) -> tuple[dict[str, int], list[tuple[int, str]], str]:
    """Takes a case, settings with its trace, a prefix for the names of its steps, and the budget for values.

    Gives the launches and, unless the prefix is empty, each step's position and case, and the name of the loss.
    """
    ((text, settings, prefix, budget),) = asked
    case = parse_case(text)
    writer = _StepWriter(case, text, TraceFolder(Path(settings.traces[0])), prefix, budget) if prefix else None
    try:
        draw = source_of(case, text, settings).draw()
    except Exception:
        # The run then says why.
        return {}, [], ""
    counter = LaunchCounter()
    try:
        with suppress(Failure):
            eager.run(draw, lambda stage: None, None, partial(_Replay, writer))
    finally:
        launches = counter.stop()
    return (dict(launches), writer.cases, writer.loss) if writer else (dict(launches), [], "")


class _Replay(eager.Run):
    """Only what the steps and their backward pass launch is counted."""

    def __init__(self, writer: "_StepWriter | None", draw: Draw) -> None:
        super().__init__(draw)
        self._writer = writer

    def function(self, call: Instruction) -> Any:
        return eager.Paddle.function(self, call)

    def forward(self, seed: int) -> list[Leaf]:
        with uncounted():
            slots = self.inputs()
        self.seed(seed)
        for number, (call, operation) in enumerate(zip(self.draw.calls, operations(self.draw, self), strict=True)):
            with uncounted():
                alone = self._writer and self._writer.step(number, call, self.draw, slots)
            walk([operation], slots)
            results = flatten(slots[call.result.number], paddle.Tensor)
            if self._writer and alone and (call.written or any(isinstance(it, paddle.Tensor) for it in results)):
                self._writer.cases.append(alone)
                if len(results) == 1 and has_history(results[0]) and math.prod(results[0].shape) == 1:
                    self._writer.loss = self.draw.names.get(call.result.number, "")
        with uncounted():
            self.results = outputs_of(self.draw, slots, paddle.Tensor)
            return [to_leaf(item) for item in self.results]

    def _roots(self) -> list[Any]:
        with uncounted():
            return super()._roots()

    def damaged_operands(self) -> list[str]:
        return []


class _StepWriter:
    def __init__(self, case: Program, text: str, folder: TraceFolder, prefix: str, budget: int) -> None:
        self.cases: list[tuple[int, str]] = []
        # The last step that gives one number, which has a gradient.
        self.loss = ""
        # For each name, the items of its value that the program takes.
        self._taken: dict[str, dict[tuple[int, ...], None]] = defaultdict(dict)
        for used in find_all([value for _, value in case.steps], Name):
            self._taken[used.name][used.path] = None
        self._folder, self._store, self._prefix = folder, ValueStore(folder, budget), prefix
        self._recording = folder.recording(text) or Recording()
        # For each call: its step's position and name.
        self._steps = [
            (position, name or str(position))
            for position, (name, value) in enumerate(case.steps)
            for _ in find_all(value, Call)
        ]

    def step(self, number: int, call: Instruction, draw: Draw, slots: list[Any]) -> tuple[int, str] | None:
        """The call as a case, whose recording holds what its inputs are now. None if it cannot stand alone."""
        if call.api in TAKE_GRADIENTS or call.api.endswith("__setattr__") or len(self._steps) != len(draw.calls):
            return None
        inputs: dict[int, Step] = {}
        values: dict[str, Path] = {}

        def as_input(value: Any, is_weight: bool = False) -> Any:
            if type(value) is Slot:
                is_weight = value.number < len(draw.operands) and draw.operands[value.number].spec.persistable
                return map_leaves(reader(value)(slots), lambda item: as_input(item, is_weight))
            if not isinstance(value, paddle.Tensor):
                return value
            if not isinstance(array := to_leaf(value), np.ndarray):
                return None
            if id(value) not in inputs:
                is_shown = dtype_name(array) in INTEGER_DTYPES and 0 < array.size <= _MOST_INTEGERS_SHOWN
                shown = tuple(array.ravel().tolist()) if is_shown else None
                name = f"x{len(inputs) + 1}"
                inputs[id(value)] = Step(
                    name, TensorSpec(array.shape, dtype_name(array), values=shown, persistable=is_weight)
                )
                if path := self._store.add(array):
                    values[name] = path
            return Name(inputs[id(value)].name or "")

        position, own_name = self._steps[number]
        # A text has one recording, so equal steps need names of their own.
        name = f"{self._prefix}{own_name}"
        # A private operator also returns its scratch space, which has no meaning.
        items = tuple(Name(name, path) for path in self._taken[own_name])
        observed = [Step(None, items)] if items and all(item.path for item in items) else []
        try:
            args, kwargs = map_leaves((call.args, call.kwargs), as_input)
            steps = (*inputs.values(), Step(name, Call(call.api, args, kwargs)), *observed)
            text = format_case(parse_case(format_case(Steps(steps))))
        except (TypeError, ValueError):
            return None
        origin = self._recording.origins.get(own_name)
        self._folder.add(text, Recording({name: origin} if origin else {}, values))
        return position, text
