"""Functions that are the same code for Paddle's objects and for their references, and so need no rule."""

from collections.abc import Callable
from typing import Any, TypeVar

from apitest.cases.builtins import CASE_BUILTINS

F = TypeVar("F", bound=Callable[..., Any])

# Gives a new layer its drawn parameters and buffers. Each framework has its own.
LOAD_STATE = "load_state"

# Only those of `CASE_BUILTINS` can be written in a case. The others are steps of the checks of objects.
BUILTINS: dict[str, Callable[..., Any]] = dict(CASE_BUILTINS)


def builtin(function: F) -> F:
    BUILTINS[function.__name__] = function
    return function


def is_builtin(api: str) -> bool:
    """A plug-in's API has a dot in its name, as Paddle's have."""
    return "." not in api


@builtin
def read_state(layer: Any, name: str) -> Any:
    return layer.state_dict()[name]


@builtin
def shapes_of(value: Any) -> list[Any]:
    """All that is determined about the result of a layer that hides a dropout."""
    if isinstance(value, (list, tuple)):
        return [shape for item in value for shape in shapes_of(item)]
    return [str(list(value.shape))] if hasattr(value, "shape") else []
