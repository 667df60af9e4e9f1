"""`apitest diff`, `export` and `merge`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.errors import Exit, IncompleteError, UsageError

_FORMATS = ("jsonl", "csv", "junit", "upstream")


def diff(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The earlier run folder.")],
    head: Annotated[Path, typer.Argument(metavar="HEAD", help="The later run folder.")],
    json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
) -> None:
    """Show what changed between two runs."""
    raise typer.Exit(show_diff(base, head, json, html, markdown))


def show_diff(base: Path, head: Path, json: bool, html: Path | None, markdown: Path | None) -> Exit:
    from apitest.report import html as html_report
    from apitest.report import jsonl, terminal
    from apitest.report import markdown as markdown_report
    from apitest.results.diff import Diff
    from apitest.results.store import read_store

    _end_quietly_when_the_reader_does()
    # With --json, standard output holds nothing but the rows.
    console = terminal.make_console(stderr=json)
    with read_store(base) as base_store, read_store(head) as head_store:
        difference = Diff(base_store, head_store)
        if json:
            jsonl.write_changes(difference.changes(), sys.stdout)
        difference.finish()
        if html:
            html_report.write_diff(difference, html)
        if markdown:
            markdown_report.write_diff(difference, markdown)
        if json:
            terminal.print_verdict(console, difference)
        else:
            terminal.print_diff(console, difference)
        if html:
            console.print(f"Report: {html}")
        return difference.exit_status


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    format: Annotated[str, typer.Option("--format", metavar="FORMAT", help=f"One of {', '.join(_FORMATS)}.")] = "jsonl",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For upstream: where its files go.  [default: DIR/upstream]")
    ] = None,
) -> None:
    """Print a run's results, one row for each."""
    from apitest.report import jsonl, junit, spreadsheet, upstream
    from apitest.results.store import read_store

    if options.one_of("--format", format, _FORMATS) != "upstream" and out is not None:
        raise UsageError(f"--out is for --format upstream; {format} goes to standard output")
    _end_quietly_when_the_reader_does()
    with read_store(folder) as store:
        if format == "upstream":
            out = out or store.folder / "upstream"
            upstream.write_results(store.results(), out)
            print(out)
        elif format == "junit":
            junit.write_results(store, sys.stdout)
        else:
            (jsonl if format == "jsonl" else spreadsheet).write_results(store.results(), sys.stdout)
        if not store.provenance.complete:
            print(f"apitest: note that the run in {folder} did not finish", file=sys.stderr)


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
        raise IncompleteError("one of the runs did not finish")


def _end_quietly_when_the_reader_does() -> None:
    """As other tools do when piped into `head`."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
