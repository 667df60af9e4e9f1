"""`apitest compare`."""

from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.cli.run_options import takes_run_options
from apitest.core.errors import UsageError
from apitest.workflows.run_options import RunOptions

_BUILD = "a version, a wheel, a Python interpreter or a build in matrix.yaml."


@takes_run_options
def compare(
    base: Annotated[str, typer.Argument(metavar="A", help=f"The base: {_BUILD}")],
    head: Annotated[str, typer.Argument(metavar="B", help=f"The head: {_BUILD}")],
    sources: options.Sources = None,
    case: options.Cases = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Holds both runs and the report; is resumed.  [default: under reports/]"),
    ] = None,
    json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    matrix: options.MatrixFile = None,
    runtime: options.Runtime = "venv",
    *,
    chosen: RunOptions,
) -> None:
    """Install two Paddle builds, run the same cases on both (by default, smoke), and show what changed."""
    from apitest.workflows.compare import compare_builds
    from apitest.workflows.reporting import Report

    if chosen.ray:
        raise UsageError("a Ray cluster has one build: use `apitest run --ray` with each, and then `apitest diff`")
    report = Report(html, markdown, chosen.known, as_json=json)
    raise typer.Exit(compare_builds([base, head], sources or [], case or [], chosen, out, report, matrix, runtime))
