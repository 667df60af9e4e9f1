import os
from dataclasses import dataclass, field

from apitest.core.errors import IncompleteError


class NoDevice(IncompleteError):
    """Its message says what is missing."""


@dataclass(frozen=True)
class Card:
    # As the vendor's own tool numbers it.
    id: int
    model: str
    # In bytes; None where the vendor does not say.
    memory: int | None = None
    free_memory: int | None = None
    # The variables that hold a process to this card, if they are set before it imports a framework.
    pinning: dict[str, str] = field(default_factory=dict, compare=False)


def visible_names(*variables: str) -> tuple[str, list[str]] | None:
    """The first of these variables that is set, with the cards that it lists."""
    for variable in variables:
        if (value := os.environ.get(variable)) is not None:
            return variable, [name.strip() for name in value.split(",") if name.strip()]
    return None


def all_hidden(variable: str) -> NoDevice:
    return NoDevice(f"{variable} is {os.environ[variable]!r}, which names no working card")
