"""The one walk over a program's calls, for Paddle and for torch, eagerly or inside a graph."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, Protocol

from apitest.core.instructions import Instruction, Slot
from apitest.core.outcome import flatten
from apitest.core.program import is_in_place
from apitest.generate.draw import Draw

Function = Callable[..., Any]
# Gives a value from the slots so far.
Reader = Callable[[Sequence[Any]], Any]
# An instruction for one framework: the function; readers of its arguments, its keywords and what it writes to; and
# the type of a result that is the new value of the first of those.
Operation = tuple[Function, Reader, Reader, Reader | None, Any]


class Framework(Protocol):
    tensor_type: Any

    def literal(self, value: Any) -> Any:
        """The framework's own form of an argument that is no tensor, such as a dtype."""

    def function(self, call: Instruction) -> Function: ...

    def returns_new_value(self, call: Instruction) -> bool:
        """Whether a call that writes to an argument may leave it alone, and return what it would have written."""


def returns_new_value_in_graph(call: Instruction) -> bool:
    """As is documented for in-place APIs in a graph. A call with `inplace=True` or `output=` does so too."""
    return is_in_place(call.api) or len(call.written) == 1


def operation(call: Instruction, framework: Framework) -> Operation:
    function, args = framework.function(call), reader(call.args, framework.literal)
    kwargs = reader(call.kwargs, framework.literal) if call.kwargs else _no_keywords
    if not call.written:
        return function, args, kwargs, None, None
    new_value = framework.tensor_type if framework.returns_new_value(call) else None
    return function, args, kwargs, reader(list(call.written)), new_value


def operations(draw: Draw, framework: Framework) -> list[Operation]:
    return [operation(call, framework) for call in draw.calls]


def walk(program: list[Operation], slots: list[Any]) -> list[Any]:
    """Adds what the calls compute to `slots`, which holds the inputs."""
    for function, args, kwargs, written, new_value in program:
        store(function(*args(slots), **kwargs(slots)), written, new_value, slots)
    return slots


def store(result: Any, written: Reader | None, new_value: Any, slots: list[Any]) -> None:
    slots.append(result)
    if written is not None:
        afterwards = written(slots)
        if new_value is not None and isinstance(result, new_value):
            afterwards[0] = result
        slots.extend(afterwards)


def reader(value: Any, literal: Callable[[Any], Any] = lambda value: value) -> Reader:
    """Types are looked at here and not in the walk, which SOT has to simulate."""
    kind = type(value)
    if kind is Slot:
        return _slot_reader(value)
    if kind is tuple and set(map(type, value)) == {Slot}:
        return _slots_reader(value)
    if kind is list or kind is tuple:
        items = [reader(item, literal) for item in value]
        return lambda slots: kind([item(slots) for item in items])
    if kind is dict:
        named = [(name, reader(item, literal)) for name, item in value.items()]
        return lambda slots: {name: item(slots) for name, item in named}
    if kind is slice:
        start, stop, step = (reader(part, literal) for part in (value.start, value.stop, value.step))
        return lambda slots: slice(start(slots), stop(slots), step(slots))
    constant = literal(value)
    return lambda slots: constant


@lru_cache(maxsize=256)
def _slots_reader(wanted: tuple[Slot, ...]) -> Reader:
    """The arguments of most calls."""
    items = list(map(_slot_reader, wanted))
    return lambda slots: tuple([item(slots) for item in items])


@cache
def _slot_reader(slot: Slot) -> Reader:
    number, path = slot
    if not path:
        return lambda slots: slots[number]
    sequence, position = _slot_reader(Slot(number, path[:-1])), path[-1]
    return lambda slots: sequence(slots)[position]


def _no_keywords(slots: Sequence[Any]) -> dict[str, Any]:
    return {}


def returns_its_argument(draw: Draw, result: Any) -> bool:
    """Whether the case is one in-place call, whose result says no more than its argument does."""
    return draw.is_one_call and bool(draw.written) and is_in_place(draw.api) and not isinstance(result, (tuple, list))


def outputs_of(draw: Draw, slots: Sequence[Any], tensor_type: Any) -> list[Any]:
    """The last step's value, flattened, and then the inputs that the program wrote to."""
    written = reader(draw.written)(slots) if draw.written else []
    return laid_out(draw, reader(draw.result)(slots), written, tensor_type)


def laid_out(draw: Draw, result: Any, written: list[Any], tensor_type: Any) -> list[Any]:
    return written if returns_its_argument(draw, result) else flatten(result, tensor_type) + written
