"""Running a program with its Paddle calls recorded."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

from apitest.cases.recorded_values import DEFAULT_BUDGET
from apitest.cases.sources import CaseFile, count_lines
from apitest.cases.tracing.children import request_tracing
from apitest.cases.tracing.options import TraceOptions
from apitest.cases.tracing.output import counts_folder, keep_last_calls
from apitest.cases.tracing.summary import summary
from apitest.core.errors import UsageError
from apitest.system.messages import say
from apitest.system.package_path import importable_apitest
from apitest.workflows.run_options import size_in_bytes


def trace_program(
    program: list[str],
    out: Path,
    plain: bool,
    programs: bool = False,
    values: bool = False,
    values_budget: str | None = None,
) -> int:
    """The program's exit status. A signal becomes 128 + n, as in a shell."""
    command = _command(program)
    if values_budget is not None and not values:
        raise UsageError("--values-budget needs --values")
    budget = DEFAULT_BUDGET if values_budget is None else size_in_bytes("--values-budget", values_budget)
    options = TraceOptions(plain, programs, values, budget, keeps_last_call=True)
    if out.exists() and any(Path(word).exists() and out.samefile(word) for word in command if len(word) < 256):
        raise UsageError(f"--out {out} is one of the program's own arguments")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch()
    with importable_apitest() as (folder, environment):
        request_tracing(folder, environment, out.absolute(), options)
        counts = counts_folder(out, options, folder)
        skipped = counts.skipped()
        with subprocess.Popen(command, env=environment, close_fds=False) as process:
            # Ctrl-C reaches the program by itself, and the program decides what it means.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda number, frame: process.send_signal(number))
        if programs and process.returncode < 0:
            keep_last_calls(out, folder)
            say("apitest: a signal ended the program, so of its unfinished steps only the last new call is kept")
        for line in summary(counts, skipped, options):
            say(line)
    say(f"apitest: {count_lines([CaseFile(out, str(out), str(out))]):,} cases in {out}")
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _command(program: list[str]) -> list[str]:
    if not program:
        raise UsageError("there is nothing to trace: give -- SCRIPT, or -m MODULE")
    first = program[0]
    if not first.endswith(".py") and shutil.which(first):
        return program
    if first.startswith("-") or Path(first).exists():
        return [sys.executable, *program]
    raise UsageError(f"{first}: no such script or command")
