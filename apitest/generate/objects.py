"""The objects of a draft: what stands for each in constraints, and the inputs that are their state."""

from collections.abc import Callable, Iterator
from typing import Any

from apitest.core.instructions import Slot
from apitest.core.program import Call, TensorSpec, find_all
from apitest.generate.infos import spec_of, take_new_state
from apitest.ops.objects import LayerInfo
from apitest.ops.operand import Operand


class Objects:
    def __init__(self, default_dtype: str) -> None:
        self.default_dtype = default_dtype
        # What stands for a result in later constraints, by its slot: the `Info` of an object, or its operands.
        self.stand_ins: dict[int, Any] = {}
        # For each parameter or buffer of a layer, by its slot: the layer, and its name there.
        self.state: dict[int, tuple[Slot, str]] = {}

    def taken_by(self, call: Call) -> list[Slot]:
        return [slot for slot in find_all((call.args, call.kwargs), Slot) if slot.number in self.stand_ins]

    def called_layer(self, call: Call) -> LayerInfo | None:
        info = self.stand_ins.get(call.args[0].number) if call.api.endswith(".__call__") else None
        return info if isinstance(info, LayerInfo) else None

    def draw_state(self, layer: Slot, add_input: Callable[[TensorSpec], tuple[Slot, Operand]]) -> dict[str, Slot]:
        """Makes an input of each parameter and buffer that the call which gave `layer` has added."""
        slots = {}
        for name, state in take_new_state(self.stand_ins.get(layer.number)).items():
            slots[name], operand = add_input(spec_of(state, self.default_dtype))
            state.operand = operand.parameter().uniform(state.low, state.high)
            operand.needs_grad &= state.has_gradient
            self.state[slots[name].number] = layer, name
        return slots

    def labels(self, names: dict[int, str]) -> Iterator[tuple[int, str]]:
        """What messages call the state, given what the case calls its layers."""
        for number, (layer, name) in self.state.items():
            yield number, f"{names[layer.number]}.{name}" if layer.number in names else name
