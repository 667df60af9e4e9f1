"""`apitest compare`."""

import subprocess
from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.cli.builds import say
from apitest.cli.results import show_diff
from apitest.cli.run_options import RunOptions, takes_run_options
from apitest.errors import Exit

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
    *,
    chosen: RunOptions,
) -> None:
    """Install two Paddle builds, run the same cases on both (by default, smoke), and show what changed."""
    from apitest.cases.sources import open_sources, source_arguments
    from apitest.matrix import venv
    from apitest.matrix.builds import resolve_build
    from apitest.matrix.schema import load_matrix

    known = load_matrix(matrix)
    builds = [resolve_build(spec, known) for spec in (base, head)]
    out = out or options.new_report_folder(f"{builds[0].name}-vs-{builds[1].name}")
    arguments = ["run", *chosen.as_arguments(), *(f"--case={text}" for text in case or [])]
    with open_sources(sources or ([] if case else ["smoke"])) as files:
        for side, build, python in zip(("base", "head"), builds, venv.prepare_all(builds, say), strict=True):
            say(f"{side}: {build.name}")
            command = [*arguments, f"--out={out / side}", "--", *source_arguments(files)]
            status = venv.run_apitest(python, command, stdout=subprocess.DEVNULL)
            if status not in (Exit.CLEAN, Exit.FINDINGS):
                say(f"apitest: the run on {build.name} did not finish, so there is nothing to compare")
                raise typer.Exit(status)
    raise typer.Exit(show_diff(out / "base", out / "head", json, html or out / "report.html", markdown))
