"""Finding a mode, and getting a process ready to run it."""

import importlib
from collections.abc import Callable
from functools import cache
from types import ModuleType

from apitest.backends.poison import keep_freed_memory
from apitest.inputs.registry import load_families
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.settings import Settings


@cache
def _module_of(mode: str) -> ModuleType:
    load_families()
    return importlib.import_module(f"apitest.modes.{mode.replace('-', '_')}")


def load_mode(mode: str) -> Callable[[Trial], Verdict]:
    check: Callable[[Trial], Verdict] = _module_of(mode).check
    return check


def preload(settings: Settings) -> None:
    """The imports, which a fork server does once for all its workers. It touches no device."""
    _module_of(settings.mode)


def prepare(settings: Settings) -> None:
    """Once in each worker. A mode's own `prepare` raises `IncompleteError` if this build cannot run it."""
    preload(settings)
    keep_freed_memory()
    if prepare_mode := getattr(_module_of(settings.mode), "prepare", None):
        prepare_mode(settings)
