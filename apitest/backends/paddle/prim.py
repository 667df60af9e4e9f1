"""`to_static` with operators decomposed into primitives, forward and backward."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from paddle.base import core

from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.to_static import ToStaticCall, compiled_operators
from apitest.core.outcome import Leaf


class PrimCall(ToStaticCall):
    def run_forward(self, seed: int) -> list[Leaf]:
        with _decomposing(True):
            return super().run_forward(seed)

    def prove(self, tensors: list[Any]) -> None:
        decomposed = compiled_operators(self.compiled, tensors)
        with _decomposing(False):
            plain = compiled_operators(self.compile(), tensors)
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
