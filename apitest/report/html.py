"""A summary as one self-contained HTML page. It reads without its script, which only filters and copies."""

import base64
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from apitest.core.status import Status, group_of
from apitest.core.wording import ACTUAL, EXPECTED, counted
from apitest.report.commands import commands_for
from apitest.report.plots import Plot, plots_of
from apitest.report.text import printable, shortened, write_text
from apitest.results.groups import FAULTS, REGRESSIONS, Group, Kind, Section
from apitest.results.summary import Summary

# The page stays small and quick however many results there are. Groups get their room first, then further cases.
_BYTES_FOR_GROUPS, _BYTES_FOR_MORE_CASES = 4_000_000, 2_000_000
_BYTES_KEPT_FOR_EACH_SECTION = 100_000
_MOST_CASES_IF_NO_FAULT = 5
_MOST_PLOT_ROWS, _FEWEST_PLOT_ROWS = 3000, 5
_VALUES = re.compile(
    rf"^(.*){re.escape(EXPECTED)}: (.*(?:\n .*)*)\n\1{re.escape(ACTUAL)}: (.*(?:\n .*)*)", re.MULTILINE
)


@dataclass
class _Shown:
    """A group as the page has it."""

    group: Group
    summary: Markup
    smallest: Markup
    others: list[Markup] = field(default_factory=list)


def write_summary(summary: Summary, path: Path) -> None:
    environment = _environment()
    script = (Path(__file__).parent / "templates" / "report.js").read_text(encoding="utf-8")
    macros: Any = environment.get_template("group.html").make_module(
        {"names_cells": bool(summary.grid), "places": summary.places}
    )
    plots = _plots(summary)
    page = environment.get_template("report.html").render(
        summary=summary,
        shown=_fit(summary.sections, macros),
        leading=(*REGRESSIONS, Kind.FINDINGS),
        plots=plots,
        plot_rows=max(_FEWEST_PLOT_ROWS, _MOST_PLOT_ROWS // max(1, sum(map(len, plots.values())))),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(path, page)


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("apitest.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    filters: dict[str, Callable[..., Any]] = {"shortened": shortened, "number": "{:,}".format, "counted": counted}
    environment.filters |= filters
    environment.globals |= {
        "commands_for": commands_for,
        "split_detail": _split_detail,
        "statuses": list(Status),
        "group_of": group_of,
    }
    return environment


def _fit(sections: list[Section], macros: Any) -> dict[Kind, list[_Shown]]:
    shown: dict[Kind, list[_Shown]] = {section.kind: [] for section in sections}
    room = _BYTES_FOR_GROUPS
    for number, section in enumerate(sections, 1):
        for group in section.groups:
            if room <= _BYTES_KEPT_FOR_EACH_SECTION * (len(sections) - number):
                break
            item = _Shown(group, macros.heading(group, section.names_regressions), macros.smallest(group))
            shown[section.kind].append(item)
            room -= len((item.summary + item.smallest).encode()) + 400
    room = _BYTES_FOR_MORE_CASES
    # Round by round, so that every group has a second case before any has a third.
    waiting = [(item, kind in FAULTS) for kind, items in shown.items() for item in items]
    while waiting := [(item, is_fault) for item, is_fault in waiting if _has_more(item, is_fault)]:
        for item, _ in waiting:
            item.others.append(macros.other(item.group.examples[1 + len(item.others)]))
            room -= len(item.others[-1].encode())
            if room <= 0:
                return shown
    return shown


def _has_more(item: _Shown, is_fault: bool) -> bool:
    count = 1 + len(item.others)
    return count < len(item.group.examples) and (is_fault or count < _MOST_CASES_IF_NO_FAULT)


def _plots(summary: Summary) -> dict[str, list[Plot]]:
    if not summary.grid:
        return {"": plots_of(*reversed(summary.runs))} if summary.runs else {}
    runs = {run.name: run for run in summary.runs}
    return {state.cell.id: plots_of(state.run, runs.get(state.cell.base or "")) for state in summary.grid if state.run}


def _split_detail(detail: str) -> tuple[tuple[str, ...] | None, str]:
    """What is compared, with its expected and its actual value, if the detail has them; and the rest of it."""
    match = _VALUES.search(detail)
    if match is None:
        return None, detail
    rest = (detail[: match.start()] + detail[match.end() + 1 :]).strip("\n")
    return tuple(part.replace("\n    ", "\n") for part in match.groups()), rest
