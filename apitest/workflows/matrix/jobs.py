"""Running the jobs of a plan."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from apitest.builds import NEW_APIS, NEW_CASES
from apitest.builds.runtimes import Runner, Runtime
from apitest.cases.sources import require_sources
from apitest.core.errors import ApitestError, Exit, IncompleteError, UsageError
from apitest.core.modes import mode_of
from apitest.devices import require_device
from apitest.results.known import Known
from apitest.results.run import Run, has_finished
from apitest.results.store import read_store
from apitest.system.messages import say
from apitest.workflows.compare import run_both
from apitest.workflows.in_build import builds_for
from apitest.workflows.matrix.cells import Cell, options_of
from apitest.workflows.matrix.folder import FAILURE_FILE, LOG_FILE, baseline_of, report_folder
from apitest.workflows.matrix.fuzzing import REPLAYED, found_nothing, fuzz_and_replay, fuzz_arguments, replay_options
from apitest.workflows.matrix.plan import Job, Plan, add_to_plan
from apitest.workflows.matrix.request import Request
from apitest.workflows.run_options import RunOptions, new_report_folder

_MOST_REASON_LINES = 12


def prepare_builds(request: Request, runtime: str, prune: bool, dry_run: bool) -> Exit:
    """Prints each image's tag, or each venv's interpreter."""
    needed = {_environment_name(cell): cell for job in request.jobs() for cell in job.cells}
    if dry_run:
        print(*needed, sep="\n")
        return Exit.CLEAN
    executor, failures = _Executor(request.plan(), runtime, bool(request.saved)), set()
    for name, cell in needed.items():
        try:
            (runner,) = executor.prepare([cell])
        except IncompleteError as error:
            if str(error) not in failures:
                say(f"apitest: {error}")
            failures.add(str(error))
            continue
        print(f"{name}  {runner.place}", flush=True)
        if prune:
            runner.prune()
    return Exit.INCOMPLETE if failures else Exit.CLEAN


def run_jobs(
    request: Request, shard: int | None, out: Path | None, runtime: str, dry_run: bool, last_night: Path | None = None
) -> Exit:
    """The worst of the jobs' statuses."""
    plan, saved = request.plan(), request.saved
    jobs = [job for job in request.jobs() if shard in (None, job.shard)]
    name = plan.cells[0].id if len(plan.cells) == 1 else "matrix"
    folder = out or (saved and (saved if saved.is_dir() else saved.parent)) or new_report_folder(name)
    if dry_run:
        for job in jobs:
            print(f"# {job.id}", *commands_of(job, folder, plan.seed), sep="\n")
        return Exit.CLEAN
    if saved is None:
        request.require_files()
        plan = add_to_plan(plan, folder, request.cells)
    executor, statuses = _Executor(plan, runtime, bool(saved), last_night), {}
    for number, job in enumerate(jobs, 1):
        say(f"== {job.id} ({number} of {len(jobs)})" if len(jobs) > 1 else f"== {job.id}")
        statuses[job.id] = executor.run(job, folder)
    if saved is None and len(jobs) == len(plan.jobs()) > 1:
        report_folder(folder)
    failed = [name for name, status in statuses.items() if status in (Exit.USAGE, Exit.INCOMPLETE)]
    if failed and len(jobs) > 1:
        say(f"apitest: {len(failed)} of {len(jobs)} jobs did not complete: {', '.join(failed)}")
    return max(statuses.values(), default=Exit.CLEAN)


def _environment_name(cell: Cell) -> str:
    """The build and its extras."""
    parts = [cell.build, *mode_of(cell.mode).requirements]
    return " + ".join([*parts, "g++"] if cell.plugins else parts)


