"""Tracing in other Python processes, from the moment at which they import Paddle."""

import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from apitest.cases.tracing.patching import Tracer
from apitest.cases.tracing.recorder import Recorder

_OUT_VARIABLE, _PLAIN_VARIABLE = "APITEST_TRACE_OUT", "APITEST_TRACE_PLAIN"
_STARTUP = """import sys

if sys.version_info >= (3, 10):
    from apitest.cases.tracing.children import start_up

    start_up(__file__)
"""


def request_tracing(folder: Path, environment: dict[str, str], out: Path, plain: bool) -> None:
    """Every Python started with `environment`, which has `folder` on its path, then traces into `out`."""
    (folder / "sitecustomize.py").write_text(_STARTUP)
    environment[_OUT_VARIABLE] = str(out)
    environment[_PLAIN_VARIABLE] = "1" if plain else ""


def start_up(own_file: str) -> None:
    if _OUT_VARIABLE in os.environ and not any(isinstance(finder, _PaddleImportHook) for finder in sys.meta_path):
        sys.meta_path.insert(0, _PaddleImportHook())
    # Ours hides the interpreter's own sitecustomize, which the program may rely on.
    later = sys.path[sys.path.index(os.path.dirname(own_file)) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


class _PaddleImportHook(importlib.abc.MetaPathFinder):
    """Paddle is not imported early, because programs set its flags and devices in the environment first."""

    def __init__(self) -> None:
        self._out, self._plain = Path(os.environ[_OUT_VARIABLE]), bool(os.environ.get(_PLAIN_VARIABLE))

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
                Tracer(Recorder(self._out), self._plain).install()

            loader.exec_module = execute_and_trace
        return spec
