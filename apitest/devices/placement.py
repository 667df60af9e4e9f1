"""How many workers each card takes, and which card gets the next."""

import math

from apitest.core.settings import Capacity
from apitest.devices.card import Card
from apitest.results.provenance import joint_hardware

# For `--workers-per-card auto` with no `--worker-memory`.
_WORKER_MEMORY = 4 * 2**30
# What a process takes of a card just by opening it.
_CONTEXT_MEMORY = 512 * 2**20


class Placement:
    def __init__(self, cards: list[Card], capacity: Capacity, cores: int, exclusive: bool) -> None:
        self.cards = cards
        self.slots = {card: 1 if exclusive else _slots_on(card, capacity, len(cards), cores) for card in cards}
        self._taken = dict.fromkeys(cards, 0)
        # Why each card that is out was taken out.
        self.lost: dict[Card, str] = {}

    @property
    def hardware(self) -> str:
        return joint_hardware(card.model for card in self.cards)

    def memory_for_cases(self, card: Card) -> int | None:
        if card.free_memory is None:
            return None
        return max(card.free_memory - self.slots[card] * _CONTEXT_MEMORY, card.free_memory // 2)

    def take(self) -> Card | None:
        """A slot on the card with the fewest workers, and of those the most free memory. None if all are full."""
        open_cards = [card for card in self.cards if card not in self.lost and self._taken[card] < self.slots[card]]
        card = min(open_cards, key=lambda card: (self._taken[card], -(card.free_memory or 0)), default=None)
        if card is not None:
            self._taken[card] += 1
        return card


def _slots_on(card: Card, capacity: Capacity, cards: int, cores: int) -> int:
    wanted = math.ceil(capacity.workers / cards) if capacity.workers else None
    if capacity.workers_per_card is not None:
        slots, worker_memory = max(capacity.workers_per_card, wanted or 1), capacity.worker_memory
    elif card.free_memory is None:
        return wanted or 1
    else:
        # Each worker also needs a core, for its inputs and its reference.
        slots, worker_memory = capacity.workers or math.ceil(cores / cards), capacity.worker_memory or _WORKER_MEMORY
    if worker_memory and card.free_memory is not None:
        slots = min(slots, card.free_memory // worker_memory)
    return max(1, slots)
