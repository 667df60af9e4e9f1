"""What a script calls a draw's tensors, and its calls as lines of code."""

import builtins
import keyword
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from apitest.core.instructions import Instruction, Slot
from apitest.core.program import map_leaves
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand
from apitest.system.python_syntax import Code
from apitest.workflows.repro.copying import reserved_names
from apitest.workflows.repro.literals import literal

# The names that the lines of a script use.
OWN_NAMES = frozenset(
    re.findall(
        r"\w+",
        """actual answer baseline child command error expected gradients inputs is_idle leak number on_paddle on_torch
        output outputs program result seed sides specs values CHOICES FORMS GRADIENT GRADIENTS PLACE SEEDS""",
    )
)


class Variables:
    """Each operand is a NumPy array such as `X`, and on either side a tensor `x`."""

    def __init__(self, draw: Draw, parameters: Mapping[Operand, str]) -> None:
        self.draw = draw
        functions = (f"paddle_{call.api.rpartition('.')[2]}" for call in draw.calls)
        taken = (*OWN_NAMES, *reserved_names(), *keyword.kwlist, *vars(builtins), *functions)
        self._taken = {name.lower() for name in taken} - {"input"}
        self._uses = Counter[str]()
        self._names = {item: self._new(parameters.get(item, draw.label(item))) for item in draw.operands}
        self._slots = [self.passed(operand) for operand in draw.operands]
        for number, call in enumerate(draw.calls, 1):
            wanted = draw.names.get(call.result.number, f"step{number}")
            self._slots += ["result" if draw.is_one_call else self._new(wanted), *map(self.of_slot, call.written)]

    def tensor(self, operand: Operand) -> str:
        return self._names[operand]

    def array(self, operand: Operand) -> str:
        return self._names[operand].upper()

    def passed(self, operand: Operand) -> str:
        """Autograd forbids writing to a leaf, so such a call gets a copy."""
        return f"{self._names[operand]}_copy" if operand.is_mutated and operand.needs_grad else self._names[operand]

    def of_slot(self, slot: Slot) -> str:
        return self._slots[slot.number] + "".join(f"[{position}]" for position in slot.path)

    @property
    def written(self) -> list[str]:
        return list(map(self.of_slot, self.draw.written))

    @property
    def every(self) -> set[str]:
        return {*self._slots, *self._names.values(), *map(self.array, self._names)}

    def title(self, position: int, outputs: int) -> str:
        if position < outputs:
            return self.draw.title(position, outputs)
        return f"gradient of {self.tensor(self.draw.differentiated[position - outputs])}"

    def in_code(self, value: Any, convert: Callable[[Any], Any]) -> Any:
        """With a name for each slot, and what `convert` gives for every other leaf."""
        return map_leaves(value, lambda leaf: Code(self.of_slot(leaf)) if type(leaf) is Slot else convert(leaf))

    def step(self, call: Instruction, code: str, returns_new_value: bool) -> Iterator[str]:
        """What the interpreter does for one call."""
        result = self.of_slot(call.result)
        yield f"{result} = {code}"
        if call.written and returns_new_value and not call.written[0].path:
            target = self.of_slot(call.written[0])
            yield f"{target} = {result} if hasattr({result}, 'dtype') else {target}"

    def last_value(self, convert: Callable[[Any], Any]) -> str:
        return literal(self.in_code(self.draw.result, convert))

    def _new(self, wanted: str) -> str:
        name = wanted.replace(" ", "").lower()
        name = stem = name if re.fullmatch(r"[a-z][a-z\d_]*", name) else "tensor"
        while not self._taken.isdisjoint(family := {name, f"{name}_copy", f"{name}_storage"}):
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self._taken |= family
        return name
