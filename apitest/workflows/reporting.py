"""Showing a run, a diff or a matrix from its folder."""

import json
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from apitest.compat.log_folder import as_run_folders, is_log_folder, write_class_files
from apitest.core.errors import Exit
from apitest.core.status import FINDINGS
from apitest.report import commands, html, jsonl, junit, markdown, spreadsheet, terminal
from apitest.report.history import print_history, write_page, write_rows
from apitest.report.text import printable
from apitest.results import grid
from apitest.results.diff import Diff
from apitest.results.grid_summary import summarise_grid
from apitest.results.known import Known, load_known
from apitest.results.nights import history_of, in_order, open_folder, with_changes, with_history
from apitest.results.run import Run
from apitest.results.store import FILE_NAME, read_store, sides_of
from apitest.results.summary import Summary, add_trend, summarise_diff, summarise_run
from apitest.system.messages import say


@dataclass(frozen=True)
class Report:
    """What to write beside the printed summary, and what to judge by."""

    html_file: Path | None
    markdown_file: Path | None
    known: Path | None
    # The folders of earlier nights, for the trend.
    earlier: Sequence[Path] = ()
    # Standard output then takes a row for each change or finding, and only the verdict is printed, on standard error.
    as_json: bool = False

    def show_folder(self, folder: Path) -> Exit:
        _end_quietly_when_the_reader_does()
        if not (folder / FILE_NAME).exists() and (folder / grid.FILE_NAME).exists():
            return self._show_matrix(folder)
        if sides := sides_of(folder):
            return self.show_diff(*sides)
        known = load_known(self.known)
        with read_store(folder) as store:
            run = Run(store, known)
            summary = summarise_run(run, known, with_unchecked=self.html_file is not None)
            if self.as_json:
                sys.stdout.writelines(json.dumps(jsonl.result_row(it, run)) + "\n" for it in store.results(FINDINGS))
            self._add_trend(summary)
            return self._publish(summary)

    def show_diff(self, base: Path, head: Path, regressions: Path | None = None, is_shard: bool = False) -> Exit:
        """With `is_shard`, one shard is all that was asked for."""
        _end_quietly_when_the_reader_does()
        known = load_known(self.known)
        with as_run_folders(base, head) as folders, read_store(folders[0]) as before, read_store(folders[1]) as after:
            difference = Diff(Run(before, known, "base"), Run(after, known, "head"), is_shard)
            for run, given in ((difference.base, base), (difference.head, head)):
                run.folder = None if is_log_folder(given) else given
            print_row = partial(jsonl.write_change, run=difference.head, out=sys.stdout)
            summary = summarise_diff(difference, known, print_row if self.as_json else None)
            self._add_trend(summary)
            if regressions:
                failing = summary.regressions[difference.head]
                commands.write_regressions(failing, difference.head, regressions)
                if failing:
                    summary.rerun_files.append(regressions)
            return self._publish(summary)

    def _show_matrix(self, folder: Path) -> Exit:
        cells, own = grid.load_grid(folder)
        nights = grid.joined_nights([*(night for other in self.earlier for night in grid.load_grid(other)[1]), *own])
        if self.earlier:
            nights = with_history(nights, history_of(in_order([open_folder(it) for it in (*self.earlier, folder)])))
        with summarise_grid(cells, load_known(self.known)) as summary:
            summary.nights = nights if len(nights) > 1 else []
            if self.as_json:
                _write_cells(summary)
            return self._publish(summary)

    def _add_trend(self, summary: Summary) -> None:
        add_trend(summary, self.earlier)
        if self.earlier:
            history = history_of([open_folder(it) for it in (*self.earlier, summary.runs[-1].store.folder)])
            summary.nights = list(map(with_changes, summary.nights, history.nights))

    def _publish(self, summary: Summary) -> Exit:
        if self.html_file:
            html.write_summary(summary, self.html_file)
        if self.markdown_file:
            markdown.write_summary(summary, self.markdown_file)
        console = terminal.make_console(stderr=self.as_json)
        (terminal.print_verdict if self.as_json else terminal.print_summary)(console, summary)
        if self.html_file:
            console.print(f"Report: {self.html_file}")
        return summary.exit_status


def _write_cells(summary: Summary) -> None:
    """Each cell's findings, and whatever else regressed in it."""
    for run in summary.runs:
        regressed = summary.regressions[run].ids if run in summary.regressions else set()
        others = (result for result_id in sorted(regressed) if (result := run.store.get(result_id)))
        for result in chain(run.store.results(FINDINGS), (it for it in others if it.status not in FINDINGS)):
            print(json.dumps({**jsonl.result_row(result, run), "cell": run.name, "regressed": result.id in regressed}))


def show_history(folders: Sequence[Path], as_json: bool, html_file: Path | None) -> None:
    _end_quietly_when_the_reader_does()
    history = history_of(in_order([open_folder(folder) for folder in folders]))
    if html_file:
        write_page(history, html_file)
    console = terminal.make_console(stderr=as_json)
    if as_json:
        write_rows(history, sys.stdout)
    else:
        print_history(console, history)
    if html_file:
        console.print(f"Report: {html_file}")


def export_results(folder: Path, format: str, out: Path | None, known: Path | None) -> None:
    _end_quietly_when_the_reader_does()
    with read_store(folder) as store:
        if format == "upstream":
            out = out or store.folder / "upstream"
            write_class_files(store.results(), out)
            print(out)
        else:
            writer = {"jsonl": jsonl, "csv": spreadsheet, "junit": junit}[format]
            writer.write_results(Run(store, load_known(known)), sys.stdout)
        for reason in Run(store, Known()).reasons_incomplete:
            say(f"apitest: note that {folder} is incomplete: {printable(reason)}")


def _end_quietly_when_the_reader_does() -> None:
    """As other tools do when piped into `head`."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
