"""`apitest run`."""

from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.cli.run_options import takes_run_options
from apitest.core.errors import UsageError
from apitest.workflows.in_build import prepare_to_run
from apitest.workflows.option_values import status_set
from apitest.workflows.run_options import RunOptions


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
    from apitest.cases.sources import require_sources

    statuses = status_set("--retest", retest) if retest else frozenset()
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
        prepare_to_run(build, matrix, chosen)
    from apitest.workflows.run import run_sources

    raise typer.Exit(run_sources(sources or [], case or [], out, chosen, statuses))
