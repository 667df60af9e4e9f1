"""Putting a recording wrapper in place of each of Paddle's tensor APIs, and taking it out again."""

import functools
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from apitest.cases.catalog import load_namespace, public_apis
from apitest.cases.tracing.describing import Describer
from apitest.cases.tracing.recorder import Recorder
from apitest.core.program import Call, find_all

Function = Callable[..., Any]


class _Depth(threading.local):
    is_inside = False


class Tracer:
    """Only the outermost API is recorded: what it calls in turn is replayed by replaying it."""

    def __init__(self, recorder: Recorder, plain: bool) -> None:
        self._recorder = recorder
        self._describer = Describer(plain)
        self._depth = _Depth()
        self._is_active = False
        self._replaced: list[tuple[Any, str, Function]] = []

    def install(self) -> None:
        self._is_active = True
        # For names bound by `from ... import`: by the function's id, a wrapper under each of its public names.
        wrappers: dict[int, dict[str, Function]] = {}
        for api, function in sorted(public_apis().items(), key=_closeness_to_home):
            namespace, _, name = api.rpartition(".")
            wrapper = self._wrap(function, functools.partial(self._describer.case, api))
            # to_static leaves a function alone only if its module starts with "paddle.", and pickle finds it again
            # by these names. This module imports paddle, so every API can be reached from it, traced or not.
            wrapper.__module__, wrapper.__qualname__ = "paddle.tensor.math", api
            self._replace(load_namespace(namespace), name, function, wrapper)
            if namespace != "paddle.Tensor":
                wrappers.setdefault(id(function), {}).setdefault(name, wrapper)
        convolutions = sys.modules.get("paddle.nn.functional.conv")
        if private := getattr(convolutions, "_conv_nd", None):
            self._replace(convolutions, "_conv_nd", private, self._wrap(private, self._describer.layer_convolution))
        for module in list(sys.modules.values()):
            # Paddle's private operators are often the very objects that its public names refer to.
            if isinstance(module, ModuleType) and not _is_private_operators(module):
                for name, value in list(vars(module).items()):
                    if named := wrappers.get(id(value)):
                        wrapper = named.get(name) or named.get(value.__name__) or next(iter(named.values()))
                        self._replace(module, name, value, wrapper)

    def uninstall(self) -> None:
        # A wrapper that the program has kept a reference to goes on working, and records nothing.
        self._is_active = False
        while self._replaced:
            owner, name, original = self._replaced.pop()
            if getattr(getattr(owner, name, None), "__wrapped__", None) is original:
                setattr(owner, name, original)

    def _replace(self, owner: Any, name: str, original: Function, wrapper: Function) -> None:
        setattr(owner, name, wrapper)
        self._replaced.append((owner, name, original))

    def _wrap(self, function: Function, describe: Callable[[tuple[Any, ...], dict[str, Any]], Call]) -> Function:
        depth = self._depth

        @functools.wraps(function)
        def traced(*args: Any, **kwargs: Any) -> Any:
            if depth.is_inside or not self._is_active:
                return function(*args, **kwargs)
            depth.is_inside = True
            try:
                case = None
                # Whatever the arguments are, the program must go on as it would have.
                with suppress(Exception):
                    case = describe(args, kwargs)
                # Before the call, so that one which kills the process is in the file.
                if case is not None and case.tensors:
                    self._recorder.add(case)
                result = function(*args, **kwargs)
                if case is not None and not case.tensors and find_all(result, self._describer.tensor_type):
                    self._recorder.add(case)
                return result
            finally:
                depth.is_inside = False

        return traced


def _is_private_operators(module: ModuleType) -> bool:
    name = str(vars(module).get("__name__"))
    return name.endswith("_C_ops") or "libpaddle" in name


def _closeness_to_home(item: tuple[str, Function]) -> tuple[bool, int]:
    """Of a function's names, those in the package that defines it come first, and then the shorter."""
    api, function = item
    is_at_home = str(getattr(function, "__module__", "")).startswith(api.rpartition(".")[0]) and api.count(".") > 1
    return not is_at_home, len(api)
