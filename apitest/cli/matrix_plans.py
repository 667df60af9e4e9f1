"""From the options of a matrix command to a plan, and a plan as text."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from apitest.builds.index import without_password
from apitest.builds.schema import Matrix, open_matrix, parse_matrix
from apitest.cases.sources import require_sources
from apitest.cli.matrix_options import check_options, split_arguments
from apitest.core.errors import UsageError
from apitest.workflows.matrix.cells import Cell, expand
from apitest.workflows.matrix.plan import Job, Plan, Selection, load_plan, make_plan


@dataclass
class Request:
    file: Path | None
    words: list[str] | None = None
    only: list[str] | None = None
    devices: list[str] | None = None
    modes: list[str] | None = None
    build: str | None = None
    use: list[str] | None = None
    shards: int | None = None
    nightly: bool = False
    saved: Path | None = None

    @cached_property
    def _loaded(self) -> tuple[Matrix, list[Cell]]:
        file = open_matrix(self.file)
        matrix = parse_matrix(file)
        return matrix, expand(file, matrix, check_options)

    @property
    def matrix(self) -> Matrix:
        return self._loaded[0]

    @property
    def cells(self) -> list[Cell]:
        return self._loaded[1]

    def plan(self) -> Plan:
        if self.saved:
            if any((self.file, self.words, self.devices, self.modes, self.build, self.use, self.shards)):
                raise UsageError("a saved plan has settled what to run, so --plan goes only with --only")
            return load_plan(self.saved)
        sources, options, plugins = split_arguments(self.words or [])
        pairs = [text.partition("=") for text in self.use or []]
        if not all(is_pair for _, is_pair, _ in pairs):
            raise UsageError("--use takes NAME=BUILD, such as release-cpu=3.2.2")
        # An empty right side changes nothing, so that a workflow can pass its optional inputs as they are.
        use = {name.strip(): spec.strip() for name, _, spec in pairs if spec.strip()}
        chosen = _items(self.only), _items(self.devices), _items(self.modes)
        selection = Selection(*chosen, self.nightly, self.build, use, sources, self.shards, options, plugins)
        plan = make_plan(self.matrix, self.cells, selection)
        for cell in plan.cells:
            check_options(cell)
        return plan

    def jobs(self) -> list[Job]:
        """--only may name single shards. With --build it named the cells before they were moved."""
        plan = self.plan()
        if self.saved:
            return plan.jobs(_items(self.only))
        return plan.jobs([] if self.build else [name for name in _items(self.only) if plan.has(name)])

    def require_files(self) -> None:
        """Those on the command line, before anything is installed or written."""
        sources, _, plugins = split_arguments(self.words or [])
        if piped := [source for source in sources if Path(source).is_fifo() or Path(source).is_char_device()]:
            raise UsageError(f"a matrix reads its sources once for each cell, so save {piped[0]} to a file first")
        require_sources(sources)
        if missing := [plugin for plugin in plugins if not Path(plugin).is_file()]:
            raise UsageError(f"--plugin {missing[0]}: no such file")


def _items(lists: list[str] | None) -> list[str]:
    return [item for text in lists or [] for item in text.replace(",", " ").split()]


def print_matrix(request: Request) -> None:
    cells = request.plan().cells if request.cells else ()
    is_whole = not (request.only or request.devices or request.modes)
    builds = [
        (name, entry.device, entry.wheel or entry.python or f"{entry.package_name} {entry.paddle}", entry.index or "")
        for name, entry in request.matrix.builds.items()
        if is_whole or any(cell.build == name for cell in cells)
    ]
    _print_table(("BUILD", "DEVICE", "PADDLE", "INDEX"), builds)
    print()
    rows = [
        (cell.id, cell.device, " ".join(cell.sources), cell.options["vary"], str(cell.shards), cell.base or "")
        for cell in cells
    ]
    _print_table(("CELL", "DEVICE", "SOURCES", "VARY", "SHARDS", "BASE"), rows)
    if is_whole and request.matrix.compare:
        print()
        _print_table(("BASE", "HEAD"), [(pair.base, pair.head) for pair in request.matrix.compare])


def print_jobs(plan: Plan, jobs: Sequence[Job]) -> None:
    rows = [
        (job.id, ",".join(plan.device(job.head.device).runner), " ".join(cell.id for cell in job.cells[:-1]))
        for job in jobs
    ]
    _print_table(("JOB", "RUNNER", "SHARED WITH"), rows)
    print(f"{len(jobs)} jobs for {len(plan.cells)} cells", file=sys.stderr)


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Plain and never wrapped, so that grep and cut work on it."""
    table = [header, *([without_password(text) for text in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip())
