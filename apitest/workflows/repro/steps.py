"""A draw's calls as lines of code: what is the same for Paddle and for torch."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from apitest.backends.object_calls import READ_STATE, changes_mode, slots_taken
from apitest.cases.classes import WRAPPERS, is_property, kind_of
from apitest.core.instructions import Instruction, Slot
from apitest.core.program import find_all, is_in_place, map_leaves, owner_of
from apitest.ops.builtins import LOAD_STATE
from apitest.ops.operand import Operand
from apitest.system.python_syntax import Code
from apitest.workflows.repro.literals import literal
from apitest.workflows.repro.variables import Variables

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class StepCode(ABC):
    def __init__(self, variables: Variables, calls: Sequence[Instruction]) -> None:
        self.variables, self.draw, self.calls = variables, variables.draw, calls
        given = [(call.args, call.kwargs) for call in calls]
        self._uses = Counter(slot.number for slot in find_all([given, self.draw.result, self.draw.written], Slot))
        # By slot, for the results that get no variable.
        self.expressions: dict[int, str] = {}

    @abstractmethod
    def literal(self, value: Any) -> Any:
        """The framework's own form of an argument that is no tensor."""

    @abstractmethod
    def expression(self, call: Instruction) -> str: ...

    @abstractmethod
    def loading(self, layer: str, state: dict[str, Operand]) -> Iterator[str]:
        """Gives a new layer its parameters and buffers."""

    def returns_new_value(self, call: Instruction) -> bool:
        return False

    def before(self, call: Instruction) -> Iterator[str]:
        yield from ()

    def after(self, call: Instruction) -> Iterator[str]:
        yield from ()

    def lines(self, calls: Sequence[Instruction] | None = None) -> Iterator[str]:
        calls = self.calls if calls is None else calls
        nested = self._nested(calls)
        for call in calls:
            if call.result.number in nested:
                self.expressions[call.result.number] = self.expression(call)
            else:
                yield from self.before(call)
                yield from self.statements(call)
                yield from self.after(call)

    def statements(self, call: Instruction) -> Iterator[str]:
        """What the interpreter does for one call."""
        result, number = self.variables.of_slot(call.result), call.result.number
        if call.api == LOAD_STATE:
            layer, state = call.args
            yield from self.loading(self.of_slot(layer), {key: self.draw.operands[it[0]] for key, it in state.items()})
        elif call.api == READ_STATE:
            self.expressions[number] = self.state_read(call)
        elif call.api in WRAPPERS or changes_mode(call):
            yield self.expression(call)
            self.expressions[number] = self.of_slot(call.args[0] if call.args else call.kwargs["layer"])
        elif call.written and self.returns_new_value(call) and not call.written[0].path:
            target = self.of_slot(call.written[0])
            yield f"{result} = {self.expression(call)}"
            yield f"{target} = {result} if hasattr({result}, 'dtype') else {target}"
        else:
            yield f"{result} = {self.expression(call)}" if self.is_used(call) else self.expression(call)

    def state_read(self, call: Instruction) -> str:
        return f"{self.builtin(READ_STATE)}({self.of_slot(call.args[0])}, {call.args[1]!r})"

    def builtin(self, api: str) -> str:
        """What the function is called. A script holds one copy for both sides."""
        return api

    def is_repeated(self, call: Instruction) -> bool:
        """Whether further lines take its result and its arguments, as when torch follows Paddle's answer."""
        return False

    def assigned(self, calls: Sequence[Instruction]) -> list[str]:
        """The variables that hold the results of these calls, once their lines have been taken."""
        results = (call.result for call in calls if self.is_used(call))
        return [self.of_slot(result) for result in results if result.number not in self.expressions]

    def is_used(self, call: Instruction) -> bool:
        return call.result.number in self._uses or self.is_repeated(call)

    def of_slot(self, slot: Slot) -> str:
        if slot.number not in self.expressions:
            return self.variables.of_slot(slot)
        return self.expressions[slot.number] + "".join(f"[{position}]" for position in slot.path)

    def in_code(self, value: Any) -> Any:
        return map_leaves(value, lambda leaf: Code(self.of_slot(leaf)) if type(leaf) is Slot else self.literal(leaf))

    def arguments(self, call: Instruction) -> Arguments:
        args, kwargs = self.in_code((call.args, call.kwargs))
        return args, kwargs

    @property
    def last_value(self) -> str:
        """This and `written` hold once the lines have been taken."""
        return literal(self.in_code(self.draw.result))

    @property
    def written(self) -> list[str]:
        return list(map(self.of_slot, self.draw.written))

    def _nested(self, calls: Sequence[Instruction]) -> set[int]:
        """The calls that are written where they are passed, as the case has them."""
        nested: set[int] = set()
        taken: dict[int, Instruction] = {}
        for call in reversed(calls):
            number, taker = call.result.number, taken.get(call.result.number)
            if taker and self._uses[number] == 1 and number not in self.draw.names and self._can_nest(call, taker):
                nested.add(number)
            else:
                # Nothing may be moved past a statement.
                taken = {}
            taken |= {slot.number: call for slot in slots_taken(call)}
        return nested

    def _can_nest(self, call: Instruction, taker: Instruction) -> bool:
        if taker.api in (LOAD_STATE, READ_STATE) or any(map(self._is_statement, (call, taker))):
            return False
        return not kind_of(call.api) or (not owner_of(taker.api) and call.dtype in ("", taker.dtype))

    def _is_statement(self, call: Instruction) -> bool:
        is_writing = call.written or is_in_place(call.api) or call.api.endswith(".__setattr__")
        return bool(is_writing) or call.api in WRAPPERS or changes_mode(call) or self.is_repeated(call)


def member_code(api: str, owner: Any, arguments: str) -> str:
    """The use of a method or a property."""
    name = api.rpartition(".")[2]
    if is_property(api):
        return f"{owner}.{name}"
    return f"{owner}({arguments})" if name == "__call__" else f"{owner}.{name}({arguments})"
