"""What a run of the references tells about a draw's layers, and that their source does not."""

from contextlib import suppress
from typing import Any

import torch

from apitest.backends.interpreter import operation, reader, walk
from apitest.backends.object_calls import READ_STATE, slots_taken
from apitest.backends.torch.reference import Run
from apitest.cases.classes import CHAINED, WRAPPERS, is_property, kind_of
from apitest.core.instructions import Instruction, Slot
from apitest.core.program import find_all, map_leaves, owner_of
from apitest.generate.draw import Draw
from apitest.ops.builtins import LOAD_STATE
from apitest.ops.layers.forwarding_torch import ForwardingLayer
from apitest.ops.objects import Attributes
from apitest.ops.objects_torch import attributes_of
from apitest.ops.operand import Operand

# Stands for copying one tensor into another, unseen by autograd.
COPY = "copy"


class Layers:
    """Where every layer only calls a function, `calls` has those functions in place of the layers."""

    def __init__(self, draw: Draw) -> None:
        self.calls = draw.calls
        # The results that are a layer's own tensor, by slot.
        self.aliases: dict[int, Slot] = {}
        # The `ParamAttr` of each parameter that has one.
        self.attributes: dict[Operand, Attributes] = {}
        self._draw = draw
        self._slots: list[Any] = []
        self._function_calls: dict[int, Instruction] = {}
        if not any(kind_of(call.api) == "layer" for call in draw.calls):
            return
        # The printed code raises whatever this does.
        with suppress(Exception):
            self._run()
        with suppress(LookupError):
            aliases: dict[int, Slot] = {}
            self.calls, self.aliases = [new for call in draw.calls for new in self._direct(call, aliases)], aliases

    def with_slots(self, value: Any) -> Any:
        """With its slot for each tensor and object. Raises `LookupError` for one that no step has."""

        def slot_of(leaf: Any) -> Any:
            if isinstance(leaf, (type(None), int, float, str, Slot)):
                return leaf
            numbers = [number for number, held in enumerate(self._slots) if held is leaf]
            if not numbers:
                raise LookupError(f"no step gives {leaf!r}")
            return Slot(numbers[0])

        return map_leaves(value, slot_of)

    def _run(self) -> None:
        run = Run(self._draw)
        self._slots = run.inputs()
        for call in self._draw.calls:
            args, kwargs = reader((call.args, call.kwargs), run.literal)(self._slots)
            if call.api.endswith(".__call__") and type(args[0]) is ForwardingLayer:
                with suppress(LookupError):
                    args, kwargs = self.with_slots(args[0]._arguments(args[1:], kwargs))
                    function = self._slots[call.args[0].number].function
                    self._function_calls[call.result.number] = call._replace(api=function, args=args, kwargs=kwargs)
            walk([operation(call, run)], self._slots)
            if call.api == LOAD_STATE:
                own = args[0].state_dict()
                for key, slot in call.args[1].items():
                    if (attributes := attributes_of(own[key])) != Attributes():
                        self.attributes[self._draw.operands[slot.number]] = attributes

    def _direct(self, call: Instruction, aliases: dict[int, Slot]) -> list[Instruction]:
        """Raises `LookupError` if the call needs a layer as an object."""
        number, name = call.result.number, call.api.rpartition(".")[2]
        is_method = kind_of(owner_of(call.api)) == "layer"
        if self.attributes or call.api in WRAPPERS:
            raise LookupError(call.api)
        if kind_of(call.api) == "layer" and type(self._slots[number]) is ForwardingLayer:
            return []
        if call.api == LOAD_STATE or (is_method and name in (*CHAINED, "state_dict")):
            return []
        if is_method and name == "set_state_dict":
            own, given = self._held(call.args[0]).state, self._held(call.args[1])
            return [Instruction(COPY, self.with_slots((own[key], given[key])), {}, call.result) for key in own]
        if call.api == READ_STATE or (is_method and is_property(call.api)):
            aliases[number] = self.with_slots(self._held(call.args[0]).state[name if is_method else call.args[1]])
            return []
        if is_method:
            return [self._function_calls[number]]
        taken = map(self._held, slots_taken(call))
        if kind_of(call.api) == "layer" or any(map(_is_of_layer, taken)):
            raise LookupError(call.api)
        return [call]

    def _held(self, slot: Slot) -> Any:
        return reader(slot)(self._slots)


def _is_of_layer(value: Any) -> bool:
    return isinstance(value, ForwardingLayer) or (isinstance(value, dict) and bool(find_all(value, torch.Tensor)))
