"""How a graph takes a program with objects. It imports no framework, so that reproducers can share it."""

from dataclasses import fields
from typing import NamedTuple

from apitest.backends.object_calls import (
    READ_STATE,
    changes_mode,
    computes,
    early_calls,
    gives_state,
    is_set_up,
    layer_member,
    slots_taken,
    state_of,
)
from apitest.cases.classes import kind_of
from apitest.core.instructions import Instruction
from apitest.core.program import is_in_place
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand

# The dtypes in which a predictor or onnxruntime exchanges NumPy arrays.
PORTABLE = ("bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64")
_ONLY_EAGER = {
    "optimizer": "an optimizer's step() is for eager mode",
    "scheduler": "a scheduler runs in Python, outside any graph",
    "scaler": "a GradScaler is for eager mode",
}


def why_not_in_graph(draw: Draw) -> str | None:
    if draw.order > 1:
        return "a graph is checked by its first derivatives only"
    if draw.is_one_call:
        return None
    own_tensors = {call.result.number for call in draw.calls if gives_state(call)}
    for call in draw.calls:
        if why := _ONLY_EAGER.get(kind_of(call.api) or ""):
            return why
        if layer_member(call) in ("state_dict", "set_state_dict", "clear_gradients"):
            return f"a layer's {layer_member(call)}() is called outside a graph"
        writes = call.written or is_in_place(call.api) or call.api.endswith((".set_value", ".__setattr__"))
        if writes and any(slot.number in own_tensors for slot in slots_taken(call)[:1]):
            return "a step changes a layer's parameter, which is done outside a graph"
    return None


def made_first(draw: Draw, in_sot: bool = False) -> list[Instruction]:
    """The calls that run eagerly, before the compiled function. SOT also breaks its graph to make a distribution."""
    return early_calls(draw, lambda call: is_set_up(call) or (in_sot and kind_of(call.api)))


class SavedDraw(Draw):
    """A draw as a saved model takes it."""


def weights_of(draw: Draw) -> list[Operand]:
    """The persistable tensors that a saved model holds as parameters, without which most fusions do not fire."""
    operands = draw.operands if isinstance(draw, SavedDraw) else []
    return [item for item in operands if item.spec.persistable and item.dtype in PORTABLE and not item.is_mutated]


def has_casts(draw: Draw) -> bool:
    """Whether a cast follows each output. As its second user, that would change what a predictor does to steps."""
    return not (isinstance(draw, SavedDraw) and draw.form == "steps")


def fed_operands(draw: Draw) -> list[Operand]:
    """A graph's inputs. Its layers hold the other operands, or the saved model does."""
    state = {*state_of(draw), *weights_of(draw)}
    return [operand for operand in draw.operands if operand not in state]


def as_saved(draw: Draw) -> Draw:
    """Without the layers' state among its results: as an output, a weight would be kept from every fusion."""
    reads = {call.result for call in draw.calls if call.api == READ_STATE}
    given = {item.name: getattr(draw, item.name) for item in fields(Draw) if item.init}
    given["written"] = [slot for slot in draw.written if slot not in reads]
    return SavedDraw(**given)


class Part(NamedTuple):
    """Steps that compute, and the `eval()` and `train()` calls that come first. `calls` holds both."""

    mode_changes: list[Instruction]
    calls: list[Instruction]


def parts_by_mode(draw: Draw) -> list[Part]:
    """SOT runs a layer as it is when the function returns, so its mode must change between two functions."""
    parts, waiting, has_computed = [Part([], [])], list[Instruction](), False
    for call in draw.calls:
        if changes_mode(call):
            waiting.append(call)
        elif computes(call):
            if waiting and has_computed:
                parts.append(Part([], []))
            parts[-1].mode_changes.extend(waiting)
            waiting, has_computed = [], True
        parts[-1].calls.append(call)
    return parts
