"""`to_static` with operators decomposed into primitives, forward and backward."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from paddle.base import core

from apitest.backends.paddle import to_static
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import Graph, Specs


def build(graph: Graph, specs: Specs) -> Any:
    return _decomposing(True)(to_static.build(graph, specs))


class Run(to_static.Run):
    build = staticmethod(build)

    def prove(self, compiled: Any, tensors: list[Any]) -> None:
        with _decomposing(True):
            decomposed = to_static.compiled_operators(compiled.__wrapped__, tensors)
        with _decomposing(False):
            plain = to_static.compiled_operators(to_static.build(self.graph, self.specs), tensors)
        if set(plain) <= set(decomposed):
            raise unsupported("no operator was decomposed")


@contextmanager
def _decomposing(enabled: bool) -> Iterator[None]:
    forward, backward = core._is_fwd_prim_enabled(), core._is_bwd_prim_enabled()
    core._set_prim_all_enabled(enabled)
    try:
        yield
    finally:
        core._set_prim_forward_enabled(forward)
        core._set_prim_backward_enabled(backward)
