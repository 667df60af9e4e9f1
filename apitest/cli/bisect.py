"""`apitest bisect`."""

from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.cli.run_options import takes_run_options
from apitest.core.errors import UsageError
from apitest.core.status import FINDINGS
from apitest.workflows.option_values import status_set
from apitest.workflows.run_options import RunOptions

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
    runtime: options.Runtime = "venv",
    *,
    chosen: RunOptions,
) -> None:
    """Find the first build on which a case fails. Exits 1 if it finds one, and 3 if skipped builds leave it open."""
    from apitest.builds.runtimes import Runtime
    from apitest.builds.schema import load_matrix
    from apitest.devices import require_device
    from apitest.workflows.bisect.candidates import named_builds, nightlies_between
    from apitest.workflows.bisect.search import Search, case_of_finding, checked_case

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
