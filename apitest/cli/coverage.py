"""`apitest coverage`."""

from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.workflows.in_build import continue_in_build


def coverage(
    sources: options.Sources = None,
    run: Annotated[Path | None, typer.Option(metavar="DIR", help="Count what this run reached.")] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="List all that is missing, not just the first few.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON Lines, one row for each API and kernel.")] = False,
    build: options.BuildName = None,
    matrix: options.MatrixFile = None,
) -> None:
    """Show which of a build's APIs and kernels have a rule, have cases, and are reached (by default, by core)."""
    from apitest.cases.sources import require_sources
    from apitest.workflows.corpus.coverage import print_coverage

    require_sources(sources or [])
    continue_in_build(build, matrix, "paddle", "torch")
    print_coverage(sources or [], run, missing, json)
