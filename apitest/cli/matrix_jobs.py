"""Running the jobs of a plan."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from apitest.builds import NEW_CASES
from apitest.builds.runtimes import Runner, Runtime
from apitest.cases.sources import require_sources
from apitest.cli.compare import run_both
from apitest.cli.matrix_options import options_of
from apitest.core.errors import ApitestError, Exit, IncompleteError, UsageError
from apitest.core.settings import traits_of
from apitest.devices import require_device
from apitest.results.known import Known
from apitest.results.run import Run, has_finished
from apitest.results.store import read_store
from apitest.system.messages import say
from apitest.workflows.in_build import builds_for
from apitest.workflows.matrix import night
from apitest.workflows.matrix.cells import NEW_APIS, Cell
from apitest.workflows.matrix.plan import Job, Plan

_MOST_REASON_LINES = 12


def commands_of(job: Job, folder: Path) -> list[str]:
    """For people: what a job comes down to, as commands that run in a venv."""
    commands = []
    for cell in job.cells:
        variables = [f"{name}={shlex.quote(value)}" for name, value in cell.env.items()]
        words = ["apitest", "run", f"--build={cell.build}", *_run_arguments(job, cell, folder)]
        commands.append(" ".join([*variables, shlex.join(words)]))
    return commands


def by_environment(jobs: Sequence[Job]) -> dict[str, Cell]:
    """A cell for each build and set of extras."""
    return {
        " + ".join([cell.build, *traits_of(cell.mode).requirements, *["g++"] * bool(cell.plugins)]): cell
        for job in jobs
        for cell in job.cells
    }


def _sources(job: Job, folder: Path) -> list[str]:
    return [str(folder / job.id / NEW_CASES) if source == NEW_APIS else source for source in job.head.sources]


def _run_arguments(job: Job, cell: Cell, folder: Path) -> list[str]:
    out = folder / cell.part_id(job.shard)
    return [*options_of(cell, job.shard).as_arguments(), f"--out={out}", "--", *_sources(job, folder)]


@dataclass
class Jobs:
    plan: Plan
    runtime: Runtime

    def __post_init__(self) -> None:
        # So that a build that cannot be installed is tried once, not once for each of its cells.
        self._prepared: dict[str, list[Runner] | IncompleteError] = {}

    def build(self, needed: dict[str, Cell], prune: bool) -> Exit:
        """Prints each image's tag, or each venv's interpreter."""
        failures = set()
        for name, cell in needed.items():
            try:
                (runner,) = self._prepare([cell])
            except IncompleteError as error:
                if str(error) not in failures:
                    say(f"apitest: {error}")
                failures.add(str(error))
                continue
            print(f"{name}  {runner.place}", flush=True)
            if prune:
                runner.prune()
        return Exit.INCOMPLETE if failures else Exit.CLEAN

    def _prepare(self, cells: Sequence[Cell]) -> list[Runner]:
        names, chosen = [cell.build for cell in cells], options_of(cells[-1])
        self.plan = self.plan.with_nightlies_pinned(names)
        if reason := next((self.plan.unavailable[name] for name in names if name in self.plan.unavailable), None):
            raise IncompleteError(reason)
        builds = builds_for(names, self.plan, chosen)
        key = repr((builds, chosen.device))
        if key not in self._prepared:
            try:
                self._prepared[key] = self.runtime.prepare(builds, self.plan, chosen.device)
            except IncompleteError as error:
                self._prepared[key] = error
        if isinstance(runners := self._prepared[key], IncompleteError):
            raise runners
        return runners

    def run(self, job: Job, folder: Path) -> Exit:
        """Whatever goes wrong is noted in the job's folders, for the report."""
        parts = [folder / cell.part_id(job.shard) for cell in job.cells]
        for part in parts:
            part.mkdir(parents=True, exist_ok=True)
            for name in (night.TROUBLE, night.LOG):
                (part / name).unlink(missing_ok=True)
        try:
            return self._run(job, folder, parts)
        except ApitestError as error:
            say(f"apitest: {job.id}: {error}")
            for part in parts:
                (part / night.TROUBLE).write_text(f"{error}\n", encoding="utf-8", errors="replace")
            return error.exit_status

    def _run(self, job: Job, folder: Path, parts: list[Path]) -> Exit:
        chosen = options_of(job.head, job.shard)
        chosen.check()
        require_sources([source for source in job.head.sources if source != NEW_APIS])
        require_device(chosen.device, chosen.capacity())
        log = parts[-1] / night.LOG
        runners = [
            replace(runner, variables=cell.env, log=log)
            for runner, cell in zip(self._prepare(job.cells), job.cells, strict=True)
        ]
        if NEW_APIS in job.head.sources and not _make_new_cases(runners, parts, log):
            return Exit.CLEAN
        if len(runners) == 1:
            status = runners[0].run(["run", *_run_arguments(job, job.head, folder)])
            _completed(Exit.CLEAN if has_finished(status, parts[0]) else status, log)
        else:
            status = _completed(run_both(runners, (parts[0], parts[1]), chosen, _sources(job, folder)), log)
        with read_store(parts[-1]) as store:
            run = Run(store, Known())
            # A shard is judged with the others, by the report.
            if run.unchecked and job.head.shards == 1 and NEW_APIS not in job.head.sources:
                raise IncompleteError("; ".join(run.unchecked.values()))
            has_findings = status is Exit.FINDINGS if len(runners) == 1 else run.findings
            return Exit.FINDINGS if has_findings else Exit.CLEAN


def _make_new_cases(runners: list[Runner], parts: list[Path], log: Path) -> bool:
    """Whether there are any."""
    base, head = runners
    _completed(base.run(["matrix", "apis", f"--out={parts[1]}"]), log)
    _completed(head.run(["matrix", "apis", f"--out={parts[1]}", "--new"]), log)
    return bool((parts[1] / NEW_CASES).stat().st_size)


def _completed(status: Exit, log: Path) -> Exit:
    if status in (Exit.CLEAN, Exit.FINDINGS):
        return status
    _, found, reason = ("\n" + log.read_text("utf-8", "replace") if log.exists() else "").rpartition("\napitest: ")
    lines = reason.splitlines()[:_MOST_REASON_LINES] if found else [f"apitest run ended with status {int(status)}"]
    raise (UsageError if status is Exit.USAGE else IncompleteError)("\n".join(lines))
