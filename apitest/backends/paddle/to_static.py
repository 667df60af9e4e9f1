"""`paddle.jit.to_static` with `full_graph=True`."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import paddle
from paddle.base import core

from apitest.backends.interpreter import Function
from apitest.backends.object_calls import changes_mode, gives_state, layer_member
from apitest.backends.paddle import placement
from apitest.backends.paddle.compiled import CompiledRun
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import Graph, Specs, arranged
from apitest.backends.paddle.tensors import to_leaf
from apitest.cases.classes import kind_of
from apitest.cases.names import PLUGIN_APIS
from apitest.core.instructions import Instruction
from apitest.core.outcome import Leaf

# Otherwise an error's own message is buried under an excerpt of our source.
os.environ["TRANSLATOR_DISABLE_NEW_ERROR"] = "1"


def build(graph: Graph, specs: Specs, backend: str | None = None) -> Any:
    # Paddle's own APIs are never converted, and converting our code would only take time.
    def call(inputs: list[Any]) -> list[Any]:
        return graph(inputs)

    declared = [
        paddle.static.InputSpec(shape, dtype, f"input_{number}", not needs_grad)
        for number, (shape, dtype, needs_grad) in enumerate(specs)
    ]
    # The backend is named, since from 3.1 the default is CINN wherever the build has it.
    return paddle.jit.to_static(paddle.jit.not_to_static(call), [declared], full_graph=True, backend=backend)


class Run(CompiledRun):
    build: Callable[[Graph, Specs], Any] = staticmethod(build)

    def run_forward(self, seed: int) -> list[Leaf]:
        forget_programs()
        given = dict(zip(self.draw.operands, self.inputs(), strict=True))
        tensors = [given[operand] for operand in self.fed]
        changed = [self.made[call.result.number] for call in self.draw.calls if changes_mode(call)]
        self._first_modes = [(part, part.training) for layer in changed for part in layer.sublayers(include_self=True)]
        for api, function in self.functions.items():
            if api in PLUGIN_APIS and not kind_of(api):
                # A plug-in's function may have control flow to convert.
                self.functions[api] = paddle.jit.dy2static.Call(function)
        # Kept, since the backward pass reads its program and does not keep it alive.
        compiled = self._compiled = self.build(self.graph, self.specs)
        placement.seed(seed)
        outputs = list(compiled(tensors))
        self.prove(compiled, tensors)
        self.results = arranged(outputs, self.layout)
        return [to_leaf(output) for output in outputs]

    def graph(self, inputs: list[Any]) -> list[Any]:
        # An earlier trace may have left a layer in another mode.
        for layer, training in self._first_modes:
            layer.training = training
        return super().graph(inputs)

    def compiled_function(self, call: Instruction) -> Function:
        function = super().compiled_function(call)
        if gives_state(call):
            return lambda *args, **kwargs: as_nodes(function(*args, **kwargs))
        return call_converted if layer_member(call) == "__call__" else function

    def prove(self, compiled: Any, tensors: list[Any]) -> None:
        if not len(compiled.program_cache):
            raise unsupported("to_static is switched off, and ran the call eagerly")


def as_nodes(value: Any) -> Any:
    """What converted code makes of the parameters that it reads."""
    return list(map(as_nodes, value)) if isinstance(value, list) else paddle.jit.dy2static.Ld(value)


def call_converted(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    """As converted code calls a layer: Paddle converts a container or a user's layer, and leaves its own."""
    return paddle.jit.dy2static.Call(layer)(*args, **kwargs)


def forget_programs() -> None:
    """Paddle keeps each program's executor for good, under a key that a later program may get too."""
    core.clear_executor_cache()


def compiled_operators(compiled: Any, tensors: list[Any]) -> list[str]:
    """The operators of a function's forward and backward programs, after all passes."""
    program = compiled.get_concrete_program(tensors)[1].train_program
    parts = (program.forward_program, program.backward_program) if hasattr(program, "forward_program") else (program,)
    return [name for part in parts for name in operators(part)]


def operators(program: Any) -> Iterator[str]:
    def within(block: Any) -> Iterator[str]:
        for op in block.ops:
            yield op.type if isinstance(op, paddle.base.framework.Operator) else op.name()
            for inner in op.blocks() if hasattr(op, "blocks") else ():
                yield from within(inner)

    return within(program.global_block())
