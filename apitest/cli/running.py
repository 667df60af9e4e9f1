"""The commands that run cases."""

from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.core.errors import UsageError
from apitest.workflows.in_build import prepare_to_run
from apitest.workflows.run_options import RunOptions, status_set
from apitest.workflows.selection.wanted import DEFAULT_SOURCES

_BUILD = "a version, a wheel, a Python interpreter or a build in matrix.yaml."


@options.takes_run_options
def run(
    sources: options.Sources = None,
    case: options.Cases = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Run folder; an existing one is resumed.  [default: under reports/]"),
    ] = None,
    retest: Annotated[str | None, typer.Option(metavar="STATUS,...", help="Run these results of --out again.")] = None,
    api: options.Apis = None,
    kernel: options.Kernels = None,
    changed: options.Changed = None,
    only: Annotated[Path | None, typer.Option(hidden=True, help="A selection that compare has saved.")] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An earlier run. The same bits as passed there skip torch.")
    ] = None,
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
    wanted = options.wanted(api, kernel, changed, sources)
    if wanted and not (sources or case):
        if statuses:
            raise UsageError("a selection chooses among the cases of a SOURCE, so with --retest it needs one")
        sources = list(DEFAULT_SOURCES)
    if not (sources or case or statuses):
        raise UsageError("there is nothing to run: give a SOURCE, such as the suite smoke, or --case TEXT")
    if any(not text.strip() or text.lstrip().startswith("#") for text in case or []):
        raise UsageError("--case is empty")
    if chosen.budget and not sources:
        raise UsageError("--budget chooses among the cases of a SOURCE, so it needs one")
    options.refuse_build_on_ray(build, chosen)

    require_sources(sources or [])
    if baseline:
        from apitest.engine.baseline import require_baseline

        require_baseline(baseline, out)
    if not chosen.ray:
        prepare_to_run(build, matrix, chosen)
    from apitest.workflows.run import run_sources
    from apitest.workflows.selection.choosing import Choice

    raise typer.Exit(
        run_sources(sources or [], case or [], out, chosen, statuses, Choice.load(only) if only else wanted, baseline)
    )


@options.takes_run_options
def select(
    out: Annotated[Path, typer.Option()],
    sources: options.Sources = None,
    case: options.Cases = None,
    api: options.Apis = None,
    kernel: options.Kernels = None,
    changed: options.Changed = None,
    *,
    chosen: RunOptions,
) -> None:
    """Not for users: `compare` runs it on each build."""
    from apitest.workflows.selection.choosing import save_choice

    save_choice(sources or [], case or [], options.wanted(api, kernel, changed, sources), chosen, out)


@options.takes_run_options
def compare(
    base: Annotated[str, typer.Argument(metavar="A", help=f"The base: {_BUILD}")],
    head: Annotated[str, typer.Argument(metavar="B", help=f"The head: {_BUILD}")],
    sources: options.Sources = None,
    case: options.Cases = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Holds both runs and the report; is resumed.  [default: under reports/]"),
    ] = None,
    api: options.Apis = None,
    kernel: options.Kernels = None,
    changed: options.Changed = None,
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
    wanted = options.wanted(api, kernel, changed, sources)
    specs = [base, head]
    raise typer.Exit(compare_builds(specs, sources or [], case or [], chosen, out, report, matrix, runtime, wanted))


def engine(context: typer.Context) -> None:
    """Run cases with PaddleAPITest's flags, and write its result files."""
    from apitest.compat.flags import parse_flags, sources_of, start_up

    flags = parse_flags(context.args)
    sources = sources_of(flags)
    chosen = start_up(flags, sources)
    from apitest.compat.runner import run_with_logs

    raise typer.Exit(run_with_logs(flags, chosen, sources))
