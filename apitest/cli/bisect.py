"""`apitest bisect`."""

import json as json_module
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from apitest.cli import options
from apitest.cli.options import Runtime
from apitest.cli.run_options import takes_run_options
from apitest.core.errors import ApitestError, Exit, IncompleteError, UsageError
from apitest.core.status import FINDINGS, Status
from apitest.system.messages import say
from apitest.workflows.in_build import builds_for
from apitest.workflows.option_values import comma_list
from apitest.workflows.run_options import RunOptions

if TYPE_CHECKING:
    from apitest.builds import runtimes
    from apitest.builds.lookup import Build
    from apitest.builds.schema import Catalog
    from apitest.core.result import Result
    from apitest.workflows.bisection import Boundary

_BUILDS = "Oldest first: versions, wheels, folders of wheels, interpreters, or builds in matrix.yaml."


@takes_run_options
def bisect(
    builds: Annotated[list[str] | None, typer.Argument(metavar="[BUILD]...", help=_BUILDS, show_default=False)] = None,
    case: Annotated[str | None, typer.Option("--case", metavar="TEXT", help="The case.")] = None,
    finding: Annotated[
        tuple[Path, str] | None, typer.Option(metavar="DIR ID", help="A result, whose case and settings are used.")
    ] = None,
    nightly: Annotated[bool, typer.Option("--nightly", help="Search the nightly wheels, after any BUILD.")] = False,
    index: Annotated[str | None, typer.Option(metavar="URL", help="For --nightly, in place of matrix.yaml's.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="The oldest nightly, as in 2026-03-01.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The newest nightly.")] = None,
    status: Annotated[str | None, typer.Option(metavar="STATUS,...", help="Count only these findings as bad.")] = None,
    fixed: Annotated[bool, typer.Option("--fixed", help="Find the first good build instead.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print the answer as one JSON object.")] = False,
    matrix: options.MatrixFile = None,
    runtime: Runtime = "venv",
    *,
    chosen: RunOptions,
) -> None:
    """Find the first build on which a case fails. Exits 1 if it finds one, and 3 if skipped builds leave it open."""
    from apitest.builds import runtimes
    from apitest.builds.schema import load_matrix
    from apitest.devices import require_device
    from apitest.workflows.bisection import find_boundary

    if (case is None) == (finding is None):
        raise UsageError("give either --case TEXT or --finding DIR ID")
    if (index or since or until) and not nightly:
        raise UsageError("--index, --since and --until are for --nightly")
    if chosen.shard or chosen.budget or chosen.ray:
        raise UsageError("bisect runs one case on this machine, so it takes no --shard, --budget or --ray")
    if len(chosen.modes()) > 1:
        raise UsageError("bisect takes one --mode")
    bad = frozenset(map(Status, comma_list("--status", status, sorted(FINDINGS)))) if status else FINDINGS
    case, chosen = _of_finding(*finding, chosen) if finding else (_checked(case or "", chosen), chosen)
    if chosen.mode == "performance":
        raise UsageError("a slowdown exists only between two builds, so bisect cannot find it; use compare")
    catalog = load_matrix(matrix)
    require_device(chosen.device, chosen.capacity())
    row = _named(builds or [], catalog, chosen) + (_nightlies(catalog, chosen, index, since, until) if nightly else [])
    if len(row) < 2:
        raise UsageError(f"bisect needs at least two builds, and has {len(row)}")

    search = _Search(row, case, chosen, bad, catalog, runtimes.Runtime(runtime))
    boundary = find_boundary(
        len(row), lambda position: None if (found := search.is_bad(position)) is None else found != fixed
    )
    (_print_json if json else _print_answer)(search, boundary, fixed)
    is_open = boundary.undecided if boundary.first_with is not None else boundary.last_without != len(row) - 1
    raise typer.Exit(
        Exit.INCOMPLETE if is_open else Exit.CLEAN if (boundary.first_with is None) != fixed else Exit.FINDINGS
    )


@dataclass
class _Search:
    row: "list[Build]"
    case: str
    chosen: RunOptions
    bad: frozenset[Status]
    catalog: "Catalog"
    runtime: "runtimes.Runtime"
    # By position: "good", "bad" or "skipped", and why.
    tried: dict[int, tuple[str, str]] = field(default_factory=dict)

    def is_bad(self, position: int) -> bool | None:
        from apitest.report.text import shortened

        try:
            results = self._run(self.row[position])
        except ApitestError as error:
            verdict, why = "skipped", " ".join(str(error).split())
        else:
            # Where only some findings count, another finding shows that the case got past them.
            ranks = [(self.bad, "bad"), (FINDINGS | {Status.PASS}, "good"), (frozenset(Status), "skipped")]
            judged = (
                (verdict, result) for statuses, verdict in ranks for result in results if result.status in statuses
            )
            verdict, result = next(judged, ("skipped", None))
            why = f"{result.status}: {result.message}".removesuffix(": ") if result else "no chosen variation applies"
        self.tried[position] = verdict, shortened(why, 300)
        say(f"{self.row[position].name}: {verdict} ({self.tried[position][1]})")
        return None if verdict == "skipped" else verdict == "bad"

    def _run(self, build: "Build") -> "list[Result]":
        from apitest.results.run import has_finished
        from apitest.results.store import read_store

        (runner,) = self.runtime.prepare([build], self.catalog, self.chosen.device)
        with tempfile.TemporaryDirectory(prefix="apitest-") as scratch:
            out, log = Path(scratch, "run"), Path(scratch, "log")
            arguments = ["run", *self.chosen.as_arguments(), f"--case={self.case}", f"--out={out}"]
            if not has_finished(replace(runner, log=log).run(arguments, subprocess.DEVNULL), out):
                said = log.read_text("utf-8", errors="replace").rpartition("apitest: ")[2]
                raise IncompleteError(f"the run did not finish: {said}")
            with read_store(out) as store:
                return list(store.results())


def _checked(text: str, chosen: RunOptions) -> str:
    """Before any download. Only a worker can read a case that calls a plug-in's API."""
    from apitest.cases.parser import ParseError, parse_case

    try:
        parse_case(text)
    except ParseError as error:
        if not chosen.plugin:
            raise UsageError(f"the case cannot be read: {error}") from None
    return text


def _of_finding(folder: Path, prefix: str, chosen: RunOptions) -> tuple[str, RunOptions]:
    """The run's settings, where the command line gives no others."""
    from apitest.workflows.repro.finding import load_finding

    finding = load_finding(folder, prefix)
    settings = finding.settings
    same = ("mode", "device", "seed", "dynamic_shapes", "threads", "reference_device", "sanitizer")
    stored = {name: getattr(settings, name) for name in same}
    stored["against"] = Path(settings.against) if settings.against else None
    stored |= {"vary": finding.result.variation, "amp": bool(settings.amp), "amp_dtype": settings.amp or "float16"}
    if tolerance := settings.tolerance_for(finding.result.api):
        stored |= {"bitwise": True} if tolerance.bitwise else {"atol": tolerance.atol, "rtol": tolerance.rtol}
    for name, value in settings.flags.items():
        os.environ.setdefault(name, value)
    chosen = replace(
        chosen, **{name: stored[name] for name in stored if getattr(chosen, name) == getattr(RunOptions, name)}
    )
    chosen.check()
    return finding.result.case, chosen


def _named(specs: list[str], catalog: "Catalog", chosen: RunOptions) -> "list[Build]":
    from packaging.version import Version

    from apitest.workflows.bisection import wheels_in

    every: list[str] = []
    for spec in specs:
        is_folder = Path(spec).is_dir() and not Path(spec, "bin", "python").exists() and spec not in catalog.builds
        wheels = wheels_in(Path(spec)) if is_folder else []
        if is_folder and not wheels and not spec[0].isdigit():
            raise UsageError(f"{spec} holds no wheel of Paddle")
        every += map(str, wheels) if wheels else [spec]
    every = list(dict.fromkeys(every))
    builds = builds_for(every, catalog, chosen)
    for position, spec in enumerate(every):
        # Wheels and interpreters may share a name, so they go by their paths.
        if "/" in spec or spec.endswith(".whl"):
            builds[position] = replace(builds[position], name=spec)
    are_versions = all(build.version == build.name for build in builds)
    return sorted(builds, key=lambda build: Version(build.name)) if are_versions else builds


def _nightlies(
    catalog: "Catalog", chosen: RunOptions, index: str | None, since: str | None, until: str | None
) -> "list[Build]":
    from apitest.builds.lookup import nightly_builds

    first, last = _date("--since", since or "0001-01-01"), _date("--until", until or "9999-12-31")
    # A nightly's date is its version's last part. Two lines of development may share an index, so dates set the order.
    dated = [(build.name.partition(".dev")[2][:8], build) for build in nightly_builds(catalog, chosen.device, index)]
    dated.sort(key=lambda pair: pair[0])
    return [build.for_mode(chosen.mode) for date, build in dated if not (since or until) or first <= date <= last]


def _date(flag: str, text: str) -> str:
    if not re.fullmatch(r"\d{4}-?(0[1-9]|1[012])-?(0[1-9]|[12]\d|3[01])", text):
        raise UsageError(f"{flag} takes a date such as 2026-03-01, not {text!r}")
    return text.replace("-", "")


def _print_answer(search: _Search, boundary: "Boundary", fixed: bool) -> None:
    names = [build.name for build in search.row]
    sought, other = ("good", "bad") if fixed else ("bad", "good")
    for position, (verdict, why) in sorted(search.tried.items()):
        print(f"{verdict:<8}{names[position]}  {why}")
    if boundary.first_with is None:
        print(f"No {sought} build: the newest that gave a verdict, {names[boundary.last_without or 0]}, is {other}")
        return
    first = names[boundary.first_with]
    if boundary.undecided:
        skipped = [names[position] for position in boundary.undecided]
        listed = ", ".join(skipped) if len(skipped) < 6 else f"the {len(skipped)} from {skipped[0]} to {skipped[-1]}"
        print(f"First {sought} build: {first}, or one before it that gave no verdict: {listed}")
    elif boundary.last_without is None:
        print(f"Already {sought} in the oldest build, {first}")
    else:
        print(f"First {sought} build: {first}")
    if boundary.last_without is not None:
        print(f"Last {other} build: {names[boundary.last_without]}")


def _print_json(search: _Search, boundary: "Boundary", fixed: bool) -> None:
    names = [build.name for build in search.row]
    first, last = (
        None if position is None else names[position] for position in (boundary.first_with, boundary.last_without)
    )
    answer = {
        "version": 1,
        "case": search.case,
        **({"first_good": first, "last_bad": last} if fixed else {"first_bad": first, "last_good": last}),
        "undecided": [names[position] for position in boundary.undecided],
        "tried": [
            {"build": names[position], "verdict": verdict, "why": why}
            for position, (verdict, why) in sorted(search.tried.items())
        ],
    }
    print(json_module.dumps(answer))
