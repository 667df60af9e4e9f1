"""Which shard a case belongs to. It follows from the cases' text alone, so every build and machine agrees.

A light case goes by its hash, and never moves. A few heavy cases can outweigh all the rest, so these are placed one by
one, each in the first shard of its own order of preference that has room.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

import xxhash

HEAVY_COST = 1_000_000
# Larger cases are too big for most machines, and then cost nothing.
_MOST_WEIGHT = 2**32
# How far over the mean a shard may fill. With less, a change to the files moves more cases.
_SLACK = 1.05
_PREFERENCES = 16


def shard_by_hash(text: str, count: int, preference: int = 0) -> int:
    """Counted from 1."""
    return xxhash.xxh3_64_intdigest(text.encode(errors="replace"), preference) % count + 1


class HeavyCases:
    """Collects the heavy cases in a scratch database, since none can be placed before all are known."""

    def __init__(self) -> None:
        self._scratch = sqlite3.connect("")
        self._scratch.execute("CREATE TABLE heavy (text TEXT PRIMARY KEY, weight INTEGER)")

    def add(self, text: str, cost: int) -> bool:
        """False for a case that is already there."""
        row = (text, min(cost, _MOST_WEIGHT))
        return bool(self._scratch.execute("INSERT OR IGNORE INTO heavy VALUES (?, ?)", row).rowcount)

    def placed(self, count: int) -> Iterator[tuple[str, int]]:
        """Each case with its shard, the heaviest first."""
        with closing(self._scratch):
            room = _SLACK * self._scratch.execute("SELECT total(weight) FROM heavy").fetchone()[0] / count
            loads = dict.fromkeys(range(1, count + 1), 0)
            for text, weight in self._scratch.execute("SELECT text, weight FROM heavy ORDER BY weight DESC, text"):
                preferred = (shard_by_hash(text, count, preference) for preference in range(_PREFERENCES))
                with_room = (shard for shard in preferred if not loads[shard] or loads[shard] + weight <= room)
                shard = next(with_room, None) or min(loads, key=loads.__getitem__)
                loads[shard] += weight
                yield text, shard
