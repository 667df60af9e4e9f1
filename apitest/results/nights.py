"""Run folders, comparisons and matrix folders as the nights of a history."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from apitest.core.errors import UsageError
from apitest.results import grid, store
from apitest.results.grid import GridCell, Night
from apitest.results.history import FILE_NAME, History, Point, Source, load_history, version_key
from apitest.results.known import Known
from apitest.results.run import Run
from apitest.results.store import read_store


class _Part(NamedTuple):
    folder: Path
    place: str
    is_base: bool = False


@dataclass(frozen=True)
class Folder:
    """One night, not yet read."""

    path: Path
    label: str
    time: str
    parts: Sequence[_Part]
    is_complete: bool
    # That of its heads, for putting nights in order.
    version: Version

    def add_to(self, history: History) -> None:
        with ExitStack() as cleanup:
            sources = [Source(cleanup.enter_context(read_store(it.folder)), it.place, it.is_base) for it in self.parts]
            history.add_night(self.label, self.time, sources, self.is_complete)


def open_folder(path: Path) -> Folder:
    if not (path / store.FILE_NAME).exists() and (path / grid.FILE_NAME).exists():
        cells, nights = grid.load_grid(path)
        return matrix_night(path, cells, nights[-1] if nights else Night(path.absolute().name, 0, 0))
    sides = store.sides_of(path)
    if not sides and not (path / store.FILE_NAME).exists() and (path / "plan.json").exists():
        raise UsageError(f"{path} is a matrix that has not been reported; run `apitest matrix report` on it first")
    with read_store(sides[1] if sides else path) as head:
        build, is_complete = head.provenance, not Run(head, Known()).reasons_incomplete
        parts = [_Part(head.folder, build.device)]
    if sides:
        with read_store(sides[0]) as base:
            # A base on another device says nothing about head's past.
            parts += [_Part(base.folder, build.device, True)] if base.provenance.device == build.device else []
    *_, parent, name = "", *(path if sides else head.folder).resolve().parts
    label = {"head": parent, "base": f"{parent}/base"}.get(name, name)
    return Folder(path, label, build.date, parts, is_complete, version_key(build.paddle))


def matrix_night(path: Path, cells: Sequence[GridCell], night: Night) -> Folder:
    """It follows the cells that are no other cell's base."""
    by_id, bases = {cell.id: cell for cell in cells}, {cell.base for cell in cells}
    base_builds = {cell.build for cell in cells if cell.id in bases}
    heads = [cell for cell in cells if cell.id not in bases and (cell.base or cell.build not in base_builds)]
    builds = defaultdict(set)
    for cell in heads:
        builds[cell.device].add(cell.build)
    parts, versions = [], []
    for cell in heads:
        place = cell.build if len(builds[cell.device]) > 1 else cell.device
        for own, is_base in ((cell, False), (by_id.get(cell.base or ""), True)):
            # The night's own report names the cells that cannot be read.
            with suppress(UsageError):
                if own and own.folder and own.device == cell.device:
                    with read_store(own.folder) as run:
                        versions += [] if is_base else [version_key(run.provenance.paddle)]
                    parts.append(_Part(own.folder, place, is_base))
    return Folder(path, night.label, night.time, parts, night.is_complete, max(versions, default=version_key("")))


def in_order(folders: Sequence[Folder]) -> list[Folder]:
    """An order that follows the versions or the dates is meant. Releases may be run in any order."""
    folders = list({folder.path.resolve(): folder for folder in folders}.values())
    versions, times = [folder.version for folder in folders], [folder.time for folder in folders]
    if versions == sorted(versions):
        return sorted(folders, key=lambda it: (it.version, it.time)) if all(times) else folders
    if all(times) and times == sorted(times):
        return folders
    # A build from source calls itself 0.0.0.
    if len(set(versions) - {version_key("0")}) == len(folders):
        return sorted(folders, key=lambda it: it.version)
    return sorted(folders, key=lambda it: it.time) if all(times) else folders


def history_of(folders: Sequence[Folder]) -> History:
    """A matrix brings the history that it carries, if that has all the nights so far."""
    history = History()
    for folder in folders:
        times = {point.time for point in history.nights}
        is_matrix = (folder.path / FILE_NAME).exists()
        if is_matrix and folder.time in times:
            continue
        if is_matrix and _continues(carried := load_history(folder.path), history):
            history = carried
        else:
            folder.add_to(history)
    return history


def _continues(later: History, earlier: History) -> bool:
    times = {point.time for point in later.nights}
    # It may have dropped its oldest nights.
    dropped_before = later.nights[0].time if later.nights[0].number > 1 else ""
    return all(point.time in times or point.time < dropped_before for point in earlier.nights)


def with_changes(night: Night, point: Point | None) -> Night:
    """A night of the trend, with how many findings came and went."""
    return replace(night, new=point.findings.new, fixed=point.findings.fixed) if point else night


def with_history(nights: Sequence[Night], history: History) -> list[Night]:
    points = {point.time: point for point in history.nights}
    return [with_changes(night, points.get(night.time)) for night in nights]
