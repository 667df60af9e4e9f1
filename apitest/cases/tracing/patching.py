"""Putting a wrapper in place of each of Paddle's tensor APIs and private operators, and taking it out again."""

import functools
import importlib
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import ModuleType
from typing import Any

from apitest.cases.catalog import load_namespace, public_apis
from apitest.cases.tracing.describing import Describer
from apitest.cases.tracing.output import Output

Function = Callable[..., Any]
# Takes the original function, its arguments and its keywords, and makes the call.
Handler = Callable[[Function, tuple[Any, ...], dict[str, Any]], Any]

_PRIVATE_OPERATORS = ("paddle._C_ops", "paddle._legacy_C_ops")


class _Depth(threading.local):
    is_inside = False


class Tracer(ABC):
    """Only the outermost API is recorded: what it calls in turn is replayed by replaying it."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self.describer = Describer(output.options.plain)
        self.paddle: Any = importlib.import_module("paddle")
        self.depth = _Depth()
        self.is_active = False
        self._replaced: list[tuple[Any, str, Function, bool]] = []
        # For names bound by `from ... import`: by the function's id, a wrapper under each of its public names.
        self._wrappers: dict[int, dict[str, Function]] = {}

    @abstractmethod
    def on_api(self, api: str, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    @abstractmethod
    def on_convolution(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    @abstractmethod
    def on_operator(
        self, module: str, name: str, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any: ...

    @abstractmethod
    def add_hooks(self) -> None:
        """Wraps whatever else this kind of trace follows."""

    def finish(self) -> None:
        """Writes what is not written yet."""
        self.output.save_counts()

    def after_fork(self) -> None:
        """What the parent has yet to write is the parent's."""
        self.output.forget_counts()

    def install(self) -> None:
        self.is_active = True
        for api, _ in sorted(public_apis().items(), key=_closeness_to_home):
            self.hook_api(api, functools.partial(self.on_api, api))
        self.hook(sys.modules.get("paddle.nn.functional.conv"), "_conv_nd", self.on_convolution)
        self.add_hooks()
        for module in list(sys.modules.values()):
            # Paddle's private operators are often the very objects that its public names refer to.
            if isinstance(module, ModuleType) and not _is_private_operators(module):
                self.wrap_attributes(module)
        for home in _PRIVATE_OPERATORS:
            operators = sys.modules.get(home)
            for name, value in list(vars(operators).items()) if operators else ():
                if callable(value) and (name == "_run_custom_op" or not name.startswith(("_", "get_core_ops"))):
                    self.hook(operators, name, functools.partial(self.on_operator, home, name), is_imported=False)

    def uninstall(self) -> None:
        # A wrapper that the program has kept a reference to goes on working, and records nothing.
        self.is_active = False
        while self._replaced:
            owner, name, original, is_inherited = self._replaced.pop()
            if getattr(getattr(owner, name, None), "__wrapped__", None) is not original:
                continue
            if is_inherited:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
        self.finish()

    def wrap_attributes(self, owner: Any) -> None:
        """Those that are APIs, which it took before the trace began."""
        for name, value in list(vars(owner).items()):
            if named := self._wrappers.get(id(value)):
                wrapper = named.get(name) or named.get(value.__name__) or next(iter(named.values()))
                self._replace(owner, name, value, wrapper)

    def hook_api(self, api: str, handle: Handler, is_whole: bool = True) -> None:
        namespace, _, name = api.rpartition(".")
        self.hook(load_namespace(namespace), name, handle, is_whole, is_imported=namespace != "paddle.Tensor", api=api)

    def hook(
        self, owner: Any, name: str, handle: Handler, is_whole: bool = True, is_imported: bool = True, api: str = ""
    ) -> None:
        """Unless the call `is_whole`, those that it makes are traced too."""
        if (function := getattr(owner, name, None)) is None:
            return
        wrapper = self._wrap(function, handle, is_whole)
        if api:
            # to_static leaves a function alone only if its module starts with "paddle.", and pickle finds it again
            # by these names. This module imports paddle, so every API can be reached from it, traced or not.
            wrapper.__module__, wrapper.__qualname__ = "paddle.tensor.math", api
        elif isinstance(owner, ModuleType):
            wrapper.__module__ = owner.__name__
        self._replace(owner, name, function, wrapper)
        if is_imported and isinstance(owner, ModuleType):
            self._wrappers.setdefault(id(function), {}).setdefault(name, wrapper)

    def _replace(self, owner: Any, name: str, original: Function, wrapper: Function) -> None:
        self._replaced.append((owner, name, original, isinstance(owner, type) and name not in vars(owner)))
        setattr(owner, name, wrapper)

    def _wrap(self, function: Function, handle: Handler, is_whole: bool) -> Function:
        depth = self.depth

        @functools.wraps(function)
        def traced(*args: Any, **kwargs: Any) -> Any:
            if depth.is_inside or not self.is_active:
                return function(*args, **kwargs)
            depth.is_inside = is_whole
            try:
                return handle(function, args, kwargs)
            finally:
                depth.is_inside = False

        return traced


def static_function_class(name: str = "StaticFunction") -> Any:
    return getattr(sys.modules.get("paddle.jit.dy2static.program_translator"), name, None)


def _is_private_operators(module: ModuleType) -> bool:
    name = str(vars(module).get("__name__"))
    return name.endswith("_C_ops") or "libpaddle" in name


def _closeness_to_home(item: tuple[str, Function]) -> tuple[bool, int]:
    """Of a function's names, those in the package that defines it come first, and then the shorter."""
    api, function = item
    is_at_home = str(getattr(function, "__module__", "")).startswith(api.rpartition(".")[0]) and api.count(".") > 1
    return not is_at_home, len(api)
