"""A diff as one self-contained HTML page."""

import shlex
from pathlib import Path

import jinja2

from apitest.report.text import printable, shortened
from apitest.results.changes import MEANINGS, Change
from apitest.results.diff import Diff
from apitest.results.result import Result
from apitest.status import Status, group_of

# Keeps the page quick to open however much changed.
_MOST_EXAMPLES_PER_CHANGE = 600


def write_diff(diff: Diff, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("apitest.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"printable": printable, "shortened": shortened, "number": "{:,}".format}
    page = environment.get_template("diff.html").render(
        diff=diff,
        changes=list(Change),
        meanings=MEANINGS,
        statuses=list(Status),
        group_of=group_of,
        most_examples=_MOST_EXAMPLES_PER_CHANGE,
        command=lambda result: _command(result, diff.head.provenance.seed),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")


def _command(result: Result, seed: int) -> str:
    chosen = {"--mode": (result.mode, "accuracy"), "--vary": (result.variation, "plain"), "--seed": (str(seed), "0")}
    options = [word for option, (value, default) in chosen.items() if value != default for word in (option, value)]
    return shlex.join(["apitest", "run", *options, "--case", result.case])
