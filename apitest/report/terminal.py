"""Summaries for a person at a terminal."""

from collections import Counter
from textwrap import indent

from rich.console import Console
from rich.text import Text

from apitest.errors import Exit
from apitest.report.text import printable, shortened
from apitest.results.changes import MEANINGS, Change
from apitest.results.diff import Diff
from apitest.results.result import Result
from apitest.results.store import Store
from apitest.status import FINDINGS, Status, group_of

_GROUP_STYLES = {"checked": "green", "finding": "red", "no verdict": "yellow", "our gap": "magenta"}
_CHANGE_STYLES = {Change.REGRESSED: "bold red", Change.FIXED: "bold green", Change.UNKNOWN: "bold yellow"}
_EXIT_STYLES = {Exit.FINDINGS: "bold red", Exit.CLEAN: "bold green", Exit.INCOMPLETE: "bold yellow"}
_MOST_APIS = 15
_MOST_APIS_BY_CHANGE = {Change.REGRESSED: 60, Change.FIXED: 40}
_CASES_PER_API = {Change.REGRESSED: 5, Change.FIXED: 3}
_MOST_BAD_LINES = 10
_WIDTH = 220


def make_console(stderr: bool = False) -> Console:
    """Prints text as it is: no markup, and no line breaks inside a case that someone may copy."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_account(console: Console, result: Result) -> None:
    console.print(printable(result.case), style="bold")
    where = "".join(f", {part}" for part in (result.mode, result.variation, result.stage) if part)
    console.print(Text.assemble(_status(result.status), f" ({group_of(result.status)}{where})"))
    if result.message:
        console.print(printable(result.message))
    if result.error is not None:
        console.print(f"largest relative error: {result.error:.1e}")
    if result.detail:
        console.print(indent(printable(result.detail), "  "))
    console.print()


def print_run(console: Console, store: Store) -> None:
    counts = store.counts()
    _print_findings(console, store)
    for _, bad in zip(range(_MOST_BAD_LINES), store.results([Status.PARSE_ERROR]), strict=False):
        console.print(Text.assemble(_status(bad.status), " ", shortened(bad.message, _WIDTH)))
    console.print(f"{counts.total():,} results for {store.provenance.title}", style="bold")
    for status in Status:
        if counts[status]:
            share = f"{counts[status]:>9,} {counts[status] / counts.total():>7.1%}  "
            console.print(Text.assemble(share, _status(status), (f" ({group_of(status)})", "dim")))


def _print_findings(console: Console, store: Store) -> None:
    counts: Counter[tuple[str, Status]] = Counter()
    shortest: dict[tuple[str, Status], Result] = {}
    for result in store.results(FINDINGS):
        key = (result.api, result.status)
        counts[key] += 1
        shortest[key] = min(shortest.get(key, result), result, key=lambda item: len(item.case))
    for (api, status), count in counts.most_common(_MOST_APIS):
        console.print(Text.assemble(_status(status), f" {api} ({count:,})"))
        _print_example(console, shortest[api, status], shortest[api, status].message)
    if len(counts) > _MOST_APIS:
        console.print(f"... and {len(counts) - _MOST_APIS:,} more groups of findings; `apitest export` lists them all")
    if counts:
        console.print()


def print_diff(console: Console, diff: Diff) -> None:
    console.print(f"base: {diff.base.provenance.title}\nhead: {diff.head.provenance.title}\n")
    # The most important last, where the eye lands.
    for change in reversed(Change):
        if diff.counts[change]:
            _print_change(console, diff, change)
    print_verdict(console, diff)


def print_verdict(console: Console, diff: Diff) -> None:
    totals = ", ".join(f"{diff.counts[change]:,} {change}" for change in Change if diff.counts[change])
    console.print(f"{diff.compared:,} results compared: {totals or 'no changes'}")
    console.print(diff.headline, style=_EXIT_STYLES[diff.exit_status])
    for reason in diff.reasons_incomplete:
        console.print(f"incomplete: {reason}", style="yellow")


def _print_change(console: Console, diff: Diff, change: Change) -> None:
    heading = (f"{change}: {diff.counts[change]:,}", _CHANGE_STYLES.get(change, "bold"))
    console.print(Text.assemble(heading, (f" ({MEANINGS[change]})", "dim")))
    groups, most = diff.groups(change), _MOST_APIS_BY_CHANGE.get(change, _MOST_APIS)
    for group in groups[:most]:
        transitions = ", ".join(f"{count:,} {name}" for name, count in group.transitions.most_common())
        console.print(f"  {printable(group.api)}: {transitions}")
        for example in group.examples[: _CASES_PER_API.get(change, 0)]:
            _print_example(console, example.either, example.explanation)
    if len(groups) > most:
        console.print(f"  ... and {len(groups) - most:,} more APIs; see --html or --json")
    console.print()


def _print_example(console: Console, result: Result, message: str) -> None:
    console.print(f"    {shortened(result.case, _WIDTH)}")
    console.print(f"      {shortened(message, _WIDTH)}", style="dim")


def _status(status: Status) -> Text:
    return Text(status.value, style=_GROUP_STYLES[group_of(status)])
