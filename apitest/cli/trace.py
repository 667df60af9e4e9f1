"""`apitest trace`."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from apitest.core.errors import UsageError
from apitest.system.messages import say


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
    from apitest.cases.sources import CaseFile, count_lines
    from apitest.cases.tracing.children import request_tracing
    from apitest.system.package_path import lend_apitest

    command = _command((["-m", module] if module else []) + (program or []))
    if out.exists() and any(Path(word).exists() and out.samefile(word) for word in command if len(word) < 256):
        raise UsageError(f"--out {out} is one of the program's own arguments")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch()
    with lend_apitest() as (folder, environment):
        request_tracing(folder, environment, out.absolute(), plain)
        with subprocess.Popen(command, env=environment, close_fds=False) as process:
            # Ctrl-C reaches the program by itself, and the program decides what it means.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda number, frame: process.send_signal(number))
    say(f"apitest: {count_lines([CaseFile(out, str(out), str(out))]):,} cases in {out}")
    sys.stdout.flush()
    # Not through typer, which has its own meaning for some statuses. A signal becomes 128 + n, as in a shell.
    os._exit(process.returncode if process.returncode >= 0 else 128 - process.returncode)


def _command(program: list[str]) -> list[str]:
    if not program:
        raise UsageError("there is nothing to trace: give -- SCRIPT, or -m MODULE")
    first = program[0]
    if not first.endswith(".py") and shutil.which(first):
        return program
    if first.startswith("-") or Path(first).exists():
        return [sys.executable, *program]
    raise UsageError(f"{first}: no such script or command")
