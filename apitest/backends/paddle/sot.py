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

from apitest.backends.paddle import placement
from apitest.backends.paddle.graph import GraphCall, further
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.tensors import to_leaf
from apitest.backends.paddle.to_static import forget_programs
from apitest.core.outcome import Leaf
from apitest.core.program import map_leaves
from apitest.core.settings import Settings

_EAGER = "SOT ran the call eagerly"
_ERROR_LINE = re.compile(r"^\s*(\w*(?:Error|Exception): .*)", re.MULTILINE)
# SOT knows these methods only as users write them.
_BUILTINS: dict[str, Any] = {"__bool__": bool, "__int__": int, "__float__": float, "__len__": len}
_CACHES = ("CompileSIRCache", "InferMetaCache", "OpcodeExecutorCache", "SIRToCodeMap", "VariableCreator")


class SotCall(GraphCall):
    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        if settings.dynamic_shapes and not hasattr(getattr(paddle.jit, "marker", None), "dynamic_dims"):
            return "--dynamic-shapes needs paddle.jit.marker.dynamic_dims, which this build lacks"
        return super().why_unavailable(settings)

    def run_forward(self, seed: int) -> list[Leaf]:
        _forget_translations()
        args, kwargs = map_leaves((self.draw.args, self.draw.kwargs), self.argument)
        if self.dynamic != "none":
            for operand, tensor in self.passed.items():
                axes = [axis for axis, length in enumerate(self.declared_shape(operand)) if length < 0]
                paddle.jit.marker.dynamic_dims(tensor, axes)
        namespace, _, name = self.draw.api.rpartition(".")
        is_method = namespace == "paddle.Tensor" and args and isinstance(args[0], paddle.Tensor)
        if is_method and name in _BUILTINS:
            self.function, is_method = _BUILTINS[name], False
        entry = _set_item if name == "__setitem__" else _call_method if is_method else _call_function
        # SOT keeps what it compiles among the function's globals.
        entry = FunctionType(entry.__code__, dict(globals()))
        compiled = paddle.jit.to_static(entry, full_graph=False, backend=None)
        placement.seed(seed)
        with _watching_graphs() as graphs:
            try:
                result, casts = compiled(name if is_method else self.function, args, kwargs)
            except InnerError as error:
                # Its message is a traceback, with the cause at the end.
                causes = _ERROR_LINE.findall(str(error))
                raise InnerError(" ".join(causes[-1:]) or str(error)) from None
        self.is_traced = True
        if _has_broken(entry) or len(graphs) != 1 or len(graphs[0].statements) <= _count_casts(graphs[0], casts):
            raise unsupported(_EAGER)
        written = [tensor for operand, tensor in self.passed.items() if operand.is_mutated]
        outputs = self.note_results(result, written, paddle.Tensor)
        self.results = self.arranged(outputs)
        casts += [further(output) for output in outputs[len(casts) :]]
        return [to_leaf(tensor) for tensor in (*outputs, *casts)]


def _has_broken(entry: Any) -> bool:
    """At a graph break, SOT makes a function for the rest of the code."""
    return any("resume_" in name for name in entry.__globals__)


def _count_casts(graph: Any, casts: list[Any]) -> int:
    return len(casts) + sum("set_attr" in str(statement.name) for statement in graph.statements)


def _call_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, list[Any]]:
    result = function(*args, **kwargs)
    return result, _casts(result)


def _call_method(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, list[Any]]:
    result = getattr(args[0], name)(*args[1:], **kwargs)
    return result, _casts(result)


def _set_item(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, list[Any]]:
    target, index, value = args
    target[index] = value
    return target, _casts(target)


def _casts(result: Any) -> list[Any]:
    if isinstance(result, paddle.Tensor):
        return [further(result)]
    casts = []
    if isinstance(result, (list, tuple)):
        for item in result:
            casts.extend(_casts(item))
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
