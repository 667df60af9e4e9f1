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
from apitest.backends.graph_layers import Part, parts_by_mode
from apitest.backends.interpreter import Function, Operation, Reader, laid_out, operation, reader, walk
from apitest.backends.object_calls import changes_mode, giving, layer_member
from apitest.backends.paddle import placement
from apitest.backends.paddle.compiled import CompiledRun
from apitest.backends.paddle.dynamic_shapes import declared_shape
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import Specs, arranged, further, nodes_in
from apitest.backends.paddle.tensors import to_leaf
from apitest.backends.paddle.to_static import forget_programs
from apitest.cases.classes import is_property
from apitest.core.instructions import Instruction, Slot
from apitest.core.outcome import Leaf
from apitest.core.program import owner_of
from apitest.core.settings import Settings

_EAGER = "SOT ran the call eagerly"
_ERROR_LINE = re.compile(r"^\s*(?:\w+\.)*(\w*(?:Error|Exception): .*)", re.MULTILINE)
_CACHES = ("CompileSIRCache", "InferMetaCache", "OpcodeExecutorCache", "SIRToCodeMap", "VariableCreator")


def build(graph: Function, specs: Specs) -> Function:
    compiled = paddle.jit.to_static(graph, full_graph=False, backend=None)

    def run(inputs: list[Any], *more: Any) -> Any:
        for tensor, (shape, _, _) in zip(inputs, specs, strict=False):
            if axes := [axis for axis, length in enumerate(shape) if length < 0]:
                paddle.jit.marker.dynamic_dims(tensor, axes)
        return compiled(inputs, *more)

    return run


class Run(CompiledRun):
    tensor_type = paddle.Tensor
    is_sot = True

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
        slots, (*earlier, last) = self.inputs(), parts_by_mode(draw)
        # SOT keeps what it compiles among a function's globals.
        namespace = {**vars(interpreter), **globals()}
        namespace["walk"] = FunctionType(walk.__code__, namespace)
        # Given the same code twice, SOT would take the numbers of slots for sizes that vary.
        codes = [_entry.__code__.replace(co_name=f"part_{number}") for number in range(len(earlier))]
        entries = [FunctionType(code, namespace) for code in (*codes, _entry.__code__)]
        # The slots come first, and so the state of layers is among them, though nothing reads it there.
        specs = [(declared_shape(draw, item, self.dynamic), item.dtype, item.needs_grad) for item in draw.operands]
        *earlier_runs, run = (build(entry, specs) for entry in entries)
        placement.seed(seed)
        with _watching_graphs() as graphs:
            try:
                for part, run_part in zip(earlier, earlier_runs, strict=True):
                    _, slots, _ = run_part(slots, self._entered(part), reader(None), list)
                result, written, casts = run(slots, self._entered(last), reader(draw.result), reader(draw.written))
            except InnerError as error:
                # Its message is a traceback, with the cause at the end.
                causes = _ERROR_LINE.findall(str(error))
                raise InnerError(" ".join(causes[-1:]) or str(error)) from None
        self.is_traced = True
        is_whole = len(graphs) == len(entries) and not _has_broken(namespace)
        if not is_whole or len(graphs[-1].statements) <= _count_casts(graphs[-1], casts):
            raise unsupported(_EAGER)
        outputs = nodes_in(laid_out(draw, result, written, paddle.Tensor), self.layout)
        self.results = arranged(outputs, self.layout)
        casts += [further(output) for output in outputs[len(casts) :]]
        return [to_leaf(tensor) for tensor in (*outputs, *casts)]

    def _entered(self, part: Part) -> list[Operation]:
        """Its operations, with the layers put into their modes."""
        for call in part.mode_changes:
            getattr(self.made[call.result.number], layer_member(call))()
        return [operation(call, self) for call in part.calls]

    def compiled_function(self, call: Instruction) -> Function:
        namespace, _, name = call.api.rpartition(".")
        if changes_mode(call):
            return giving(self.made[call.result.number])
        if is_property(call.api):
            return lambda owner: getattr(owner, name)
        is_method = namespace == "paddle.Tensor" or owner_of(call.api)
        if not is_method or not call.args or type(call.args[0]) is not Slot:
            return self.functions[call.api]

        def method(owner: Any, *args: Any, **kwargs: Any) -> Any:
            return getattr(owner, name)(*args, **kwargs)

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
    "__setattr__": setattr,
    "__call__": lambda owner, *args, **kwargs: owner(*args, **kwargs),
}


def _has_broken(namespace: dict[str, Any]) -> bool:
    """At a graph break, SOT makes a function for the rest of the code."""
    return any("resume_" in name for name in namespace)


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
