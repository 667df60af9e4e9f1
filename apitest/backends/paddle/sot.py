"""`paddle.jit.to_static` with `full_graph=False`, which simulates bytecode and runs eagerly what it cannot take."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import paddle
from paddle.jit.sot.opcode_translator.executor.executor_cache import OpcodeExecutorCache
from paddle.jit.sot.symbolic.compile_cache import FallbackWrapper
from paddle.jit.sot.symbolic.statement_ir import StatementIRFactory
from paddle.jit.sot.utils import InnerError

from apitest.backends import interpreter
from apitest.backends.interpreter import Function, Operation, Reader, laid_out, operations, reader, walk
from apitest.backends.paddle import placement
from apitest.backends.paddle.graph import GraphRun
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import Specs, arranged, further, nodes_in
from apitest.backends.paddle.tensors import to_leaf
from apitest.backends.paddle.to_static import forget_programs
from apitest.core.instructions import Instruction, Slot
from apitest.core.outcome import Leaf
from apitest.core.settings import Settings

_EAGER = "SOT ran the call eagerly"
_ERROR_LINE = re.compile(r"^\s*(?:\w+\.)*(\w*(?:Error|Exception): .*)", re.MULTILINE)
_CACHES = ("CompileSIRCache", "InferMetaCache", "OpcodeExecutorCache", "SIRToCodeMap", "VariableCreator")


def build(graph: Function, specs: Specs) -> Function:
    compiled = paddle.jit.to_static(graph, full_graph=False, backend=None)

    def run(inputs: list[Any], *more: Any) -> Any:
        for tensor, (shape, _, _) in zip(inputs, specs, strict=True):
            if axes := [axis for axis, length in enumerate(shape) if length < 0]:
                paddle.jit.marker.dynamic_dims(tensor, axes)
        return compiled(inputs, *more)

    return run


class Run(GraphRun):
    tensor_type = paddle.Tensor

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        if not hasattr(type(OpcodeExecutorCache), "_instances"):
            return "it needs Paddle 3.0 or later, whose SOT can be made to forget its translations"
        if settings.dynamic_shapes and not hasattr(getattr(paddle.jit, "marker", None), "dynamic_dims"):
            return "--dynamic-shapes needs paddle.jit.marker.dynamic_dims, which this build lacks"
        return super().why_unavailable(settings)

    def run_forward(self, seed: int) -> list[Leaf]:
        _forget_translations()
        draw = self.draw
        inputs, program = self.inputs(), operations(draw, self)
        # SOT keeps what it compiles among a function's globals.
        namespace = {**vars(interpreter), **globals()}
        namespace["walk"] = FunctionType(walk.__code__, namespace)
        entry = FunctionType(_entry.__code__, namespace)
        run = build(entry, self.specs)
        placement.seed(seed)
        with _watching_graphs() as graphs:
            try:
                result, written, casts = run(inputs, program, reader(draw.result), reader(draw.written))
            except InnerError as error:
                # Its message is a traceback, with the cause at the end.
                causes = _ERROR_LINE.findall(str(error))
                raise InnerError(" ".join(causes[-1:]) or str(error)) from None
        self.is_traced = True
        if _has_broken(entry) or len(graphs) != 1 or len(graphs[0].statements) <= _count_casts(graphs[0], casts):
            raise unsupported(_EAGER)
        outputs = nodes_in(laid_out(draw, result, written, paddle.Tensor), self.layout)
        self.results = arranged(outputs, self.layout)
        casts += [further(output) for output in outputs[len(casts) :]]
        return [to_leaf(tensor) for tensor in (*outputs, *casts)]

    def function(self, call: Instruction) -> Function:
        namespace, _, name = call.api.rpartition(".")
        if namespace != "paddle.Tensor" or not call.args or type(call.args[0]) is not Slot:
            return self.functions[call.api]

        def method(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            return getattr(tensor, name)(*args, **kwargs)

        return _AS_WRITTEN.get(name, method)


def _entry(inputs: list[Any], program: list[Operation], result: Reader, written: Reader) -> tuple[Any, Any, Any]:
    slots = walk(program, list(inputs))
    value = result(slots)
    return value, written(slots), casts_of(value)


def set_item(target: Any, index: Any, value: Any) -> Any:
    target[index] = value
    return target


# SOT knows these methods only as users write them.
_AS_WRITTEN: dict[str, Function] = {
    "__bool__": bool,
    "__int__": int,
    "__float__": float,
    "__len__": len,
    "__setitem__": set_item,
}


def _has_broken(entry: Any) -> bool:
    """At a graph break, SOT makes a function for the rest of the code."""
    return any("resume_" in name for name in entry.__globals__)


def _count_casts(graph: Any, casts: list[Any]) -> int:
    return len(casts) + sum("set_attr" in str(statement.name) for statement in graph.statements)


def casts_of(result: Any) -> list[Any]:
    if isinstance(result, paddle.Tensor):
        return [further(result)]
    casts = []
    if isinstance(result, (list, tuple)):
        for item in result:
            casts.extend(casts_of(item))
    return casts


@contextmanager
def _watching_graphs() -> Iterator[list[Any]]:
    """Collects the graphs that SOT runs. Despite its name, `FallbackWrapper` is what runs them."""
    graphs: list[Any] = []
    original = FallbackWrapper.__call__

    def watched(wrapper: Any, *args: Any, **kwargs: Any) -> Any:
        graphs.append(wrapper.SIR)
        return original(wrapper, *args, **kwargs)

    FallbackWrapper.__call__ = watched
    try:
        yield graphs
    finally:
        FallbackWrapper.__call__ = original


def _forget_translations() -> None:
    """SOT remembers a fallback, gives up on a function after 20 translations, and frees none of them."""
    singletons = type(OpcodeExecutorCache)._instances
    for kind in [kind for kind in singletons if kind.__name__ in _CACHES]:
        del singletons[kind]
    StatementIRFactory().clear()
    forget_programs()
