"""The runs of a whole matrix, as a report sees them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class GridCell:
    id: str
    build: str
    device: str
    # What sets it apart from the build's other cells: the mode, and whatever else its id holds.
    column: str
    # Its shards, merged. None if there is no run at all.
    folder: Path | None
    # What is lacking and why, a sentence each: a shard, an install that failed.
    trouble: tuple[str, ...] = ()
    # The id of the cell that it is compared with.
    base: str | None = None
    # The same cell's run of the last complete night.
    last_night: Path | None = None
