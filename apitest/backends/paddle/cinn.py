"""`to_static` through the CINN compiler."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import paddle

from apitest.backends.paddle import to_static
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import Graph, Specs
from apitest.backends.paddle.to_static import compiled_operators, operators
from apitest.core.settings import Settings

# What a graph holds besides the API's own work. The further operator is a cast.
_SCAFFOLD = ("builtin.", "pd_op.data", "pd_op.feed", "pd_op.fetch", "pd_op.full", "pd_op.cast", "pd_op.assign")


def build(graph: Graph, specs: Specs) -> Any:
    return to_static.build(graph, specs, "CINN")


class Run(to_static.Run):
    build = staticmethod(build)

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        if not (paddle.is_compiled_with_cinn() and paddle.is_compiled_with_cuda()):
            return "this build of Paddle was not compiled with CINN and CUDA"
        if not paddle.framework.use_pir_api():
            return "it needs PIR, which is the default from Paddle 3.0"
        return super().why_unavailable(settings) if settings.device == "gpu" else "it needs --device gpu"

    def prove(self, compiled: Any, tensors: list[Any]) -> None:
        traced = operators(compiled.get_concrete_program(tensors)[0].main_program)
        if not was_taken_by("jit_kernel", traced, compiled_operators(compiled, tensors)):
            raise unsupported("CINN left the call to ordinary kernels")


def was_taken_by(engine: str, before: Iterable[str], after: Iterable[str]) -> bool:
    """Whether an engine's operator has replaced one of the API's, and not merely the further operator."""
    own, remaining = Counter(name for name in before if not name.startswith(_SCAFFOLD)), Counter(after)
    # A pass may have turned an operator into its in-place form.
    is_replaced = any(remaining[name] + remaining[f"{name}_"] < count for name, count in own.items())
    return is_replaced and any(engine in name for name in remaining)
