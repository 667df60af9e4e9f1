"""The Executor with oneDNN's kernels, which eager mode does not use."""

import ctypes
import fcntl
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import paddle

from apitest.backends.paddle import static
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import Graph, Specs
from apitest.core.outcome import Leaf
from apitest.core.settings import Settings

# Only later releases have the second, and they obey both.
_FLAGS = ("FLAGS_use_mkldnn", "FLAGS_use_onednn")
# A reorder only moves data, as into and out of oneDNN's layouts.
_PRIMITIVE = re.compile(rb",exec,cpu,(?!reorder)(\w+)")
_STANDARD_OUTPUT = 1


def build(graph: Graph, specs: Specs) -> Graph:
    return onednn_flags(True)(static.build(graph, specs))


class Run(static.Run):
    build = staticmethod(build)

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        if _library() is None:
            return "this build of Paddle has no oneDNN library"
        return super().why_unavailable(settings) if settings.device == "cpu" else "it needs --device cpu"

    def run_forward(self, seed: int) -> list[Leaf]:
        dtypes = {operand.dtype for operand in self.draw.operands}
        if "bfloat16" in dtypes and not paddle.base.core.supports_bfloat16():
            raise unsupported("oneDNN has no bfloat16 on this processor")
        with primitives_run() as primitives:
            values = super().run_forward(seed)
        if not primitives:
            # Its kernels that only move data leave no such trace, and can still be wrong.
            self.missing_proof, self.leaves = "oneDNN ran no primitive", []
        return values


@contextmanager
def onednn_flags(enabled: bool) -> Iterator[None]:
    before = paddle.get_flags([flag for flag in _FLAGS if flag in paddle.base.core.globals()])
    paddle.set_flags(dict.fromkeys(before, enabled))
    try:
        yield
    finally:
        paddle.set_flags(before)


@contextmanager
def primitives_run() -> Iterator[list[str]]:
    """On leaving, the list holds the kinds of primitive that oneDNN ran, which it tells only by printing them."""
    library = _library()
    assert library is not None
    primitives: list[str] = []
    with _output_in_a_file():
        start = os.fstat(_STANDARD_OUTPUT).st_size
        library.dnnl_set_verbose(1)
        try:
            yield primitives
        finally:
            library.dnnl_set_verbose(0)
        with open(f"/proc/self/fd/{_STANDARD_OUTPUT}", "rb") as log:
            log.seek(start)
            primitives += map(bytes.decode, _PRIMITIVE.findall(log.read()))
        os.ftruncate(_STANDARD_OUTPUT, start)


@contextmanager
def _output_in_a_file() -> Iterator[None]:
    """A worker's already is, and must stay there: Paddle prints the stack of a crash to it."""
    is_appended = fcntl.fcntl(_STANDARD_OUTPUT, fcntl.F_GETFL) & os.O_APPEND
    if is_appended and stat.S_ISREG(os.fstat(_STANDARD_OUTPUT).st_mode):
        yield
        return
    with tempfile.TemporaryFile() as log:
        saved = os.dup(_STANDARD_OUTPUT)
        os.dup2(log.fileno(), _STANDARD_OUTPUT)
        try:
            yield
        finally:
            os.dup2(saved, _STANDARD_OUTPUT)
            os.close(saved)


@cache
def _library() -> ctypes.CDLL | None:
    bundled = sorted(Path(paddle.__file__).with_name("libs").glob("libdnnl.so*"))
    return ctypes.CDLL(str(bundled[-1])) if bundled else None
