"""A summary as one self-contained HTML page. It reads without its script, which only filters and copies."""

import base64
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from apitest.core.status import Status, group_of
from apitest.core.wording import counted, render
from apitest.report.commands import commands_for
from apitest.report.plots import Plot, plots_of
from apitest.report.steps import listing_of
from apitest.report.text import printable, shortened, write_text
from apitest.results.details import detail_of
from apitest.results.groups import REGRESSIONS, Group, Kind, Section
from apitest.results.members import Facets
from apitest.results.summary import Summary

# The page stays small and quick however many results there are. Groups get their room first, then further cases.
_BYTES_FOR_GROUPS, _BYTES_IN_ALL = 4_000_000, 6_000_000
_BYTES_KEPT_FOR_EACH_SECTION, _BYTES_AROUND_A_GROUP = 100_000, 500
_MOST_FACET_ROWS = 3000
_MOST_PLOT_ROWS, _FEWEST_PLOT_ROWS = 3000, 5
_SCRIPTS = ("filter.js", "report.js")


class _Shown:
    """A group as the page has it."""

    def __init__(self, group: Group, section: Section, macros: Any) -> None:
        self.group, self._section, self._macros = group, section, macros
        regression = group.regression if section.names_regressions else None
        self.anchor = "-".join(filter(None, [section.kind.name.lower(), regression, group.id]))
        # The script filters and counts by these rows, and each case names its own.
        rows = dict(group.facets.most_common(_MOST_FACET_ROWS))
        if len(rows) < len(group.facets):
            rows |= {member.facets: group.facets[member.facets] for member in group.examples}
        self._rows = {facets: number for number, facets in enumerate(rows)}
        self.facets = htmlsafe_json_dumps([_row(*row) for row in rows.items()], separators=(",", ":"))
        self.summary: Markup = macros.heading(group, section)
        self.first: Markup = macros.first(group, section, self.anchor, self._rows[group.examples[0].facets])
        self.others: list[Markup] = []

    @property
    def has_more(self) -> bool:
        return 1 + len(self.others) < len(self.group.examples)

    def add_case(self) -> Markup:
        member = self.group.examples[1 + len(self.others)]
        self.others.append(self._macros.other(member, self._section, self._rows[member.facets]))
        return self.others[-1]


def _row(facets: Facets, count: int) -> list[Any]:
    api, *words, run = facets
    return [count, shortened(api, 200), *words, run.name]


def write_summary(summary: Summary, path: Path) -> None:
    environment = _environment()
    sources = [(Path(__file__).parent / "templates" / name).read_text(encoding="utf-8") for name in _SCRIPTS]
    script = "\n".join(['"use strict";', *sources])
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
        "detail_of": detail_of,
        "listing_of": listing_of,
        "message_of": render,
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
            shown[section.kind].append(item := _Shown(group, section, macros))
            room -= len((item.facets + item.summary + item.first).encode()) + _BYTES_AROUND_A_GROUP
    room += _BYTES_IN_ALL - _BYTES_FOR_GROUPS
    # Round by round, so that every group has a second case before any has a third.
    waiting = [item for items in shown.values() for item in items]
    while waiting := [item for item in waiting if item.has_more]:
        for item in waiting:
            room -= len(item.add_case().encode())
            if room <= 0:
                return shown
    return shown


def _plots(summary: Summary) -> dict[str, list[Plot]]:
    if not summary.grid:
        return {"": plots_of(*reversed(summary.runs))} if summary.runs else {}
    runs = {run.name: run for run in summary.runs}
    return {state.cell.id: plots_of(state.run, runs.get(state.cell.base or "")) for state in summary.grid if state.run}
