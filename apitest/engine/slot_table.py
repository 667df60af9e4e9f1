"""The slots of a pool: making them as they are needed, handing them out, and dropping those whose card is lost."""

import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from apitest.core.errors import IncompleteError
from apitest.core.modes import mode_of
from apitest.core.settings import Capacity, Settings
from apitest.devices.card import Card
from apitest.devices.inventory import cards_for
from apitest.devices.placement import Placement
from apitest.engine.admission import HostMemory, MemoryBudget, workers_that_fit
from apitest.engine.launching import can_fork
from apitest.engine.process import CannotStart, Stopped, WorkerProcess
from apitest.engine.resources import default_workers
from apitest.engine.slot_resources import SlotResources
from apitest.engine.worker_slot import WorkerSlot

T = TypeVar("T")


class SlotTable:
    def __init__(self, settings: Settings, capacity: Capacity, most: int, scratch: Path, confirms: bool) -> None:
        self._settings, self._scratch, self._confirms = settings, scratch, confirms
        cores, forks = max(1, default_workers() // settings.threads), can_fork(settings)
        exclusive = mode_of(settings.mode).exclusive
        self.placement: Placement | None = None
        self.card_memory: dict[Card, MemoryBudget] = {}
        if settings.device == "cpu":
            workers = 1 if exclusive else capacity.workers or min(cores, workers_that_fit(forks))
        else:
            self.placement = Placement(cards_for(settings.device, capacity), capacity, cores, exclusive)
            workers = min(sum(self.placement.slots.values()), capacity.workers or workers_that_fit(forks))
            for card, slots in self.placement.slots.items():
                if (budget := self.placement.memory_for_cases(card)) is not None:
                    self.card_memory[card] = MemoryBudget(budget, slots)
        self.workers = max(1, min(workers, most))
        self.host = HostMemory(capacity.memory, self.workers, forks)
        self._slots: list[WorkerSlot] = []
        # Last in, first out, so that a short run starts no more workers than it needs.
        self._idle: list[WorkerSlot] = []
        # What was said of each card that is taken out.
        self.losses: dict[Card, str] = {}
        self._changed = threading.Condition()
        self._has_worked = self._is_stopped = False

    @property
    def usable_slots(self) -> int:
        """How many slots can run at once, now that some cards may be out."""
        if self.placement is None:
            return self.workers
        slots, lost = self.placement.slots, self.placement.lost
        return min(self.workers, sum(slots[card] for card in slots if card not in lost))

    def on_a_slot(self, work: Callable[[WorkerSlot], T]) -> T:
        """If the slot's card fails, the work is done anew on another."""
        while True:
            slot = self._acquire()
            try:
                result = work(slot)
                self._has_worked = True
                return result
            except CannotStart as error:
                if slot.resources.card is None or self.placement is None:
                    raise
                with self._changed:
                    self.placement.lost.setdefault(slot.resources.card, str(error))
            finally:
                self._release(slot)

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()
            for slot in self._slots:
                slot.process.stop()

    def close(self) -> None:
        for slot in self._slots:
            slot.process.close()

    def _acquire(self) -> WorkerSlot:
        with self._changed:
            while not self._is_stopped:
                if self._idle:
                    return self._idle.pop()
                if self.placement is not None and not self.usable_slots:
                    raise IncompleteError(self._account_of_losses(self.placement.lost))
                if len(self._slots) < self.workers and (slot := self._new_slot()):
                    self._slots.append(slot)
                    return slot
                self._changed.wait()
        raise Stopped

    def _new_slot(self) -> WorkerSlot | None:
        """A slot keeps its card: when its worker ends, that card is the least loaded."""
        resources = SlotResources(self.host)
        if self.placement is not None:
            if (card := self.placement.take()) is None:
                return None
            resources = SlotResources(self.host, self._settings.device, card, self.card_memory.get(card))
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        process = WorkerProcess(folder, self._settings, resources.card.pinning if resources.card else {})
        return WorkerSlot(process, resources, self._settings, self._confirms)

    def _release(self, slot: WorkerSlot) -> None:
        with self._changed:
            self._idle.append(slot)
            lost = self.placement.lost if self.placement else {}
            self._announce(lost)
            dropped = [idle for idle in self._idle if idle.resources.card in lost]
            for idle in dropped:
                self._idle.remove(idle)
                self._slots.remove(idle)
            self._changed.notify_all()
        for idle in dropped:
            idle.process.close()

    def _announce(self, lost: dict[Card, str]) -> None:
        """Only once a card has worked: until then, the fault may be the build's."""
        for card in lost.keys() - self.losses.keys() if self._has_worked and self.usable_slots else ():
            name = f"{self._settings.device} {card.id}"
            self.losses[card] = f"{name} is taken out, and its cases go to the others: {lost[card]}"
            print(f"apitest: {self.losses[card]}", file=sys.stderr)

    def _account_of_losses(self, lost: dict[Card, str]) -> str:
        if not self._has_worked and len(set(lost.values())) == 1:
            return next(iter(lost.values()))
        causes = "".join(f"\n  card {card.id}: {cause}" for card, cause in lost.items())
        return f"no working {self._settings.device} card is left:{causes}"
