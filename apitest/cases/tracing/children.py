"""Tracing in other Python processes, from the moment at which they import Paddle."""

import atexit
import importlib.abc
import importlib.machinery
import importlib.util
import json
import os
import sys
import weakref
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from apitest.cases.tracing.calls import CallTracer
from apitest.cases.tracing.options import TraceOptions
from apitest.cases.tracing.output import Output
from apitest.cases.tracing.patching import Tracer
from apitest.cases.tracing.programs import ProgramTracer

_OUT_VARIABLE, _OPTIONS_VARIABLE = "APITEST_TRACE_OUT", "APITEST_TRACE_OPTIONS"
_STARTUP = """import sys

if sys.version_info >= (3, 10):
    from apitest.cases.tracing.children import start_up

    start_up(__file__)
"""

_tracers: "weakref.WeakSet[Tracer]" = weakref.WeakSet()


def request_tracing(folder: Path, environment: dict[str, str], out: Path, options: TraceOptions) -> None:
    """Every Python started with `environment`, which has `folder` on its path, then traces into `out`."""
    (folder / "sitecustomize.py").write_text(_STARTUP)
    environment[_OUT_VARIABLE] = str(out)
    environment[_OPTIONS_VARIABLE] = json.dumps(asdict(options))


def new_tracer(out: Path, options: TraceOptions, scratch: Path) -> Tracer:
    tracer = (ProgramTracer if options.programs else CallTracer)(Output(out, options, scratch))
    _tracers.add(tracer)
    _prepare_for_exit()
    return tracer


@cache
def _prepare_for_exit() -> None:
    """A process that `multiprocessing` has forked runs its own finalizers, and nothing of `atexit`."""

    def finalize(_: object) -> None:
        util.Finalize(None, _finish, exitpriority=0)

    util = importlib.import_module("multiprocessing.util")
    atexit.register(_finish)
    os.register_at_fork(after_in_child=_after_fork)
    finalize(None)
    util.register_after_fork(_finish, finalize)


def _finish() -> None:
    for tracer in _tracers:
        if tracer.is_active:
            tracer.finish()


def _after_fork() -> None:
    for tracer in _tracers:
        tracer.after_fork()


def start_up(own_file: str) -> None:
    if _OUT_VARIABLE in os.environ and not any(isinstance(finder, _PaddleImportHook) for finder in sys.meta_path):
        sys.meta_path.insert(0, _PaddleImportHook(Path(own_file).parent))
    # Ours hides the interpreter's own sitecustomize, which the program may rely on.
    later = sys.path[sys.path.index(os.path.dirname(own_file)) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


class _PaddleImportHook(importlib.abc.MetaPathFinder):
    """Paddle is not imported early, because programs set its flags and devices in the environment first."""

    def __init__(self, scratch: Path) -> None:
        self._out, self._scratch = Path(os.environ[_OUT_VARIABLE]), scratch
        self._options = TraceOptions(**json.loads(os.environ.get(_OPTIONS_VARIABLE, "{}")))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "paddle":
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_trace(module: ModuleType) -> None:
                execute(module)
                new_tracer(self._out, self._options, self._scratch).install()

            loader.exec_module = execute_and_trace
        return spec
