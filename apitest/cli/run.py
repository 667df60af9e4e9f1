"""`apitest run`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.cli.run_options import takes_run_options
from apitest.core.errors import UsageError
from apitest.core.settings import MODES
from apitest.core.status import Status
from apitest.workflows.in_build import continue_in_build
from apitest.workflows.option_values import comma_list
from apitest.workflows.run_options import RunOptions, new_report_folder

_CUT_OFF = (
    "the run was cut off, as it is when Ray's head or this machine's node is lost; "
    "the results so far are kept, and running again with the run folder as --out resumes"
)


@takes_run_options
def run(
    sources: options.Sources = None,
    case: options.Cases = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Run folder; an existing one is resumed.  [default: under reports/]"),
    ] = None,
    retest: Annotated[str | None, typer.Option(metavar="STATUS,...", help="Run these results of --out again.")] = None,
    build: options.BuildName = None,
    matrix: options.MatrixFile = None,
    *,
    chosen: RunOptions,
) -> None:
    """Check cases on one Paddle build. With --case, print an account of each."""
    from apitest.cases.sources import open_sources, require_sources
    from apitest.devices import require_device
    from apitest.engine.launching import start_early

    statuses = frozenset(map(Status, comma_list("--retest", retest, list(Status)))) if retest else frozenset()
    if statuses and out is None:
        raise UsageError("--retest needs --out, the run folder whose results to run again")
    if not (sources or case or statuses):
        raise UsageError("there is nothing to run: give a SOURCE, such as the suite smoke, or --case TEXT")
    if any(not text.strip() or text.lstrip().startswith("#") for text in case or []):
        raise UsageError("--case is empty")

    if chosen.budget and not sources:
        raise UsageError("--budget chooses among the cases of a SOURCE, so it needs one")
    if chosen.ray and build:
        raise UsageError("--ray tests the Paddle that the nodes have, so it takes no --build")

    require_sources(sources or [])
    if not chosen.ray:
        require_device(chosen.device, chosen.capacity())
        continue_in_build(build, matrix, *chosen.frameworks(), chosen=chosen)
        if not chosen.plugin and MODES.keys() >= set(chosen.modes()):
            start_early(chosen.settings_of(chosen.modes()[0]))
    chosen.learn_plugins()
    with ExitStack() as cleanup:
        if chosen.ray:
            from apitest.cli.exit_status import guarded

            # Ray ends a process that has lost its head or its own node with status 1, which here means findings.
            cleanup.enter_context(guarded(_CUT_OFF))
        files = cleanup.enter_context(open_sources(sources or []))
        from apitest.cli.run_here import run_here

        is_kept = bool(out or files)
        if out is None:
            out = new_report_folder("run") if files else Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        raise typer.Exit(run_here(files, case or [], out, is_kept, chosen, statuses))
