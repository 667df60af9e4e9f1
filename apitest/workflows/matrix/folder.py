"""The folder of a matrix run: a plan, and a run folder for each cell and shard."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from apitest.builds import NEW_CASES
from apitest.core.errors import ApitestError, Exit, UsageError
from apitest.core.status import VERDICTS
from apitest.report.matrix import report_matrix
from apitest.results import store
from apitest.results.grid import GridCell
from apitest.results.merge import merge
from apitest.system.messages import say
from apitest.system.writing import naming
from apitest.workflows.matrix.cells import Cell
from apitest.workflows.matrix.fuzzing import SEARCH, found_nothing, open_regressions
from apitest.workflows.matrix.plan import FILE_NAME, Job, Plan, load_plan

LOG_FILE = "log.txt"
# Why a job did not complete. A job that is killed leaves none, and its run is marked unfinished instead.
FAILURE_FILE = "trouble.txt"


def report_folder(
    folder: Path,
    last_night: Path | None = None,
    known: Path | None = None,
    keep: Path | None = None,
    summary: Path | None = None,
) -> Exit:
    """Each cell's last complete run is saved in `keep`, and the Markdown report is appended to `summary`."""
    plan = load_plan(folder)
    known = known or next((Path(cell.options["known"]) for cell in plan.cells if "known" in cell.options), None)
    if keep:
        _require_replaceable(folder, keep)
    if last_night and not any(last_night.glob("*")):
        say(f"{last_night} holds no earlier night, so builds are compared only with each other")
        last_night = None
    grid = _grid_of(plan, folder, last_night)
    status = report_matrix(grid, folder, known, [last_night] if last_night else [])
    if keep and (last_night or any(map(_is_complete, grid))):
        save_for_later(grid, folder, keep)
        say(f"{sum(map(_is_complete, grid))} of {len(grid)} cells are complete, and are kept in {keep}")
    if summary:
        with naming(summary), summary.open("ab") as file:
            file.write((folder / "summary.md").read_bytes())
    return status


def with_earlier_cases(plan: Plan, last_night: Path) -> Plan:
    """Each cell that fuzzes also replays the regressions that it had on that night."""
    cells = [
        cell.model_copy(update={"earlier_cases": open_regressions(last_night / cell.base, last_night / cell.id)})
        if cell.fuzz and cell.base and _has_run(last_night / cell.base) and _has_run(last_night / cell.id)
        else cell
        for cell in plan.cells
    ]
    return plan.model_copy(update={"cells": tuple(cells)})


def baseline_of(job: Job, folder: Path, last_night: Path | None) -> Path | None:
    """Its base's run, if that is on this machine, or else its own last one."""
    cell, base = job.head, job.head.base
    if base is None and (folder / FILE_NAME).is_file():
        # An earlier command may have run the base into this folder.
        base = next((joined.base for joined in load_plan(folder).cells if joined.id == cell.id), None)
    shard = cell.part_id(job.shard).removeprefix(cell.id)
    runs = [folder / f"{base}{shard}", folder / base] if base else []
    runs += [last_night / name for name in (cell.id, base) if name] if last_night else []
    return next(filter(_has_run, runs), None) if cell.takes_a_baseline else None


def _grid_of(plan: Plan, folder: Path, last_night: Path | None) -> list[GridCell]:
    """Merges each cell's shards. A cell for new APIs is left out if there were none."""
    empty = {name for cell in plan.cells if _had_nothing_to_run(folder / cell.id) for name in (cell.id, cell.base)}
    grid = []
    for cell in plan.cells:
        earlier = last_night / cell.id if last_night and _has_run(last_night / cell.id) else None
        if cell.id not in empty:
            run, trouble = _merged(cell, folder, plan.unavailable.get(cell.build))
            # The base may well lack the API of a case that was made on the head.
            if run and not cell.makes_its_cases and not _has_verdicts(run):
                trouble += ("no case was checked",)
            grid.append(GridCell(cell.id, cell.build, cell.device, cell.column, run, trouble, cell.base, earlier))
        elif cell.fuzz and cell.base:
            # The search itself is the proof that something was checked.
            grid.append(GridCell(cell.id, cell.build, cell.device, cell.column, folder / cell.id / SEARCH))
    return grid


def _is_complete(cell: GridCell) -> bool:
    if cell.folder is None or cell.trouble:
        return False
    with store.read_store(cell.folder) as run:
        return run.provenance.complete and not run.provenance.missing_shards


def save_for_later(grid: Sequence[GridCell], folder: Path, target: Path) -> None:
    """Replaces `target` with what a later night needs of this one. An incomplete cell keeps its earlier run."""
    _require_replaceable(folder, target)
    fresh = target.with_name(f"{target.name}.new")
    _require_replaceable(folder, fresh)
    shutil.rmtree(fresh, ignore_errors=True)
    fresh.mkdir(parents=True)
    for path in folder.glob("*.json"):
        shutil.copy(path, fresh)
    for cell in grid:
        if run := cell.folder if _is_complete(cell) else cell.last_night:
            (fresh / cell.id).mkdir()
            shutil.copy(run / store.FILE_NAME, fresh / cell.id)
    shutil.rmtree(target, ignore_errors=True)
    fresh.rename(target)


def _require_replaceable(folder: Path, target: Path) -> None:
    """Only a folder that `save_for_later` made is ever deleted."""
    if folder.resolve().is_relative_to(target.resolve()):
        raise UsageError(f"--keep {target} would replace the run itself; name another folder")
    files = [path for path in target.rglob("*") if not path.is_dir()] if target.is_dir() else []
    is_kept = (target / FILE_NAME).is_file() and all(
        path.name == store.FILE_NAME or (path.suffix == ".json" and path.parent == target) for path in files
    )
    if target.is_file() or (files and not is_kept):
        raise UsageError(f"--keep would replace {target}, which holds other files; name a folder of its own")


def _merged(cell: Cell, folder: Path, unavailable: str | None) -> tuple[Path | None, tuple[str, ...]]:
    runs, trouble = [], []
    for shard in range(1, cell.shards + 1):
        part = folder / cell.part_id(shard)
        which = f"shard {shard} of {cell.shards}" if cell.shards > 1 else "the run"
        if (part / FAILURE_FILE).is_file():
            trouble.append(f"{which} failed: {(part / FAILURE_FILE).read_text('utf-8', errors='replace').strip()}")
        elif not (part / store.FILE_NAME).is_file():
            trouble.append(f"{which} is missing: {unavailable}" if unavailable else f"{which} is missing")
        elif not _has_run(part):
            trouble.append(f"{which} left no results that can be read")
        if _has_run(part):
            runs.append(part)
    if runs and cell.shards > 1:
        try:
            merge(runs, folder / cell.id)
        except ApitestError as error:
            return None, (*trouble, str(error))
    return folder / cell.id if runs else None, tuple(trouble)


def _has_run(folder: Path) -> bool:
    try:
        with store.read_store(folder):
            return True
    except UsageError:
        return False


def _has_verdicts(folder: Path) -> bool:
    with store.read_store(folder) as run:
        return bool(VERDICTS & set(run.counts()))


def _had_nothing_to_run(folder: Path) -> bool:
    cases = folder / NEW_CASES
    is_empty = found_nothing(folder) or (cases.is_file() and not cases.stat().st_size)
    return is_empty and not (folder / FAILURE_FILE).exists()
