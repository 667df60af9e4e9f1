"""`apitest diff`, `report`, `export` and `merge`."""

import signal
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from apitest.cli import options
from apitest.core.errors import Exit, IncompleteError, UsageError
from apitest.workflows.option_values import one_of

if TYPE_CHECKING:
    from apitest.results.summary import Summary

_FORMATS = ("jsonl", "csv", "junit", "upstream")


Earlier = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="An earlier night's folder, for the trend; repeat it, oldest first."),
]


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
    earlier: Earlier = None,
) -> None:
    """Show what changed between two runs. Either may be a log folder of PaddleAPITest."""
    raise typer.Exit(show_diff(base, head, json, html, markdown, known, regressions, earlier or []))


def show_diff(
    base: Path,
    head: Path,
    json: bool,
    html: Path | None,
    markdown: Path | None,
    known: Path | None = None,
    regressions: Path | None = None,
    earlier: Sequence[Path] = (),
    is_shard: bool = False,
) -> Exit:
    """With `is_shard`, one shard is all that was asked for."""
    from apitest.compat import class_files as upstream
    from apitest.report import commands, jsonl
    from apitest.results.diff import Diff
    from apitest.results.known import load_known
    from apitest.results.run import Run
    from apitest.results.store import read_store
    from apitest.results.summary import add_trend, summarise_diff

    _end_quietly_when_the_reader_does()
    accepted = load_known(known)
    with (
        upstream.comparable(base, head) as folders,
        read_store(folders[0]) as base_store,
        read_store(folders[1]) as head_store,
    ):
        difference = Diff(Run(base_store, accepted, "base"), Run(head_store, accepted, "head"), is_shard)
        for run, given in ((difference.base, base), (difference.head, head)):
            run.folder = None if upstream.is_log_folder(given) else given
        print_row = partial(jsonl.write_change, acceptance=difference.head.acceptance, out=sys.stdout)
        summary = summarise_diff(difference, accepted, print_row if json else None)
        add_trend(summary, earlier)
        if regressions:
            failing = summary.regressions[difference.head]
            commands.write_regressions(failing, difference.head, regressions)
            summary.rerun_files += [regressions] * bool(failing)
        _publish(summary, html, markdown, is_brief=json)
        return summary.exit_status


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run, a comparison or a matrix.")],
    html: options.Html = None,
    markdown: options.Markdown = None,
    known: options.KnownFile = None,
    earlier: Earlier = None,
    gate: Annotated[bool, typer.Option("--gate", help="Exit 1 on findings or regressions, 3 if incomplete.")] = False,
) -> None:
    """Summarise a folder's results, grouped by cause."""
    from apitest.results import grid, store

    _end_quietly_when_the_reader_does()
    is_run = (folder / store.FILE_NAME).exists()
    if not is_run and (folder / grid.FILE_NAME).exists():
        status = _show_matrix(folder, html, markdown, known, earlier or [])
    elif not is_run and (folder / "base").is_dir():
        status = show_diff(folder / "base", folder / "head", False, html, markdown, known, earlier=earlier or [])
    else:
        status = _show_run(folder, html, markdown, known, earlier or [])
    raise typer.Exit(status if gate else Exit.CLEAN)


def _show_run(folder: Path, html: Path | None, markdown: Path | None, known: Path | None, earlier: list[Path]) -> Exit:
    from apitest.results.known import load_known
    from apitest.results.run import Run
    from apitest.results.store import read_store
    from apitest.results.summary import add_trend, summarise_run

    accepted = load_known(known)
    with read_store(folder) as store:
        summary = summarise_run(Run(store, accepted), accepted, with_unchecked=html is not None)
        add_trend(summary, earlier)
        _publish(summary, html, markdown)
        return summary.exit_status


def _show_matrix(
    folder: Path, html: Path | None, markdown: Path | None, known: Path | None, earlier: list[Path]
) -> Exit:
    from apitest.results.grid import joined_nights, load_grid
    from apitest.results.grid_summary import summarise_grid
    from apitest.results.known import load_known

    cells, own_nights = load_grid(folder)
    nights = joined_nights([*(night for other in earlier for night in load_grid(other)[1]), *own_nights])
    with summarise_grid(cells, load_known(known)) as summary:
        summary.nights = nights if len(nights) > 1 else []
        _publish(summary, html, markdown)
        return summary.exit_status


def _publish(summary: "Summary", html: Path | None, markdown: Path | None, is_brief: bool = False) -> None:
    """With `is_brief`, standard output is taken by data, and only the verdict is printed, on standard error."""
    from apitest.report import html as html_report
    from apitest.report import markdown as markdown_report
    from apitest.report import terminal

    if html:
        html_report.write_summary(summary, html)
    if markdown:
        markdown_report.write_summary(summary, markdown)
    console = terminal.make_console(stderr=is_brief)
    (terminal.print_verdict if is_brief else terminal.print_summary)(console, summary)
    if html:
        console.print(f"Report: {html}")


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    format: Annotated[str, typer.Option("--format", metavar="FORMAT", help=f"One of {', '.join(_FORMATS)}.")] = "jsonl",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For upstream: where its files go.  [default: DIR/upstream]")
    ] = None,
    known: options.KnownFile = None,
) -> None:
    """Print a run's results, one row for each."""
    from apitest.compat import class_files as upstream
    from apitest.report import jsonl, junit, spreadsheet
    from apitest.report.text import printable
    from apitest.results.known import Known, load_known
    from apitest.results.run import Run
    from apitest.results.store import read_store

    if one_of("--format", format, _FORMATS) != "upstream" and out is not None:
        raise UsageError(f"--out is for --format upstream; {format} goes to standard output")
    _end_quietly_when_the_reader_does()
    with read_store(folder) as store:
        if format == "upstream":
            out = out or store.folder / "upstream"
            upstream.write_results(store.results(), out)
            print(out)
        else:
            writer = {"jsonl": jsonl, "csv": spreadsheet, "junit": junit}[format]
            writer.write_results(Run(store, load_known(known)), sys.stdout)
        for reason in Run(store, Known()).reasons_incomplete:
            print(f"apitest: note that {folder} is incomplete: {printable(reason)}", file=sys.stderr)


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders of one build.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to merge them into.")],
) -> None:
    """Join the shards, or the modes, of one build into one run folder."""
    from apitest.results.merge import merge as merge_folders

    merged = merge_folders(folders, out)
    print(f"{merged.results:,} results in {out}")
    if merged.disagreements:
        print(f"{merged.disagreements:,} results had two statuses; the later folder's was kept", file=sys.stderr)
    if missing := merged.provenance.missing_shards:
        raise IncompleteError(f"the merged run lacks the shards {', '.join(missing[:20])}")
    if not merged.provenance.complete:
        debts = "; ".join(merged.provenance.debts[:20])
        raise IncompleteError(f"one of the runs did not finish, or the shards had different sources: {debts}")


def _end_quietly_when_the_reader_does() -> None:
    """As other tools do when piped into `head`."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
