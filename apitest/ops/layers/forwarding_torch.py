"""The reference of each layer that only calls a function: that function's rule."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from apitest.ops.layers.forwarding import FORWARDING
from apitest.ops.objects import Forwarding
from apitest.ops.objects_torch import Layer
from apitest.ops.registry import load_families
from apitest.ops.rules import rule
from apitest.paddle2torch.converter import choice_rule_for, convert


class ForwardingLayer(Layer):
    def __init__(self, function: str, make_info: Callable[..., Forwarding], /, *args: Any, **kwargs: Any) -> None:
        self.function = function
        self.info = make_info(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._arguments(args, kwargs)
        return convert(self.function)(*args, **kwargs)

    def follow(self, answer: list[Any], expected: list[Any], *args: Any, **kwargs: Any) -> Any:
        choice_rule = choice_rule_for(self.function)
        return choice_rule(answer, expected, *self._arguments(args, kwargs)) if choice_rule else expected

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        self.info.training = self.training
        return self.info.call(self.state, *args, **kwargs)


def register_reference(
    name: str, function: str, make_info: Callable[..., Forwarding], layer: type[ForwardingLayer] = ForwardingLayer
) -> None:
    reference: Any = partial(layer, function, make_info)
    reference.__signature__ = inspect.signature(make_info)
    rule(name)(reference)


load_families()
for _name, _declared in FORWARDING.items():
    register_reference(_name, *_declared)
