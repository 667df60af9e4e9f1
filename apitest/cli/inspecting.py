"""The commands that look at a program, a build or the machine, and check no case."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.workflows.in_build import continue_in_build


def trace(
    program: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- SCRIPT [ARG]...", help="A script, -m MODULE, or a command that starts Python."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The case file. An existing one is added to.")] = ...,  # type: ignore[assignment]
    module: Annotated[str | None, typer.Option("-m", metavar="MODULE", help="Run a module, as python -m does.")] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Leave out strides and the values of integer tensors.")
    ] = False,
    programs: Annotated[bool, typer.Option("--programs", help="Record the flow of data, as steps.")] = False,
    values: Annotated[
        bool, typer.Option("--values", help="Keep real inputs and weights beside FILE: your data.")
    ] = False,
    values_budget: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The most that --values keeps.  [default: 1G]")
    ] = None,
) -> None:
    """Run a program unchanged, and record its Paddle calls as cases. Exits as the program does."""
    from apitest.workflows.trace import trace_program

    command = (["-m", module] if module else []) + (program or [])
    status = trace_program(command, out, plain, programs, values, values_budget)
    sys.stdout.flush()
    # Not through typer, which has its own meaning for some statuses.
    os._exit(status)


def coverage(
    sources: options.Sources = None,
    run: Annotated[Path | None, typer.Option(metavar="DIR", help="Count what this run reached.")] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="List all that is missing, not just the first few.")
    ] = False,
    json: Annotated[
        bool, typer.Option("--json", help="Print JSON Lines, one row for each API, class, kernel and pass.")
    ] = False,
    build: options.BuildName = None,
    matrix: options.MatrixFile = None,
) -> None:
    """Show which of a build's APIs, classes, kernels and predictor passes a set of cases reaches.

    By default the cases are the suites core, pairs, objects, programs and graphs.
    """
    from apitest.cases.sources import require_sources
    from apitest.workflows.corpus.coverage import print_coverage

    require_sources(sources or [])
    continue_in_build(build, matrix, "paddle", "torch")
    print_coverage(sources or [], run, missing, json)


def doctor(
    device: Annotated[
        str | None, typer.Option(metavar="DEVICE", help="Also start a worker on each such card; exit 3 if one fails.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON Lines, one row for each check.")] = False,
    build: options.BuildName = None,
    matrix: options.MatrixFile = None,
) -> None:
    """Explain what this machine can run, and what is missing for the rest. Without --build it installs nothing."""
    from apitest.workflows.doctor import print_checks

    if build is not None:
        continue_in_build(build, matrix, "paddle")
    print_checks(device, json)
