"""The folder of a matrix run: a plan, and a run folder for each cell and shard."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from apitest.builds import NEW_CASES
from apitest.core.errors import ApitestError, UsageError
from apitest.core.status import VERDICTS
from apitest.results import store
from apitest.results.grid import GridCell
from apitest.results.merge import merge
from apitest.workflows.matrix import plan as plans
from apitest.workflows.matrix.cells import NEW_APIS, Cell
from apitest.workflows.matrix.plan import Plan

LOG = "log.txt"
# Why a job did not complete. A job that is killed leaves none, and its run is marked unfinished instead.
TROUBLE = "trouble.txt"


def gather(plan: Plan, folder: Path, last_night: Path | None) -> list[GridCell]:
    """Merges each cell's shards. A cell for new APIs is left out if there were none."""
    idle = {name for cell in plan.cells if _had_nothing_to_run(folder / cell.id) for name in (cell.id, cell.base)}
    grid = []
    for cell in plan.cells:
        if cell.id not in idle:
            run, trouble = _merged(cell, folder, plan.unavailable.get(cell.build))
            # The base of a new API is expected to lack it.
            if run and NEW_APIS not in cell.sources and not _has_verdicts(run):
                trouble += ("no case was checked",)
            earlier = last_night / cell.id if last_night and _has_run(last_night / cell.id) else None
            grid.append(GridCell(cell.id, cell.build, cell.device, cell.column, run, trouble, cell.base, earlier))
    return grid


def is_complete(grid: Sequence[GridCell]) -> bool:
    def is_finished(folder: Path) -> bool:
        with store.read_store(folder) as run:
            return run.provenance.complete and not run.provenance.missing_shards

    return all(cell.folder and not cell.trouble and is_finished(cell.folder) for cell in grid)


def keep(grid: Sequence[GridCell], folder: Path, target: Path) -> None:
    """Replaces `target` with what a later night needs of this one."""
    require_replaceable(folder, target)
    fresh = target.with_name(f"{target.name}.new")
    require_replaceable(folder, fresh)
    shutil.rmtree(fresh, ignore_errors=True)
    fresh.mkdir(parents=True)
    for path in folder.glob("*.json"):
        shutil.copy(path, fresh)
    for cell in grid:
        if cell.folder:
            (fresh / cell.id).mkdir()
            shutil.copy(cell.folder / store.FILE_NAME, fresh / cell.id)
    shutil.rmtree(target, ignore_errors=True)
    fresh.rename(target)


def require_replaceable(folder: Path, target: Path) -> None:
    """Only a folder that `keep` made is ever deleted."""
    if folder.resolve().is_relative_to(target.resolve()):
        raise UsageError(f"--keep {target} would replace the run itself; name another folder")
    files = [path for path in target.rglob("*") if not path.is_dir()] if target.is_dir() else []
    is_kept = (target / plans.FILE_NAME).is_file() and all(
        path.name == store.FILE_NAME or (path.suffix == ".json" and path.parent == target) for path in files
    )
    if target.is_file() or (files and not is_kept):
        raise UsageError(f"--keep would replace {target}, which holds other files; name a folder of its own")


def _merged(cell: Cell, folder: Path, unavailable: str | None) -> tuple[Path | None, tuple[str, ...]]:
    runs, trouble = [], []
    for shard in range(1, cell.shards + 1):
        part = folder / cell.part_id(shard)
        which = f"shard {shard} of {cell.shards}" if cell.shards > 1 else "the run"
        if (part / TROUBLE).is_file():
            trouble.append(f"{which} failed: {(part / TROUBLE).read_text('utf-8', errors='replace').strip()}")
        elif not (part / store.FILE_NAME).is_file():
            trouble.append(f"{which} is missing" + f": {unavailable}" * bool(unavailable))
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
    return cases.is_file() and not cases.stat().st_size and not (folder / TROUBLE).exists()
