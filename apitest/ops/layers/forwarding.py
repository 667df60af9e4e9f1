"""Declaring a layer that only calls a function."""

from collections.abc import Callable
from typing import Any, TypeVar

from apitest.ops.objects import Forwarding
from apitest.ops.registry import describes

C = TypeVar("C", bound=Callable[..., Forwarding])

# By short name, each with its function.
FORWARDING: dict[str, tuple[str, Callable[..., Forwarding]]] = {}


def forwards(function: str, *names: str, **fields: Any) -> Callable[[C], C]:
    """Declares layers that call `function`. The class has Paddle's whole signature, since it is the reference too."""

    def register(make: C) -> C:
        describes(*names, forwards_to=f"paddle.{function}", **fields)(make)
        FORWARDING.update(dict.fromkeys(names, (f"paddle.{function}", make)))
        return make

    return register
