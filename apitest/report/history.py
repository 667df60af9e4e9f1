"""A history for the terminal, as JSON Lines and as a page."""

import json
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TextIO

import jinja2
from rich.console import Console
from rich.table import Table
from rich.text import Text

from apitest.core.wording import counted
from apitest.report.text import one_line, printable, shortened, write_text
from apitest.results.history import Finding, History, Point, grouped, version_key

_BAR_WIDTH = 24
_NIGHTS_NAMED, _GROUPS_NAMED = 7, 5
_GROUPS_IN_PAGE, _CASES_IN_PAGE = 1000, 5
_COPIED = ("id", "case", "api", "mode", "variation", "place", "status", "message", "group")


def write_rows(history: History, out: TextIO) -> None:
    times = {point.number: point.time or None for point in history.nights}
    for finding in sorted(history.findings, key=lambda it: (it.id, it.place)):
        row = {name: getattr(finding, name) for name in (*_COPIED, "first_seen", "last_seen", "fixed_in", "returns")}
        row["state"] = _state(finding, history)
        row["first_date"], row["last_date"] = times.get(finding.first_night), times.get(finding.last_night)
        row["fixed_date"] = times.get(finding.fixed_night or 0)
        out.write(json.dumps(row) + "\n")


def _state(finding: Finding, history: History) -> str:
    if not finding.is_open:
        return "fixed"
    return "open" if finding.last_night == history.nights[-1].number else "unchecked"


def _headline(history: History) -> str:
    last, fixed = history.nights[-1], sum(not finding.is_open for finding in history.findings)
    still = f"{counted(last.findings.open, 'open finding')} in {counted(last.groups.open, 'group')}"
    return f"{still}, and {fixed:,} fixed, after {counted(last.number, 'night')}"


def _notes(history: History) -> list[str]:
    notes = []
    if unchecked := history.nights[-1].unchecked:
        notes.append(f"the last night did not check {unchecked:,} of the open findings again, so they stay open")
    versions = [point.versions[-1] for point in history.nights if point.versions]
    back = [(old, new) for old, new in pairwise(versions) if version_key("0") < version_key(new) < version_key(old)]
    if back:
        notes.append("Paddle goes back from {} to {}; to follow releases, give the oldest first".format(*back[-1]))
    if history.forgotten:
        notes.append(f"{counted(history.forgotten, 'older finding')} had to be left out, to keep the history small")
    return notes


def _date(point: Point) -> str:
    return point.time[:10] or "no date"


def _scale(points: Sequence[Point]) -> int:
    return max(1, *(point.groups.open + point.groups.fixed for point in points))


def print_history(console: Console, history: History) -> None:
    table, scale = Table(box=None, pad_edge=False), max(_BAR_WIDTH, _scale(history.nights))
    for name in ("Night", "Date", "Paddle"):
        table.add_column(name)
    for name in ("New", "Open", "Fixed"):
        table.add_column(name, justify="right")
    table.add_column("Groups: + new, # older, - fixed")
    for point in history.nights:
        groups = point.groups
        parts = ((groups.open - groups.new, "#", "blue"), (groups.new, "+", "red"), (groups.fixed, "-", "green"))
        bar = Text.assemble(*((mark * -(-count * _BAR_WIDTH // scale), style) for count, mark, style in parts))
        name = one_line(point.label, 40) + ("" if point.is_complete else " (incomplete)")
        counts = (f"{count:,}" for count in (groups.new, groups.open, groups.fixed))
        table.add_row(name, _date(point), one_line(", ".join(point.versions), 60), *counts, bar)
    # Squeezing the table would cut the bars.
    console.width = max(console.width, 200)
    console.print(table)
    for point in history.nights[-_NIGHTS_NAMED:]:
        _print_night(console, point)
    for note in _notes(history):
        console.print(f"Note: {printable(note)}")
    console.print(f"\n{_headline(history)}", style="bold")


def _print_night(console: Console, point: Point) -> None:
    if not (point.findings.new or point.findings.fixed or point.groups.new):
        return
    changes = f"{counted(point.findings.new, 'new finding')}, {point.findings.fixed:,} fixed"
    console.print("\n" + one_line(f"{point.label} ({', '.join(point.versions)}): {changes}", 200), style="bold")
    for word, titles, count in (
        ("new", point.new_groups, point.groups.new),
        ("fixed", point.fixed_groups, point.groups.fixed),
    ):
        for group, title in list(titles.items())[:_GROUPS_NAMED]:
            console.print(f"  {word:5} {one_line(f'{group}  {title}', 150)}")
        if count > _GROUPS_NAMED:
            console.print(f"  and {counted(count - _GROUPS_NAMED, f'more {word} group')}", style="dim")


def write_page(history: History, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("apitest.report"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {"date": _date, "counted": counted, "shortened": shortened}
    # The latest news first.
    groups = sorted(
        grouped(history.findings).items(), key=lambda item: -max(it.fixed_night or it.first_night for it in item[1])
    )
    is_open = {group for group, members in groups if any(finding.is_open for finding in members)}
    page = environment.get_template("history.html").render(
        headline=_headline(history),
        notes=_notes(history),
        nights=history.nights,
        scale=_scale(history.nights),
        sections={
            "Open": [item for item in groups if item[0] in is_open],
            "Fixed": [item for item in groups if item[0] not in is_open],
        },
        state=lambda finding: _state(finding, history),
        most_groups=_GROUPS_IN_PAGE,
        most_cases=_CASES_IN_PAGE,
    )
    write_text(path, page)
