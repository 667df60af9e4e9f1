"""The commands that look into one case or finding."""

from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.core.errors import UsageError
from apitest.core.status import FINDINGS
from apitest.system.text_files import decode_argument
from apitest.workflows.run_options import RunOptions, duration_in_seconds, status_set

_CHECK = "Run the script first, if the build is at hand, and say whether it fails."
_BUILDS = "Oldest first: versions, wheels, folders of wheels, interpreters, or builds in matrix.yaml."


def repro(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    result_id: Annotated[str, typer.Argument(metavar="ID", help="A result's id, or a unique start of it.")],
    shrink: Annotated[
        bool, typer.Option("--shrink", help="First reduce the case while it fails the same way.")
    ] = False,
    shrink_time: Annotated[str, typer.Option(metavar="TIME", help="How long --shrink may take.")] = "2m",
    issue: Annotated[bool, typer.Option("--issue", help="Print a Markdown bug report that holds the script.")] = False,
    unittest: Annotated[
        bool, typer.Option("--unittest", help="Shrink the case, and print it as a test for Paddle's repository.")
    ] = False,
    check: Annotated[bool, typer.Option("--check/--no-check", help=_CHECK)] = True,
    build: Annotated[
        str | None, typer.Option("--build", metavar="BUILD", help="The build that was run, named as for compare.")
    ] = None,
    plugin: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The plug-in that adds the result's API or mode.")
    ] = None,
    matrix: options.MatrixFile = None,
) -> None:
    """Print a script, needing only NumPy, Paddle and torch, that fails until a finding is fixed."""
    from apitest.workflows.repro.command import print_reproducer

    seconds = duration_in_seconds("--shrink-time", shrink_time) if shrink or unittest else 0
    print_reproducer(folder, result_id, seconds, issue, check, build, plugin, matrix, unittest)


@options.takes_run_options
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
    runtime: options.Runtime = "venv",
    *,
    chosen: RunOptions,
) -> None:
    """Find the first build on which a case fails. Exits 1 if it finds one, and 3 if skipped builds leave it open."""
    from apitest.builds.runtimes import Runtime
    from apitest.builds.schema import load_matrix
    from apitest.devices import require_device
    from apitest.workflows.bisect import Search, case_of_finding, checked_case, named_builds, nightlies_between

    if (case is None) == (finding is None):
        raise UsageError("give either --case TEXT or --finding DIR ID")
    if (index or since or until) and not nightly:
        raise UsageError("--index, --since and --until are for --nightly")
    if chosen.shard or chosen.budget or chosen.ray:
        raise UsageError("bisect runs one case on this machine, so it takes no --shard, --budget or --ray")
    if len(chosen.modes()) > 1:
        raise UsageError("bisect takes one --mode")
    bad = status_set("--status", status, sorted(FINDINGS)) if status else FINDINGS
    case, chosen = case_of_finding(*finding, chosen) if finding else (checked_case(case or "", chosen), chosen)
    if chosen.mode == "performance":
        raise UsageError("a slowdown exists only between two builds, so bisect cannot find it; use compare")
    catalog = load_matrix(matrix)
    require_device(chosen.device, chosen.capacity())
    candidates = named_builds(builds or [], catalog, chosen)
    if nightly:
        candidates += nightlies_between(catalog, chosen, index, since, until)
    raise typer.Exit(Search(candidates, case, chosen, bad, fixed, catalog, Runtime(runtime)).run(json))


def convert(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A case.")],
    seed: Annotated[int, typer.Option(metavar="N", help="Seed for the input values.")] = 0,
    plugin: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Use its rules; may be repeated.")] = None,
) -> None:
    """Print the torch code for a case, as a script that needs only torch."""
    from apitest.workflows.convert import script_for

    print(script_for(decode_argument(text), seed, plugin or []), end="")
