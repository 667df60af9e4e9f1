"""What printed code holds in place of the converter, and of the classes that describe a layer to the generator."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from apitest.paddle2torch.converter import _overwrite

# `Source` fills these, by API, with the rules that the printed code names.
RULES: dict[str, Callable[..., Any]] = {}
CHOICE_RULES: dict[str, Callable[..., Any]] = {}


def convert(api: str) -> Callable[..., Any]:
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        result = RULES[api](*args, **kwargs)
        return result if out is None else _overwrite(out, result)

    return call


def choice_rule_for(api: str) -> Callable[..., Any] | None:
    def follow(answer: list[Any], expected: list[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        bound = inspect.signature(RULES[api]).bind(*args, **kwargs)
        bound.apply_defaults()
        _, *names = inspect.signature(CHOICE_RULES[api]).parameters
        return CHOICE_RULES[api](answer, **{name: {**bound.arguments, "expected": expected}[name] for name in names})

    return follow if api in CHOICE_RULES else None


def initializer(*args: Any, **kwargs: Any) -> None:
    """It changes nothing, since the values of parameters are loaded."""


class Options:
    """A layer's options. Its parameters and buffers are loaded later."""

    training = True
    has_hidden_noise = False

    @property
    def is_random(self) -> bool:
        return self.has_hidden_noise or any(child.is_random for child in self.children.values())

    @cached_property
    def state(self) -> dict[str, Any]:
        return defaultdict(SimpleNamespace)

    @cached_property
    def children(self) -> dict[str, Any]:
        return {}

    def include(self, name: str, child: Any) -> None:
        self.children[name] = child

    def parameter(self, *args: Any, **kwargs: Any) -> None:
        pass

    buffer = parameter
