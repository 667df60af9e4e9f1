"""Finding the first of a row of builds on which something holds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from apitest.core.errors import IncompleteError

# Each costs a download, and so many in a row have a common cause.
_MOST_SKIPS_IN_A_ROW = 10


@dataclass(frozen=True)
class Boundary:
    """Positions in the row. Any between the two gave no verdict."""

    # None if it already holds on the oldest build that gave a verdict.
    last_without: int | None
    # None if it does not hold on the newest build that gave one.
    first_with: int | None

    @property
    def undecided(self) -> range:
        start = 0 if self.last_without is None else self.last_without + 1
        return range(start, start if self.first_with is None else self.first_with)


def find_boundary(count: int, test: Callable[[int], bool | None]) -> Boundary:
    """`test` gives None for a build without a verdict. It is asked about each build once at most."""
    verdicts: dict[int, bool | None] = {}

    def first_judged(positions: Iterable[int]) -> int | None:
        skips = 0
        for position in positions:
            if position not in verdicts:
                verdicts[position] = test(position)
                skips += verdicts[position] is None
            if verdicts[position] is not None:
                return position
            if skips == _MOST_SKIPS_IN_A_ROW:
                break
        return None

    high = first_judged(reversed(range(count)))
    if high is None:
        raise IncompleteError(f"none of the {len(verdicts)} builds that were tried gave a verdict")
    if not verdicts[high]:
        return Boundary(high, None)
    # Where the oldest builds give no verdict, as before an API existed, the search goes on without a lower end.
    low = first_judged([0])
    if low is not None and verdicts[low]:
        return Boundary(None, low)
    while True:
        between = range(0 if low is None else low + 1, high)
        middle = first_judged(
            sorted(between, key=lambda position: abs(2 * position + 1 - between.start - between.stop))
        )
        if middle is None:
            return Boundary(low, high)
        low, high = (low, middle) if verdicts[middle] else (middle, high)
