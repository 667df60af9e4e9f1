"""`apitest run`."""

import importlib.util
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.cli.options import RunOptions
from apitest.errors import Exit, IncompleteError, UsageError
from apitest.status import Status


def run(
    sources: options.Sources = None,
    case: options.Cases = None,
    mode: options.Mode = "accuracy",
    device: options.Device = "cpu",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Run folder; an existing one is resumed.  [default: under reports/]"),
    ] = None,
    workers: options.Workers = None,
    timeout: options.Timeout = None,
    seed: options.Seed = 0,
    vary: options.Vary = "plain",
    shard: options.Shard = None,
    retest: Annotated[str | None, typer.Option(metavar="STATUS,...", help="Run these results of --out again.")] = None,
    max_elements: options.MaxElements = None,
    atol: options.Atol = None,
    rtol: options.Rtol = None,
    bitwise: options.Bitwise = False,
    tolerances: options.Tolerances = None,
    build: Annotated[
        str | None,
        typer.Option(metavar="BUILD", help="Test this build, named as for compare, not the installed Paddle."),
    ] = None,
    matrix: options.MatrixFile = None,
) -> None:
    """Check cases on one Paddle build. With --case, print an account of each."""
    from apitest.cases.sources import open_sources

    chosen = RunOptions(
        mode, device, workers, timeout, seed, vary, shard, max_elements, atol, rtol, bitwise, tolerances
    )
    chosen.check()
    statuses = frozenset(map(Status, options.comma_list("--retest", retest, list(Status)))) if retest else frozenset()
    if statuses and out is None:
        raise UsageError("--retest needs --out, the run folder whose results to run again")
    if not (sources or case or statuses):
        raise UsageError("there is nothing to run: give a SOURCE, such as the suite smoke, or --case TEXT")
    if any(not text.strip() or text.lstrip().startswith("#") for text in case or []):
        raise UsageError("--case is empty")

    with ExitStack() as cleanup:
        if build is not None or importlib.util.find_spec("paddle") is None:
            arguments = [*chosen.as_arguments(), *(f"--case={text}" for text in case or [])]
            arguments += [f"{flag}={value}" for flag, value in (("--out", out), ("--retest", retest)) if value]
            raise typer.Exit(_run_in_build(build, matrix, arguments, sources or []))
        files = cleanup.enter_context(open_sources(sources or []))
        if mode != "paddle-only" and importlib.util.find_spec("torch") is None:
            raise IncompleteError(f"{mode} mode needs torch beside Paddle: install it, or use --mode paddle-only")
        from apitest.cli.run_here import run_here

        is_kept = bool(out or files)
        if out is None:
            out = (
                options.new_report_folder("run")
                if files
                else Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            )
        raise typer.Exit(run_here(files, case or [], out, is_kept, chosen, statuses))


def _run_in_build(spec: str | None, matrix: Path | None, arguments: list[str], sources: list[str]) -> Exit:
    from apitest.cases.sources import open_sources, source_arguments
    from apitest.matrix import venv
    from apitest.matrix.builds import DEFAULT_BUILD, resolve_build
    from apitest.matrix.schema import load_matrix

    with open_sources(sources) as files:
        if spec is None:
            say(f"Paddle is not installed for {sys.executable}, so this run tests the build {DEFAULT_BUILD}")
        python = venv.prepare(resolve_build(spec or DEFAULT_BUILD, load_matrix(matrix)), say)
        return venv.run_apitest(python, ["run", *arguments, "--", *source_arguments(files)])


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
