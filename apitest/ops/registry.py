"""What is known about each API's inputs and how its results are judged, looked up by name."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, TypeVar

from apitest.ops.aliases import related_names, resolve_aliases
from apitest.ops.discovery import import_families

F = TypeVar("F", bound=Callable[..., None])
T = TypeVar("T")


@dataclass(frozen=True)
class Policy:
    """How an API departs from the ordinary check. Every exemption is a sentence that gives its reason."""

    # "random": judged by its distribution. "uninitialised": only the shape and the dtype are defined.
    output: Literal["determined", "random", "uninitialised"] = "determined"
    # A random API that some arguments make deterministic. Its constraint fixes the operands of the other calls.
    is_sometimes_determined: bool = False
    # What an in-place API is documented to return: its argument, None, or either where the documents are silent.
    returns: Literal["argument", "none", "either"] = "argument"
    # Why there is no backward to check.
    no_backward: str = ""
    # Why a float64 run would compute something else, as for `nextafter` or a view of the bits.
    no_widening: str = ""
    # Why the result depends on the strides, so that the `strided` variation does not apply.
    no_strided: str = ""
    # For each kind of special value that is left out, why neither mathematics nor the documents fix the answer.
    no_special: Mapping[str, str] = field(default_factory=dict)
    # The position of a `shape` parameter that sets the size of the output, which then counts as the case's size.
    shape_position: int | None = None
    # Kinds of special draw beyond the usual ones. The constraint makes them, by looking at `Operand.special`.
    extra_special: tuple[str, ...] = ()


class Constraint:
    """A function that makes a call's operands valid. It declares only as much of Paddle's signature as it needs."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        parameters = inspect.signature(function).parameters.values()
        self.takes_any_args = any(item.kind is item.VAR_POSITIONAL for item in parameters)
        self.takes_any_kwargs = any(item.kind is item.VAR_KEYWORD for item in parameters)
        self.positional = [item.name for item in parameters if item.kind is item.POSITIONAL_OR_KEYWORD]
        self.names = {*self.positional, *(item.name for item in parameters if item.kind is item.KEYWORD_ONLY)}

    def apply(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        named = resolve_aliases(kwargs, self.names)
        if not self.takes_any_kwargs:
            named = {key: value for key, value in named.items() if key in self.names}
        self.function(*(args if self.takes_any_args else args[: len(self.positional)]), **named)


_CONSTRAINTS: dict[str, Constraint] = {}
_POLICIES: dict[str, Policy] = {}


def constraint(*names: str) -> Callable[[F], F]:
    """Registers a constraint for APIs named without `paddle.`. Their methods and in-place forms share it."""

    def register(function: F) -> F:
        for name in names:
            if name in _CONSTRAINTS:
                raise ValueError(f"{name} has two constraints")
            _CONSTRAINTS[name] = Constraint(function)
        return function

    return register


def policy(*names: str, **settings: Any) -> None:
    """Sets fields of the `Policy` of APIs named without `paddle.`. Their methods and in-place forms inherit them."""
    for name in names:
        earlier = _POLICIES.get(name, Policy())
        merged = {**earlier.no_special, **settings.get("no_special", {})}
        _POLICIES[name] = replace(earlier, **{**settings, "no_special": merged})


@cache
def load_families() -> None:
    import_families(torch_files=False)


@cache
def constraint_for(api: str) -> Constraint | None:
    load_families()
    return next((_CONSTRAINTS[name] for name in related_names(api) if name in _CONSTRAINTS), None)


@cache
def policy_for(api: str) -> Policy:
    load_families()
    default = Policy()
    settings: dict[str, Any] = {}
    for name in reversed(list(related_names(api))):
        stated = vars(_POLICIES.get(name, default))
        settings |= {key: value for key, value in stated.items() if value != getattr(default, key)}
    return Policy(**settings)
