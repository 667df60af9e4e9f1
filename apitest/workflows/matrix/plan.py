"""A plan: the chosen cells and their builds, and the jobs into which they fall."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import Field, ValidationError

from apitest.builds.lookup import find_entry, pinned
from apitest.builds.schema import Catalog, no_such_build
from apitest.core.errors import IncompleteError, UsageError
from apitest.system.writing import write_whole
from apitest.system.yaml_files import suggest
from apitest.workflows.matrix.cells import NEW_APIS, Cell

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

    def jobs(self, only: Sequence[str] = ()) -> list[Job]:
        by_id = {cell.id: cell for cell in self.cells}
        riders = {cell.base for cell in self.cells if cell.shares_a_job}
        jobs = [
            Job((by_id[cell.base], cell) if cell.shares_a_job and cell.base else (cell,), shard)
            for cell in self.cells
            if cell.id not in riders
            for shard in range(1, cell.shards + 1)
        ]
        _require_matches(only, self.cells)
        return [job for job in jobs if not only or any(_is_named(cell, only, [job.shard]) for cell in job.cells)]

    def has(self, pattern: str) -> bool:
        return any(_is_named(cell, [pattern]) for cell in self.cells)

    def with_nightlies_pinned(self, names: Sequence[str]) -> "Plan":
        """So that all shards test one wheel, even if another is published meanwhile."""
        builds, unavailable = dict(self.builds), dict(self.unavailable)
        for name in set(names) - set(unavailable):
            try:
                builds[name] = pinned(name, builds[name])
            except IncompleteError as error:
                unavailable[name] = str(error)
        return self.model_copy(update={"builds": builds, "unavailable": unavailable})


@dataclass(frozen=True)
class Selection:
    """What the command line asks of the matrix."""

    only: Sequence[str] = ()
    devices: Sequence[str] = ()
    modes: Sequence[str] = ()
    nightly: bool = False
    # Run the chosen cells on this build, in place of their own.
    build: str | None = None
    # What a build's name stands for this time.
    use: dict[str, str] = field(default_factory=dict)
    sources: Sequence[str] = ()
    shards: int | None = None
    options: dict[str, str] = field(default_factory=dict)
    plugins: Sequence[str] = ()


def make_plan(catalog: Catalog, cells: Sequence[Cell], selection: Selection) -> Plan:
    builds = dict(catalog.builds)
    for name, spec in selection.use.items():
        if name not in builds:
            raise UsageError(f"--use: {no_such_build(name, catalog)}")
        builds[name] = find_entry(spec, catalog, builds[name].device)[1]
    catalog = catalog.model_copy(update={"builds": builds})
    chosen = _choose([_adjusted(cell, selection) for cell in cells], selection)
    if selection.build and chosen:
        name, entry = find_entry(selection.build, catalog, builds[chosen[0].build].device)
        name = name if name == selection.build and name in builds else _unused_name(name, catalog)
        fitting = [cell for cell in chosen if builds[cell.build].device == entry.device]
        if not fitting:
            raise UsageError(f"{name} is a build for {entry.device}, and none of the chosen cells is")
        builds[name] = entry
        # The build's own cell of a column, if it has one, comes last and so wins.
        columns = {cell.column: cell for cell in sorted(fitting, key=lambda cell: cell.build == name)}
        chosen = [cell.model_copy(update={"build": name, "base": None}) for cell in columns.values()]
    return _plan_of(catalog.model_copy(update={"builds": builds}), chosen)


def _unused_name(name: str, catalog: Catalog) -> str:
    name = re.sub(r"[^A-Za-z0-9.+-]+", "-", name).lstrip(".+-") or "python"
    return f"{name}-given" if name in catalog.builds else name


def _adjusted(cell: Cell, selection: Selection) -> Cell:
    changes = {"options": cell.options | selection.options, "plugins": (*cell.plugins, *selection.plugins)}
    if NEW_APIS in cell.sources:
        return cell.model_copy(update=changes)
    sources, shards = tuple(selection.sources) or cell.sources, selection.shards or cell.shards
    return cell.model_copy(update={**changes, "sources": sources, "shards": shards})


def _choose(cells: list[Cell], selection: Selection) -> list[Cell]:
    _require_matches(selection.only, cells)
    for kind, names in (("device", selection.devices), ("mode", selection.modes)):
        known = list(dict.fromkeys(getattr(cell, kind) for cell in cells))
        if unknown := next((name for name in names if name not in known), None):
            raise UsageError(f"no cell has the {kind} {unknown}{suggest(unknown, known) or ': ' + ', '.join(known)}")
    wanted = [
        cell
        for cell in cells
        if (not selection.only or _is_named(cell, selection.only))
        and (not selection.devices or cell.device in selection.devices)
        and (not selection.modes or cell.mode in selection.modes)
        and (cell.nightly or not selection.nightly)
    ]
    ids = {cell.id for cell in wanted} | {cell.base for cell in wanted if cell.shares_a_job}
    return [cell for cell in cells if cell.id in ids]


def _plan_of(catalog: Catalog, cells: Sequence[Cell]) -> Plan:
    ids = {cell.id for cell in cells}
    cells = [cell if cell.base in ids else cell.model_copy(update={"base": None}) for cell in cells]
    bases = {cell.base for cell in cells}
    cells = [cell for cell in cells if NEW_APIS not in cell.sources or cell.base or cell.id in bases]
    if not cells:
        raise UsageError("no cell is selected; `apitest matrix list` shows them")
    builds = {cell.build: catalog.builds[cell.build] for cell in cells}
    return Plan(
        version=FORMAT_VERSION, reference=catalog.reference, builds=builds, devices=catalog.devices, cells=tuple(cells)
    )


def _is_named(cell: Cell, patterns: Sequence[str], shards: Sequence[int] = ()) -> bool:
    names = [cell.id, cell.build, *map(cell.part_id, shards or range(1, cell.shards + 1))]
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _require_matches(patterns: Sequence[str], cells: Sequence[Cell]) -> None:
    for pattern in patterns:
        if not any(_is_named(cell, [pattern]) for cell in cells):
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


def add_to_plan(plan: Plan, folder: Path, matrix_cells: Sequence[Cell]) -> None:
    """Cells that were run into the folder before stay in its report, and meet their partners there."""
    if (folder / FILE_NAME).exists():
        earlier = load_plan(folder)
        cells = {cell.id: cell for cell in (*earlier.cells, *plan.cells)}
        for cell in matrix_cells:
            if cell.id in cells and cell.base in cells:
                cells[cell.id] = cells[cell.id].model_copy(update={"base": cell.base})
        plan = plan.model_copy(update={"builds": earlier.builds | plan.builds, "cells": tuple(cells.values())})
    save_plan(plan, folder)
