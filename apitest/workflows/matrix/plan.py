"""A plan: the chosen cells and their builds, and the jobs into which they fall."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import Field, ValidationError

from apitest.builds.lookup import pinned
from apitest.builds.schema import Catalog
from apitest.core.errors import IncompleteError, UsageError
from apitest.system.writing import write_whole
from apitest.system.yaml_files import suggest
from apitest.workflows.matrix.cells import Cell

FORMAT_VERSION = 1
FILE_NAME = "plan.json"


@dataclass(frozen=True)
class Job:
    # One cell, or a base and its head.
    cells: tuple[Cell, ...]
    shard: int

    @property
    def head(self) -> Cell:
        return self.cells[-1]

    @property
    def id(self) -> str:
        return self.head.part_id(self.shard)


class Plan(Catalog):
    cells: tuple[Cell, ...]
    # Builds whose version could not be settled, with the reason.
    unavailable: dict[str, str] = Field(default_factory=dict)
    # For the cells that fuzz and have no seed of their own.
    seed: int = Field(default_factory=lambda: random.randrange(1, 2**31))

    def jobs(self, only: Sequence[str] = ()) -> list[Job]:
        by_id = {cell.id: cell for cell in self.cells}
        shared_bases = {cell.base for cell in self.cells if cell.shares_a_job}
        jobs = [
            Job((by_id[cell.base], cell) if cell.shares_a_job and cell.base else (cell,), shard)
            for cell in _bases_first(by_id)
            if cell.id not in shared_bases
            for shard in range(1, cell.shards + 1)
        ]
        require_matches(only, self.cells)
        chosen = [job for job in jobs if not only or any(is_named(cell, only, [job.shard]) for cell in job.cells)]
        # Jobs that are all named by their ids run in that order.
        return sorted(chosen, key=lambda job: only.index(job.id)) if {job.id for job in chosen} == {*only} else chosen

    def with_nightlies_pinned(self, names: Sequence[str], in_image: Callable[[], bool]) -> "Plan":
        """So that all shards test one wheel, even if another is published meanwhile."""
        builds, unavailable = dict(self.builds), dict(self.unavailable)
        for name in set(names) - set(unavailable):
            try:
                builds[name] = pinned(name, builds[name], self, in_image)
            except IncompleteError as error:
                unavailable[name] = str(error)
        return self.model_copy(update={"builds": builds, "unavailable": unavailable})


def _bases_first(by_id: dict[str, Cell]) -> list[Cell]:
    """In their own order, but that a base comes before its head, whose baseline it is."""
    waiting, ordered = dict(by_id), []

    def add(name: str | None) -> None:
        if name and (cell := waiting.pop(name, None)):
            add(cell.base)
            ordered.append(cell)

    for name in by_id:
        add(name)
    return ordered


def is_named(cell: Cell, patterns: Sequence[str], shards: Sequence[int] = ()) -> bool:
    names = [cell.id, cell.build, *map(cell.part_id, shards or range(1, cell.shards + 1))]
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def require_matches(patterns: Sequence[str], cells: Sequence[Cell]) -> None:
    for pattern in patterns:
        if not any(is_named(cell, [pattern]) for cell in cells):
            hint = suggest(pattern, [name for cell in cells for name in (cell.id, cell.build)])
            raise UsageError(f"--only {pattern} matches no cell{hint or '; `apitest matrix list` shows them'}")


def load_plan(path: Path) -> Plan:
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        raise UsageError(f"{path} does not exist; `apitest matrix plan --out DIR` and `matrix run` write it")
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > FORMAT_VERSION:
            raise UsageError(f"{path} is in format {stored['version']}, newer than this apitest reads; upgrade apitest")
        return Plan.model_validate(stored)
    except (ValueError, ValidationError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is not a plan: {str(error).splitlines()[0]}") from None


def save_plan(plan: Plan, folder: Path) -> None:
    write_whole(folder / FILE_NAME, plan.model_dump_json(indent=1).encode() + b"\n")


def add_to_plan(plan: Plan, folder: Path, matrix_cells: Sequence[Cell]) -> Plan:
    """Cells that were run into the folder before stay in its report, and meet their partners there.

    Gives the plan back with the folder's seed.
    """
    whole = plan
    if (folder / FILE_NAME).exists():
        earlier = load_plan(folder)
        cells = {cell.id: cell for cell in (*earlier.cells, *plan.cells)}
        for cell in matrix_cells:
            if cell.id in cells and cell.base in cells:
                cells[cell.id] = cells[cell.id].model_copy(update={"base": cell.base})
        plan = plan.model_copy(update={"seed": earlier.seed})
        whole = plan.model_copy(update={"builds": earlier.builds | plan.builds, "cells": tuple(cells.values())})
    save_plan(whole, folder)
    return plan
