"""What every graph backend shares: putting a program into a graph, and reading the graph's results.

A backend is a module with two parts. `build(graph, specs)` gives a function from inputs to outputs; it uses nothing
but Paddle and NumPy, since reproducers hold a copy of it. `Run` adds the refusals, and the proof that it was engaged.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import paddle

from apitest.backends.graph_layers import fed_operands, has_casts, why_not_in_graph
from apitest.backends.interpreter import Function, operations, outputs_of, returns_new_value_in_graph, walk
from apitest.backends.paddle import eager
from apitest.backends.paddle.dynamic_shapes import Dynamic, input_specs
from apitest.backends.paddle.graph_errors import as_failure, unsupported
from apitest.backends.paddle.nodes import NODE_TYPES, arranged, fits, further, is_cast_of, nodes_in
from apitest.backends.paddle.objects import construct
from apitest.cases.classes import is_property
from apitest.core.dtypes import Array, dtype_name
from apitest.core.instructions import Instruction
from apitest.core.outcome import Failure, Leaf
from apitest.core.reason import Kind, Reason
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand


class GraphRun(eager.Run, ABC):
    """A program as a graph of its calls and, on each of its outputs, a cast."""

    tensor_type = NODE_TYPES
    # Whether its random numbers follow Paddle's seed.
    is_seeded = True
    # Whether a further sample of the same draw can use the graph that is already built.
    can_run_again = False
    # Whether it takes eager code, and so must give the eager result of a write through a view, or refuse it.
    follows_eager_mode = False

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        """Why this build or machine cannot run the mechanism at all."""
        return None

    @classmethod
    def as_witness(cls) -> "type[GraphRun]":
        """The same arithmetic, for a graph that has the values between its steps as further outputs."""
        return cls

    def __init__(self, draw: Draw, dynamic: Dynamic = "none") -> None:
        super().__init__(draw)
        if any(operand.sparse_layout for operand in draw.operands):
            raise unsupported("a graph takes and returns no sparse tensors")
        if draw.op.no_graph:
            raise unsupported(draw.op.no_graph)
        if any(call.kwargs.get("out") is not None for call in draw.calls):
            raise unsupported("a graph has no `out` parameter")
        if draw.writes_through_view and not (self.follows_eager_mode and _only_assigns_items(draw)):
            raise unsupported("in a graph, a view and its base do not share what is written to one of them")
        if why := why_not_in_graph(draw):
            raise unsupported(why)
        self.dynamic = dynamic
        self.fed = fed_operands(draw)
        self.specs = input_specs(draw, dynamic)
        # Whether the APIs' Python code accepted the graph's placeholders.
        self.is_traced = False
        # Why the outputs cannot be a pass, though they can show a fault that the plain graph does not have.
        self.missing_proof: str | None = None
        self.layout: list[Any] = []

    @abstractmethod
    def run_forward(self, seed: int) -> list[Leaf]:
        """The values of what `graph` returns. Raises `unsupported` unless the mechanism computed them."""

    def run_backward(self, gradients: list[Array | None]) -> list[Leaf]:
        return super().backward(gradients)

    def forward(self, seed: int) -> list[Leaf]:
        with as_failure(Stage.FORWARD, self.draw):
            values = self.run_forward(seed)
        declared = [item for item in self.layout if isinstance(item, tuple)]
        casts = values[len(declared) :] if has_casts(self.draw) else values
        for number, (form, value, cast) in enumerate(zip(declared, values, casts, strict=False), 1):
            if isinstance(value, np.ndarray) and (problem := self._problem(form[0], form[1], value, cast)):
                title = "output" if len(declared) == 1 else f"output {number}"
                raise Failure(Status.MISMATCH, Stage.FORWARD, replace(problem, observation=title))
        return arranged(values, self.layout)

    def backward(self, gradients: list[Array | None]) -> list[Leaf]:
        with as_failure(Stage.BACKWARD, self.draw):
            return self.run_backward(gradients)

    @property
    def has_returned_none(self) -> bool:
        return self.is_traced and len(self.layout) == 1 and self.layout[0] is None

    def graph(self, inputs: list[Any]) -> list[Any]:
        """Returns the outputs, then their casts."""
        nodes = dict(zip(self.fed, inputs, strict=True)) | self.held_nodes()
        slots = walk(operations(self.draw, self), [nodes.get(operand) for operand in self.draw.operands])
        outputs = nodes_in(outputs_of(self.draw, slots, NODE_TYPES), self.layout)
        self.is_traced = True
        if not outputs:
            raise unsupported("the call returns no tensor, so there is no graph to run")
        return [*outputs, *map(further, outputs)] if has_casts(self.draw) else outputs

    def held_nodes(self) -> dict[Operand, Any]:
        """The operands that are neither fed nor a layer's."""
        return {}

    def function(self, call: Instruction) -> Function:
        namespace, _, name = call.api.rpartition(".")
        function = self.functions[call.api]
        if call.dtype:
            return partial(construct, call.dtype, function)

        def method(*args: Any, **kwargs: Any) -> Any:
            if not args or not isinstance(args[0], NODE_TYPES):
                return function(*args, **kwargs)
            if name == "__setitem__":
                return paddle.static.setitem(*args, **kwargs)
            if not hasattr(args[0], name):
                raise unsupported(f"a graph's tensors have no method {name}")
            return getattr(args[0], name)(*args[1:], **kwargs)

        return method if namespace == "paddle.Tensor" and not is_property(call.api) else function

    def returns_new_value(self, call: Instruction) -> bool:
        return returns_new_value_in_graph(call)

    def _problem(self, dtype: str, shape: list[int], value: Array, cast: Leaf) -> Reason | None:
        if not fits(value.shape, shape):
            return Reason(Kind.DECLARED_SHAPE, got=str(list(value.shape)), expected=str(shape))
        if dtype != dtype_name(value):
            return Reason(Kind.DECLARED_DTYPE, got=dtype_name(value), expected=dtype)
        if self.draw.op.output != "uninitialised" and not is_cast_of(cast, value, dtype):
            return Reason(Kind.INCONSISTENT_OUTPUT)
        return None


def _only_assigns_items(draw: Draw) -> bool:
    """The other in-place APIs are documented to write nothing in a graph."""
    return all(call.api == "paddle.Tensor.__setitem__" for call in draw.calls if call.written)
