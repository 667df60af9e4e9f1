"""The one walk over a program's calls, for Paddle and for torch, eagerly or inside a graph."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from apitest.core.instructions import Instruction, Slot
from apitest.core.outcome import flatten
from apitest.core.program import is_in_place, map_leaves
from apitest.generate.draw import Draw

Function = Callable[..., Any]
# An instruction for one framework: the function, its arguments, the slots that it writes to, and the type of a result
# that is the new value of the first of those.
Operation = tuple[Function, tuple[Any, ...], dict[str, Any], tuple[Slot, ...], Any]


class Framework(Protocol):
    tensor_type: Any

    def literal(self, value: Any) -> Any:
        """The framework's own form of an argument that is no tensor, such as a dtype."""

    def function(self, call: Instruction) -> Function: ...

    def returns_new_value(self, call: Instruction) -> bool:
        """Whether a call that writes to an argument may leave it alone, and return what it would have written."""


def operation(call: Instruction, framework: Framework) -> Operation:
    function = framework.function(call)
    args, kwargs = map_leaves((call.args, call.kwargs), framework.literal)
    new_value = framework.tensor_type if call.written and framework.returns_new_value(call) else None
    return function, args, kwargs, call.written, new_value


def operations(draw: Draw, framework: Framework) -> list[Operation]:
    return [operation(call, framework) for call in draw.calls]


def walk(program: list[Operation], slots: list[Any]) -> list[Any]:
    """Adds what the calls compute to `slots`, which holds the inputs. SOT simulates this, so it is plain Python."""
    for function, args, kwargs, written, new_value in program:
        store(function(*filled(args, slots), **filled(kwargs, slots)), written, new_value, slots)
    return slots


def store(result: Any, written: tuple[Slot, ...], new_value: Any, slots: list[Any]) -> None:
    afterwards = [filled(slot, slots) for slot in written]
    if new_value is not None and isinstance(result, new_value):
        afterwards[0] = result
    slots.append(result)
    slots.extend(afterwards)


def filled(value: Any, slots: Sequence[Any]) -> Any:
    if isinstance(value, Slot):
        found = slots[value.number]
        for position in value.path:
            found = found[position]
        return found
    if isinstance(value, list):
        return [filled(item, slots) for item in value]
    if isinstance(value, tuple):
        return tuple([filled(item, slots) for item in value])
    if isinstance(value, dict):
        return {name: filled(item, slots) for name, item in value.items()}
    if isinstance(value, slice):
        return slice(filled(value.start, slots), filled(value.stop, slots), filled(value.step, slots))
    return value


def returns_its_argument(draw: Draw, result: Any) -> bool:
    """Whether the case is one in-place call, whose result says no more than its argument does."""
    return draw.is_one_call and bool(draw.written) and is_in_place(draw.api) and not isinstance(result, (tuple, list))


def outputs_of(draw: Draw, slots: Sequence[Any], tensor_type: Any) -> list[Any]:
    """The last step's value, flattened, and then the inputs that the program wrote to."""
    return laid_out(draw, filled(draw.result, slots), filled(draw.written, slots), tensor_type)


def laid_out(draw: Draw, result: Any, written: list[Any], tensor_type: Any) -> list[Any]:
    return written if returns_its_argument(draw, result) else flatten(result, tensor_type) + written
