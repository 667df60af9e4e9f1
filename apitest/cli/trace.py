"""`apitest trace`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer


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
) -> None:
    """Run a program unchanged, and record its Paddle calls as cases. Exits as the program does."""
    from apitest.workflows.trace import trace_program

    status = trace_program((["-m", module] if module else []) + (program or []), out, plain)
    sys.stdout.flush()
    # Not through typer, which has its own meaning for some statuses.
    os._exit(status)
