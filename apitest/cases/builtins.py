"""Plain Python that a case can call: the few values that APIs take, and that are neither data nor Paddle's."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def iterator(items: Iterable[Any]) -> Iterator[Any]:
    """Can be read only once, as a generator."""
    return iter(items)


def constant(value: Any) -> Callable[..., Any]:
    return lambda *args: value


def power(base: float) -> Callable[[float], Any]:
    return lambda exponent: base**exponent


CASE_BUILTINS: dict[str, Callable[..., Any]] = {"iterator": iterator, "constant": constant, "power": power}
