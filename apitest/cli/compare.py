"""`apitest compare`."""

import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from apitest.cli import options
from apitest.cli.options import Runtime
from apitest.cli.results import show_diff
from apitest.cli.run_options import takes_run_options
from apitest.core.errors import Exit, UsageError
from apitest.system.messages import say
from apitest.workflows.in_build import open_builds
from apitest.workflows.run_options import RunOptions, new_report_folder

if TYPE_CHECKING:
    from apitest.builds.runtimes import Runner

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
    runtime: Runtime = "venv",
    *,
    chosen: RunOptions,
) -> None:
    """Install two Paddle builds, run the same cases on both (by default, smoke), and show what changed."""
    from apitest.cases.sources import open_sources, source_arguments

    if chosen.ray:
        raise UsageError("a Ray cluster has one build: use `apitest run --ray` with each, and then `apitest diff`")
    with open_sources(sources or ([] if case else ["smoke"])) as files:
        runners = open_builds([base, head], matrix, chosen, runtime)
        out = out or new_report_folder(f"{runners[0].name}-vs-{runners[1].name}")
        status = run_both(runners, (out / "base", out / "head"), chosen, source_arguments(files), case or [])
    if status is not Exit.CLEAN:
        raise typer.Exit(status)
    page, regressions = html or out / "report.html", out / "regressions.txt"
    folders, is_shard = (out / "base", out / "head"), chosen.shard is not None
    raise typer.Exit(show_diff(*folders, json, page, markdown, chosen.known, regressions, is_shard=is_shard))


def run_both(
    runners: "Sequence[Runner]",
    folders: tuple[Path, Path],
    chosen: RunOptions,
    sources: Sequence[str],
    cases: Sequence[str] = (),
) -> Exit:
    """Fills the folders of base and head for a diff. `CLEAN`, or the status of a run that did not finish."""
    from apitest.results.remeasure import remeasure

    # For cases that have already been chosen.
    exactly = replace(chosen, shard=None, budget=None)
    for side, runner, folder in zip(("base", "head"), runners, folders, strict=True):
        say(f"{side}: {runner.name}")
        if chosen.budget and side == "head":
            status = _repeat_sample(runner, exactly, *folders)
        else:
            status = _run(runner, chosen, folder, sources, cases)
        if status is not Exit.CLEAN:
            return status
    if "performance" not in chosen.modes():
        return Exit.CLEAN
    timing = replace(exactly, mode="performance")
    return remeasure((partial(_run_file, runners[0], timing), partial(_run_file, runners[1], timing)), folders, say)


def _run(runner: "Runner", chosen: RunOptions, out: Path, sources: Sequence[str], cases: Sequence[str] = ()) -> Exit:
    """`CLEAN` if it finished. A build may lack every API: the diff tells whether that matters."""
    from apitest.results.run import has_finished

    arguments = ["run", *chosen.as_arguments(), *(f"--case={text}" for text in cases), f"--out={out}", "--", *sources]
    status = runner.run(arguments, stdout=subprocess.DEVNULL)
    if has_finished(status, out):
        return Exit.CLEAN
    say(f"apitest: the run on {runner.name} did not finish, so there is nothing to compare")
    return status


def _run_file(runner: "Runner", chosen: RunOptions, cases: Path, out: Path) -> Exit:
    return _run(runner, chosen, out, [str(cases)])


def _repeat_sample(runner: "Runner", chosen: RunOptions, base: Path, head: Path) -> Exit:
    """Runs the cases that base had time for. With a budget of its own, head would stop somewhere else."""
    from apitest.results.merge import merge
    from apitest.results.store import read_store, write_store

    head.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=head.parent, prefix="sample-") as scratch, read_store(base) as origin:
        if left_out := sum(origin.provenance.left_out.values()):
            say(f"the budget left out {left_out:,} cases, on both sides")
        for number, mode in enumerate(chosen.modes()):
            sample = Path(scratch, f"{number}.txt")
            with sample.open("w", encoding="utf-8") as file:
                file.writelines(f"{result.case}\n" for result in origin.results() if result.mode == mode)
            # A run takes no folder of another mode.
            out = Path(scratch, str(number)) if number else head
            if (status := _run_file(runner, replace(chosen, mode=mode), sample, out)) is not Exit.CLEAN:
                return status
            if number:
                merge([out], head)
        with write_store(head) as store:
            store.set_requests(replace(store.provenance, parts=origin.provenance.parts), origin.requests())
    return Exit.CLEAN
