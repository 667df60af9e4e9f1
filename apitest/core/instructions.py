"""A program as the interpreter takes it: a flat list of calls over numbered slots, each of which is set once.

The inputs fill the first slots. Each call then adds one for its result, and one for each tensor that it writes to.
"""

from typing import Any, NamedTuple


class Slot(NamedTuple):
    number: int
    # For an item of a sequence, its position at each level.
    path: tuple[int, ...] = ()


class Instruction(NamedTuple):
    """A call whose tensors are slots."""

    api: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Slot
    # The arguments that the API writes to. Their new values take the slots after `result`.
    written: tuple[Slot, ...] = ()
    # The arguments that earlier calls computed, each with the interval on which the API is defined.
    domains: tuple[tuple[Slot, float, float], ...] = ()
    # For the constructor of a layer, the default dtype under which it runs, unless that is float32.
    dtype: str = ""
