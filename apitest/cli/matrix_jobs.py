"""Running the jobs of a plan."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from apitest.cases.sources import require_sources
from apitest.cli.builds import builds_for, say
from apitest.cli.compare import run_both
from apitest.cli.run_options import RunOptions
from apitest.devices import require_device
from apitest.errors import ApitestError, Exit, IncompleteError, UsageError
from apitest.matrix import night
from apitest.matrix.cells import NEW_APIS, BadOption, Cell
from apitest.matrix.plan import Job, Plan
from apitest.matrix.runtimes import Runner, Runtime
from apitest.results.store import read_store
from apitest.status import FINDINGS
from apitest.yaml_files import suggest

_RUN_OPTIONS = TypeAdapter(RunOptions)
_KEYS_OF_A_CELL = {"mode": "modes", "device": "device", "shard": "shards", "plugin": "plugins"}
_FLAGS = {field.name.replace("_", "-"): field for field in fields(RunOptions)}
_MOST_REASON_LINES = 12


def options_of(cell: Cell, shard: int = 1) -> RunOptions:
    for name in cell.options:
        if name in _KEYS_OF_A_CELL:
            raise BadOption(name, f"this is set by the cell's own key `{_KEYS_OF_A_CELL[name]}`")
        if name not in _FLAGS:
            raise BadOption(name, f"apitest run has no option --{name}{suggest(name, list(_FLAGS))}")
    given = {_FLAGS[name].name: value for name, value in cell.options.items()}
    try:
        chosen = _RUN_OPTIONS.validate_python(given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0]).replace("_", "-")
        raise BadOption(name, f"--{name} does not take {cell.options[name]!r}: {error.errors()[0]['msg']}") from None
    part = f"{shard}/{cell.shards}" if cell.shards > 1 else None
    return replace(chosen, mode=cell.mode, device=cell.device, shard=part, plugin=[*map(Path, cell.plugins)] or None)


def check_options(cell: Cell) -> None:
    """All that can be checked without the files, which may exist only on the machine that runs the cell."""
    chosen = options_of(cell)
    try:
        replace(chosen, plugin=[Path(__file__)] * bool(cell.plugins), tolerances=None, known=None, against=None).check()
    except UsageError as error:
        flag = re.search(r"--([\w-]+)", str(error))
        raise BadOption(flag and flag[1], f"in {cell.id}, {error}") from None


def split_arguments(words: Sequence[str]) -> tuple[list[str], dict[str, str], list[str]]:
    """The sources, the options of `run` and the plug-ins among what a matrix command does not know itself."""
    sources, options, plugins = [], {}, []
    remaining = iter(words)
    for word in remaining:
        if word == "-":
            raise UsageError("a matrix reads its sources once for each cell, so save standard input to a file first")
        if not word.startswith("-"):
            sources.append(word)
            continue
        name, has_value, value = word.removeprefix("--").partition("=")
        if name not in _FLAGS:
            hint = suggest(name, [*_FLAGS, "only", "build", "use", "shards", "plan", "runtime", "out", "dry-run"])
            raise UsageError(f"there is no option {word.partition('=')[0]}{hint}")
        if not has_value and not (value := "true" if _FLAGS[name].default is False else next(remaining, "")):
            raise UsageError(f"{word} needs a value")
        if name == "plugin":
            plugins.append(value)
        else:
            options[name] = value
    return sources, options, plugins


def commands_of(job: Job, folder: Path) -> list[str]:
    """For people: what a job comes down to, as commands that run in a venv."""
    commands = []
    for cell in job.cells:
        variables = [f"{name}={shlex.quote(value)}" for name, value in cell.env.items()]
        words = ["apitest", "run", f"--build={cell.build}", *_run_arguments(job, cell, folder)]
        commands.append(" ".join([*variables, shlex.join(words)]))
    return commands


def _sources(job: Job, folder: Path) -> list[str]:
    return [str(folder / job.id / night.NEW_CASES) if source == NEW_APIS else source for source in job.head.sources]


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

    def prepare(self, job: Job, checks_device: bool = True) -> list[Runner]:
        names = [cell.build for cell in job.cells]
        chosen = options_of(job.head, job.shard)
        if checks_device:
            require_device(chosen.device, chosen.capacity())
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
                (part / night.TROUBLE).write_text(f"{error}\n", errors="replace")
            return error.exit_status

    def _run(self, job: Job, folder: Path, parts: list[Path]) -> Exit:
        chosen = options_of(job.head, job.shard)
        chosen.check()
        require_sources([source for source in job.head.sources if source != NEW_APIS])
        log = parts[-1] / night.LOG
        runners = [
            replace(runner, variables=cell.env, log=log)
            for runner, cell in zip(self.prepare(job), job.cells, strict=True)
        ]
        if NEW_APIS in job.head.sources and not _make_new_cases(runners, parts, log):
            return Exit.CLEAN
        if len(runners) == 1:
            return _completed(runners[0].run(["run", *_run_arguments(job, job.head, folder)]), log)
        _completed(run_both(runners, (parts[0], parts[1]), chosen, _sources(job, folder)), log)
        with read_store(parts[1]) as store:
            return Exit.FINDINGS if FINDINGS & set(store.counts()) else Exit.CLEAN


def _make_new_cases(runners: list[Runner], parts: list[Path], log: Path) -> bool:
    """Whether there are any."""
    base, head = runners
    _completed(base.run(["matrix", "apis", f"--out={parts[1]}"]), log)
    _completed(head.run(["matrix", "apis", f"--out={parts[1]}", "--new"]), log)
    return bool((parts[1] / night.NEW_CASES).stat().st_size)


def _completed(status: Exit, log: Path) -> Exit:
    if status in (Exit.CLEAN, Exit.FINDINGS):
        return status
    _, found, reason = ("\n" + log.read_text(errors="replace") if log.exists() else "").rpartition("\napitest: ")
    lines = reason.splitlines()[:_MOST_REASON_LINES] if found else [f"apitest run ended with status {int(status)}"]
    raise (UsageError if status is Exit.USAGE else IncompleteError)("\n".join(lines))
