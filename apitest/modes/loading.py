"""Finding a mode, and getting a process ready to run it. Paddle loads only when these are called."""

import importlib
import sys
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

from apitest.backends.paddle.fallback import log_fallbacks
from apitest.backends.poison import keep_freed_memory
from apitest.core.settings import Settings
from apitest.modes.trial import Trial
from apitest.ops.registry import load_families
from apitest.oracle.verdict import Verdict
from apitest.plugins import loading as plugins
from apitest.plugins.registry import ADDITIONS

Check = Callable[[Trial], Verdict]

# On a device, what every check runs inside.
_surround: Callable[[Check, Trial], Verdict] | None = None


@cache
def _module_of(mode: str) -> Any:
    load_families()
    if mode in ADDITIONS:
        return _import("modes.plugin_modes").AddedMode(ADDITIONS[mode])
    return importlib.import_module(f"apitest.modes.{mode.replace('-', '_')}")


def load_mode(mode: str) -> Check:
    check: Check = _module_of(mode).check
    return partial(_surround, check) if _surround else check


def preload(settings: Settings) -> None:
    """The imports, which a fork server does once for all its workers. It touches no device."""
    if settings.device != "cpu":
        log_fallbacks()
    plugins.load(settings.plugins)
    for mode in (settings.mode, *settings.preloaded_modes):
        _module_of(mode)


def prepare(settings: Settings) -> None:
    """Once in each worker. Raises `IncompleteError` if this build cannot run the mode, or not on the device."""
    preload(settings)
    keep_freed_memory()
    _prepare_frameworks(settings)
    if prepare_mode := getattr(_module_of(settings.mode), "prepare", None):
        prepare_mode(settings)


def _prepare_frameworks(settings: Settings) -> None:
    global _surround
    _import("backends.paddle.placement").use_device(settings)
    if settings.amp:
        _import("backends.paddle.mixed_precision").require(settings.amp)
    _surround = None if settings.device == "cpu" else _import("modes.on_device").check_on_device
    # Only a mode that has a reference has loaded it.
    if reference := sys.modules.get("apitest.backends.torch.reference"):
        reference.configure(settings)


def _import(module: str) -> ModuleType:
    """By name, since the coordinator imports this file and must not load a framework."""
    return importlib.import_module(f"apitest.{module}")
