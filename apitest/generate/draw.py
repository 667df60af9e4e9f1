"""One set of values for a case."""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash

from apitest.core.dtypes import Array, dtype_name
from apitest.core.program import Call, NumpyComplex, NumpyFloat, Program, TensorSpec, find_all, is_in_place, map_leaves
from apitest.ops.operand import Operand, draw_uniform
from apitest.ops.registry import constraint_for, policy_for


@dataclass
class Draw:
    """A case's arguments with an `Operand` in place of each tensor."""

    api: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    operands: list[Operand]
    # Everything random about the draw follows from this number.
    key: int
    rng: np.random.Generator
    # The kind of special values that it holds, if any.
    special: str | None = None
    # Says what sets this draw apart, in a message about it.
    note: str = ""
    # How many of the outputs, from the first, get a gradient.
    used_outputs: int = sys.maxsize
    # Under mixed precision, the low-precision dtype if Paddle computed in it. The backend sets this.
    lowered_to: str | None = None
    _output_gradients: dict[tuple[int, tuple[int, ...], str], Array] = field(default_factory=dict)

    @property
    def differentiated(self) -> list[Operand]:
        return [operand for operand in self.operands if operand.needs_grad]

    def output_gradient(self, position: int, output: Array) -> Array:
        """Random, never all ones, and the same for each side that has an output of this shape and dtype there."""
        key = (position, output.shape, dtype_name(output))
        if key not in self._output_gradients:
            self._output_gradients[key] = draw_uniform(self.rng, output.shape, key[2], -1.0, 1.0)
        return self._output_gradients[key]

    def output_gradient_like(self, position: int, output: Array) -> Array:
        """The gradient already given to the subject's output at `position`, for a reference run in another dtype."""
        for (earlier, shape, _), gradient in self._output_gradients.items():
            if earlier == position and shape == output.shape:
                return gradient
        return self.output_gradient(position, output)

    def label(self, operand: Operand) -> str:
        """How a message names an operand: by its keyword, or by its place among the case's tensors."""
        keyword = next((name for name, value in self.kwargs.items() if value is operand), None)
        return keyword or f"tensor {self.operands.index(operand) + 1}"


def make_draw(case: Program, text: str, seed: int, salt: str = "", special: str | None = None) -> Draw:
    """Valid values for the case whose canonical text is `text`. Another `salt` gives other values."""
    key = xxhash.xxh3_64_intdigest(f"{seed}|{salt}|{text}".encode(errors="replace"))
    rng = np.random.Generator(np.random.PCG64(key))
    operands: list[Operand] = []

    def instantiate(value: Any) -> Any:
        kind = type(value)
        if kind is TensorSpec:
            operands.append(Operand(value, rng, special))
            return operands[-1]
        return float(value) if kind is NumpyFloat else complex(value) if kind is NumpyComplex else value

    assert isinstance(case, Call)
    args, kwargs = map_leaves((case.args, case.kwargs), instantiate)
    if operands:
        if is_in_place(case.api):
            _first_operand(args, kwargs, operands).mutated()
        if "out" in kwargs:
            for operand in find_all(kwargs["out"], Operand):
                operand.mutated().no_grad()
        if constraint := constraint_for(case.api):
            constraint.apply(args, kwargs)
    has_backward = not policy_for(case.api).no_backward
    for operand in operands:
        # Reading the values draws the defaults, which must happen in this order and before any output gradient.
        _ = operand.values
        operand.needs_grad &= has_backward
    return Draw(case.api, args, kwargs, operands, key, rng, special)


def _first_operand(args: tuple[Any, ...], kwargs: dict[str, Any], operands: list[Operand]) -> Operand:
    named = None if args else next((kwargs[name] for name in ("x", "input", "arr", "tensor") if name in kwargs), None)
    return named if isinstance(named, Operand) else operands[0]
