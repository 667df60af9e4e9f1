"""What a script calls a draw's tensors."""

import builtins
import keyword
import re
from collections.abc import Callable, Mapping
from typing import Any

from apitest.core.program import map_leaves
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand
from apitest.workflows.repro.helpers import helper_names

# The names that the template of a script uses.
OWN_NAMES = frozenset(
    {
        "actual",
        "answer",
        "call",
        "expected",
        "gradients",
        "on_paddle",
        "on_torch",
        "output",
        "outputs",
        "result",
        "seed",
    }
    | {
        "FORMS",
        "GRADIENT",
        "GRADIENTS",
        "SEEDS",
        "baseline",
        "child",
        "error",
        "inputs",
        "is_idle",
        "leak",
        "number",
        "shapes",
        "sides",
    }
)


class Variables:
    """Each operand is a NumPy array such as `X`, and on either side a tensor `x`."""

    def __init__(self, draw: Draw, parameters: Mapping[Operand, str]) -> None:
        self.draw = draw
        self._names: dict[Operand, str] = {}
        taken = {*OWN_NAMES, *helper_names(), *keyword.kwlist, *vars(builtins), draw.api.rpartition(".")[2]}
        taken = {name.lower() for name in taken} - {"input"}
        for operand in draw.operands:
            name = parameters.get(operand, draw.label(operand)).replace(" ", "").lower()
            name = name if re.fullmatch(r"[a-z][a-z\d_]*", name) else "tensor"
            while name in taken:
                name += "_"
            taken |= {name, f"{name}_copy", f"{name}_storage"}
            self._names[operand] = name

    def tensor(self, operand: Operand) -> str:
        return self._names[operand]

    def array(self, operand: Operand) -> str:
        return self._names[operand].upper()

    def passed(self, operand: Operand) -> str:
        """Autograd forbids writing to a leaf, so such a call gets a copy."""
        return self._names[operand] + "_copy" * (operand.is_mutated and operand.needs_grad)

    @property
    def written(self) -> list[str]:
        return [self.passed(operand) for operand in self.draw.operands if operand.is_mutated]

    @property
    def every(self) -> set[str]:
        return {name(operand) for operand in self._names for name in (self.tensor, self.array, self.passed)}

    def title(self, slot: int, outputs: int, as_in_messages: bool = False) -> str:
        if slot < outputs:
            return "output" if outputs == 1 else f"output {slot + 1}"
        name = self.draw.label if as_in_messages else self.tensor
        return f"gradient of {name(self.draw.differentiated[slot - outputs])}"

    def arguments(self, convert: Callable[[Any], Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        converted: tuple[tuple[Any, ...], dict[str, Any]] = map_leaves(self.draw.arguments, convert)
        return converted
