"""What follows from which among a program's tensors, each of which is known by the slot that first held it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from apitest.core.instructions import Slot
from apitest.core.program import map_leaves


class Dataflow:
    def __init__(self) -> None:
        # For each tensor that is written to, the slot that holds its latest value.
        self.latest: dict[Slot, Slot] = {}
        self.writes_through_view = False
        # Those that reach an argument or a call for which Paddle has no gradient.
        self.without_gradient: list[Slot] = []
        self._bases: dict[int, Slot] = {}
        self._viewed: set[int] = set()
        self._computed_from: dict[int, list[Slot]] = defaultdict(list)

    def now(self, value: Any) -> Any:
        if not self.latest:
            return value
        return map_leaves(value, lambda leaf: self.latest.get(leaf, leaf) if type(leaf) is Slot else leaf)

    def note_sources(self, tensor: Slot, sources: Iterable[Slot]) -> None:
        self._computed_from[tensor.number] += sources

    def note_view(self, view: Slot, base: Slot) -> None:
        self._bases[view.number] = base
        self._viewed.add(base.number)

    def note_write(self, tensor: Slot, new_value: Slot, sources: list[Slot]) -> None:
        self.latest[tensor] = new_value
        number = tensor.number
        self.writes_through_view |= bool(tensor.path) or number in self._bases or number in self._viewed
        self._computed_from[number] += sources
        seen = set()
        while number in self._bases and number not in seen:
            seen.add(number)
            number = self._bases[number].number
            self._computed_from[number] += sources
        # An input is written to as soon as one of its views is.
        self.latest.setdefault(Slot(number), Slot(number))

    def cut_off(self) -> set[int]:
        """The numbers of the slots `without_gradient`, and of all that they were computed from."""
        seen, waiting = set(), list(self.without_gradient)
        while waiting:
            if (number := waiting.pop().number) not in seen:
                seen.add(number)
                waiting += self._computed_from.get(number, ())
        return seen
