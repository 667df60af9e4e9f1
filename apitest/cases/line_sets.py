"""Sets of case lines as sorted 64-bit hashes. Parsing millions of lines beforehand would take minutes."""

from array import array
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import xxhash

from apitest.cases.sources import BLANK

LineSet = bytes

_HASH = np.dtype("<u8")


class LineLog:
    """The lines that have been read so far."""

    def __init__(self) -> None:
        self._hashes = array("Q")

    def __len__(self) -> int:
        return len(self._hashes)

    def noting(self, lines: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        """Passes on each line with its origin."""
        for line, origin in lines:
            self._hashes.append(xxhash.xxh3_64_intdigest(line.strip(BLANK).encode(errors="replace")))
            yield line, origin

    def as_set(self) -> LineSet:
        hashes = np.sort(np.frombuffer(self._hashes, np.uint64))
        is_first = np.ones(hashes.size, bool)
        is_first[1:] = hashes[1:] != hashes[:-1]
        return np.asarray(hashes[is_first], _HASH).tobytes()


def survey(lines: Iterable[tuple[str, str]]) -> tuple[LineSet, int]:
    """The set of the lines, and how many there are with their repeats."""
    log = LineLog()
    count = sum(1 for _ in log.noting(lines))
    return log.as_set(), count


def count_outside(lines: LineSet, others: Collection[LineSet]) -> int:
    """How many of the lines are in none of the other sets."""
    if lines in others:
        return 0
    hashes = np.frombuffer(lines, _HASH)
    for other in others:
        hashes = np.setdiff1d(hashes, np.frombuffer(other, _HASH), assume_unique=True)
    return hashes.size
