"""The commands that read run folders."""

from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.core.errors import Exit, IncompleteError, UsageError
from apitest.system.messages import say
from apitest.workflows.run_options import one_of

_FORMATS = ("jsonl", "csv", "junit", "upstream")


def diff(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The earlier run folder.")],
    head: Annotated[Path, typer.Argument(metavar="HEAD", help="The later run folder.")],
    json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    regressions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a case file that reruns the regressions.")
    ] = None,
    known: options.KnownFile = None,
    earlier: options.Earlier = None,
) -> None:
    """Show what changed between two runs. Either may be a log folder of PaddleAPITest."""
    from apitest.workflows.reporting import Report

    raise typer.Exit(Report(html, markdown, known, earlier or [], json).show_diff(base, head, regressions))


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run, a comparison or a matrix.")],
    json: Annotated[bool, typer.Option("--json", help="Print JSON Lines: a row for each finding or change.")] = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    known: options.KnownFile = None,
    earlier: options.Earlier = None,
    gate: Annotated[bool, typer.Option("--gate", help="Exit 1 on findings or regressions, 3 if incomplete.")] = False,
) -> None:
    """Summarise a folder's results, grouped by cause."""
    from apitest.workflows.reporting import Report

    status = Report(html, markdown, known, earlier or [], json).show_folder(folder)
    raise typer.Exit(status if gate else Exit.CLEAN)


def history(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Runs, comparisons or nights of a matrix, oldest first.")
    ],
    json: Annotated[bool, typer.Option("--json", help="Print JSON Lines, one row for each finding.")] = False,
    html: options.Html = None,
) -> None:
    """Show when each finding appeared and when it was fixed, and the new, open and fixed groups of each night."""
    from apitest.workflows.reporting import show_history

    show_history(folders, json, html)


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    format: Annotated[str, typer.Option("--format", metavar="FORMAT", help=f"One of {', '.join(_FORMATS)}.")] = "jsonl",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For upstream: where its files go.  [default: DIR/upstream]")
    ] = None,
    known: options.KnownFile = None,
) -> None:
    """Print a run's results, one row for each."""
    from apitest.workflows.reporting import export_results

    if one_of("--format", format, _FORMATS) != "upstream" and out is not None:
        raise UsageError(f"--out is for --format upstream; {format} goes to standard output")
    export_results(folder, format, out, known)


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders of one build.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to merge them into.")],
) -> None:
    """Join the shards, or the modes, of one build into one run folder."""
    from apitest.results.merge import merge as merge_folders
    from apitest.workflows.fuzz.found import FOUND, save_found

    merged = merge_folders(folders, out)
    if any((folder / FOUND).exists() for folder in folders):
        save_found(out)
    print(f"{merged.results:,} results in {out}")
    if merged.disagreements:
        say(f"{merged.disagreements:,} results had two statuses; the later folder's was kept")
    if missing := merged.provenance.missing_shards:
        raise IncompleteError(f"the merged run lacks the shards {', '.join(missing[:20])}")
    if not merged.provenance.complete:
        pending = "; ".join(merged.provenance.pending[:20])
        raise IncompleteError(f"one of the runs did not finish, or the shards had different sources: {pending}")