def commands_of(job: Job, folder: Path, seed: int = 0) -> list[str]:
    """For people: what a job comes down to, as commands that run in a venv."""

    def line(cell: Cell, command: str, arguments: list[str]) -> str:
        variables = [f"{name}={shlex.quote(value)}" for name, value in cell.env.items()]
        return " ".join([*variables, shlex.join(["apitest", command, f"--build={cell.build}", *arguments])])

    commands = [line(cell, "run", _run_arguments(job, cell, folder)) for cell in job.cells]
    if (head := job.head).fuzz:
        search = fuzz_arguments(_fuzz_options(head, seed), _fuzz_flags(head), head.sources, folder / job.id)
        commands.insert(0, line(head, "fuzz", search))
    return commands


def _fuzz_options(cell: Cell, seed: int) -> RunOptions:
    return options_of(cell) if "seed" in cell.options else replace(options_of(cell), seed=seed)


def _fuzz_flags(cell: Cell) -> list[str]:
    return ["--programs"] if cell.fuzz == "programs" else []


def _sources(job: Job, folder: Path) -> list[str]:
    if job.head.fuzz:
        return [str(folder / job.id / REPLAYED)]
    return [str(folder / job.id / NEW_CASES) if source == NEW_APIS else source for source in job.head.sources]


def _run_arguments(job: Job, cell: Cell, folder: Path) -> list[str]:
    chosen = replay_options(options_of(cell)) if cell.fuzz else options_of(cell, job.shard)
    return chosen.run_arguments(folder / cell.part_id(job.shard), _sources(job, folder))


class _Executor:
    def __init__(self, plan: Plan, runtime: str, is_saved: bool, last_night: Path | None = None) -> None:
        self.plan, self.runtime, self.is_saved, self.last_night = plan, Runtime(runtime), is_saved, last_night
        # So that a build that cannot be installed is tried once, not once for each of its cells.
        self._prepared: dict[str, list[Runner] | IncompleteError] = {}

    def prepare(self, cells: Sequence[Cell]) -> list[Runner]:
        names, chosen = [cell.build for cell in cells], options_of(cells[-1])
        self.plan = self.plan.with_nightlies_pinned(names, self.runtime.has_images)
        if reason := next((self.plan.unavailable[name] for name in names if name in self.plan.unavailable), None):
            raise IncompleteError(reason)
        builds = [replace(build, is_shared=self.is_saved) for build in builds_for(names, self.plan, chosen)]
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
            for name in (FAILURE_FILE, LOG_FILE):
                (part / name).unlink(missing_ok=True)
        try:
            return self._run(job, folder, parts)
        except ApitestError as error:
            say(f"apitest: {job.id}: {error}")
            for part in parts:
                (part / FAILURE_FILE).write_text(f"{error}\n", encoding="utf-8", errors="replace")
            return error.exit_status

    def _run(self, job: Job, folder: Path, parts: list[Path]) -> Exit:
        chosen = options_of(job.head, job.shard)
        chosen.check()
        require_sources([source for source in job.head.sources if source != NEW_APIS])
        require_device(chosen.device, chosen.capacity())
        log = parts[-1] / LOG_FILE
        runners = [
            replace(runner, variables=cell.env, log=log)
            for runner, cell in zip(self.prepare(job.cells), job.cells, strict=True)
        ]
        if NEW_APIS in job.head.sources and not _make_new_cases(runners, parts, log):
            return Exit.CLEAN
        if (head := job.head).fuzz:
            search = _fuzz_options(head, self.plan.seed), _fuzz_flags(head), head.sources, head.earlier_cases
            status = _completed(fuzz_and_replay(runners, (parts[0], parts[1]), *search), log)
            if found_nothing(parts[1]):
                return Exit.CLEAN
        elif len(runners) == 1:
            baseline = baseline_of(job, folder, self.last_night)
            flags = [f"--baseline={baseline}"] if baseline else []
            status = runners[0].run(["run", *flags, *_run_arguments(job, job.head, folder)])
            _completed(Exit.CLEAN if has_finished(status, parts[0]) else status, log)
        else:
            status = _completed(run_both(runners, (parts[0], parts[1]), chosen, _sources(job, folder)), log)
        with read_store(parts[-1]) as store:
            run = Run(store, Known())
            # A shard is judged with the others, by the report.
            if run.unchecked and job.head.shards == 1 and not job.head.makes_its_cases:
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
