"""What each of a program's calls is to its objects. It imports no framework, so that reproducers can share it."""

from collections.abc import Callable, Mapping
from typing import Any

from apitest.backends.interpreter import Operation, reader, walk
from apitest.cases.builtins import CASE_BUILTINS
from apitest.cases.classes import CHAINED, WRAPPERS, is_property, kind_of
from apitest.core.instructions import Instruction, Slot
from apitest.core.program import find_all, owner_of
from apitest.generate.draw import Draw
from apitest.ops.builtins import LOAD_STATE
from apitest.ops.operand import Operand

READ_STATE = "read_state"


def is_set_up(call: Instruction) -> bool:
    """Whether it makes a layer, or what a layer is made from. Users do that once, before they compute."""
    return kind_of(call.api) in ("layer", "option") or call.api in (*WRAPPERS, *CASE_BUILTINS, LOAD_STATE)


def layer_member(call: Instruction) -> str:
    """The name of the method or property, if it is a layer's."""
    return call.api.rpartition(".")[2] if kind_of(owner_of(call.api)) == "layer" else ""


def changes_mode(call: Instruction) -> bool:
    return layer_member(call) in CHAINED


def computes(call: Instruction) -> bool:
    return not (is_set_up(call) or changes_mode(call) or call.api == READ_STATE)


def gives_state(call: Instruction) -> bool:
    """Whether its result is a layer's own tensor, or a list of them."""
    return layer_member(call) == "parameters" or (bool(layer_member(call)) and is_property(call.api))


def slots_taken(call: Instruction) -> list[Slot]:
    return find_all((call.args, call.kwargs), Slot)


def state_of(draw: Draw) -> list[Operand]:
    """The parameters and buffers of the program's layers, in the order in which they are loaded."""
    loads = (call for call in draw.calls if call.api == LOAD_STATE)
    return [draw.operands[slot.number] for call in loads for slot in call.args[1].values()]


def set_up_operands(draw: Draw) -> set[Operand]:
    """The layers' state, and the tensors that their constructors take."""
    slots = (slot for call in draw.calls if is_set_up(call) for slot in slots_taken(call))
    return {draw.operands[slot.number] for slot in slots if slot.number < len(draw.operands)}


def early_calls(draw: Draw, is_wanted: Callable[[Instruction], object]) -> list[Instruction]:
    """Those of the wanted calls that take nothing which another step computes, and so can run before all others."""
    known, calls, has_computed = set(range(len(draw.operands))), [], False
    for call in draw.calls:
        is_ready = all(slot.number in known for slot in slots_taken(call))
        if is_ready and changes_mode(call):
            known.add(call.result.number)
        elif is_ready and is_wanted(call) and not (has_computed and call.api in WRAPPERS):
            known.add(call.result.number)
            calls.append(call)
        else:
            has_computed = True
    return calls


def walk_early(draw: Draw, early: Mapping[Slot, Operation], inputs: list[Any]) -> list[Any]:
    """The slots after only these calls, by their results. `eval()` gives its layer unchanged, and the rest None."""
    slots = list(inputs)
    for call in draw.calls:
        if call.result in early:
            walk([early[call.result]], slots)
        elif changes_mode(call):
            slots.append(reader(call.args[0])(slots))
        else:
            slots += [None] * (1 + len(call.written))
    return slots


def giving(value: Any) -> Callable[..., Any]:
    """Stands for a call that has already run."""
    return lambda *args, **kwargs: value
