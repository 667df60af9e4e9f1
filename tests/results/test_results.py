"""Run folders, and the commands and formats that read them."""

import csv
import io
import sqlite3
import subprocess
import sys
from contextlib import closing
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from apitest.results.store import FILE_NAME
from tests.command_line import apitest, make_run, result, rows, stored, unary
from tests.reporting import command

HOSTILE = "<script>alert(1)</script> [bold]x[/oops] `y` \x1b[2J"
HOSTILE_CASE = f'paddle.abs(name="{HOSTILE}", )'


@pytest.fixture
def run(tmp_path):
    results = [result(unary("abs"), "pass"), result(unary("sin"), "imprecise"), result(unary("cos"), "unsupported")]
    results += [
        result(HOSTILE_CASE, "crash", message=HOSTILE, detail=HOSTILE),
        result("=1+1", "parse_error", message="@x"),
    ]
    return make_run(tmp_path / "run", results)


def test_jsonl_has_the_documented_fields(run):
    exported = {row["case"]: row for row in rows(command("export", run).stdout)}
    assert len(exported) == 5
    assert list(exported[HOSTILE_CASE])[:9] == ["id", "case", "api", "mode", "variation", "status", "stage", "message", "seconds"]  # fmt: skip
    assert exported[HOSTILE_CASE]["message"] == HOSTILE


def test_csv_cells_never_become_formulas(run):
    table = list(csv.DictReader(io.StringIO(command("export", run, "--format", "csv").stdout)))
    assert [(row["case"], row["message"]) for row in table if row["status"] == "parse_error"] == [("'=1+1", "'@x")]
    assert unary("abs") in [row["case"] for row in table]


def test_junit_fails_findings_and_skips_the_unchecked(run):
    suite = ElementTree.fromstring(command("export", run, "--format", "junit").stdout).find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("5", "2", "2")
    assert sorted(failure.get("type") for failure in suite.iter("failure")) == ["crash", "imprecise"]


def test_upstream_files(run):
    command("export", run, "--format", "upstream")
    assert (run / "upstream" / "api_config_accuracy_error.txt").read_text() == unary("sin") + "\n"
    assert len((run / "upstream" / "checkpoint.txt").read_text().splitlines()) == 5


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_reports_show_text_as_text_and_need_no_other_file(run, tmp_path):
    base = make_run(tmp_path / "base", [result(case, "pass") for case in stored(run)])
    finished = command("diff", base, run, "--html", tmp_path / "out" / "diff.html", "--markdown", tmp_path / "diff.md")
    visible = HOSTILE.replace("\x1b", "\\x1b")
    page = Page((tmp_path / "out" / "diff.html").read_text())
    assert page.tags.count("script") == 1
    assert all(link.startswith("#") for link in page.links)
    assert f"`` {visible} ``" in (tmp_path / "diff.md").read_text()
    for text in (page.text, finished.stdout):
        assert visible in text
        assert "3 regressions in 3 APIs" in text


def test_merge_is_incomplete_until_each_mode_has_all_its_shards_finished(tmp_path):
    def merge(*folders):
        finished = command("merge", *folders, "--out", tmp_path / "all")
        return finished.returncode, finished.stderr.removeprefix("apitest: ").strip()

    first = make_run(tmp_path / "a", [result(unary("abs"), "pass")], parts={"accuracy 1/2": True})
    other = make_run(
        tmp_path / "b", [result(unary("abs"), "pass", "paddle-only")], parts={"paddle-only": True}, torch=None
    )
    assert merge(first, other) == (3, "the merged run lacks the shards accuracy 2/2")
    status, cause = merge(make_run(tmp_path / "c", [], parts={"accuracy 2/2": False}))
    assert (status, cause.startswith("one of the runs did not finish")) == (3, True)
    assert merge(make_run(tmp_path / "c", [result(unary("sin"), "crash")], parts={"accuracy 2/2": True})) == (0, "")
    assert len(rows(command("export", tmp_path / "all").stdout)) == 3


def test_merge_refuses_another_build_and_writes_nothing(run, tmp_path):
    other = make_run(tmp_path / "other", [], paddle="3.2.2")
    refused = command("merge", run, other, "--out", tmp_path / "all")
    assert refused.returncode == 2
    assert "paddle is 3.2.2, not 3.3.1" in refused.stderr
    assert not (tmp_path / "all").exists()


def make_newer(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (make_newer, "format 99, newer than this apitest"),
        (lambda path: path.write_bytes(b"not a database" * 99), "may be damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "may be damaged"),
        (lambda path: path.unlink(), "is not a run folder"),
    ],
)
def test_an_unreadable_folder_is_a_plain_error(run, spoil, cause):
    spoil(run / FILE_NAME)
    finished = command("export", run)
    assert finished.returncode == 2
    assert cause in finished.stderr


@pytest.mark.parametrize("line", ["--help", "diff {0} {0} --html {0}/a.html", "export {0}", "merge {0} --out {0}2"])
def test_commands_that_read_results_need_no_framework(run, line):
    script = "import sys; sys.modules.update(paddle=None, torch=None); from apitest.__main__ import main; main()"
    assert subprocess.run([sys.executable, "-c", script, *line.format(run).split()]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "nothing to run"),
        (["run", "nowhere.txt"], "nowhere.txt: no such file"),
        (["run", "smoke", "--mode", "fast"], "choose from accuracy"),
        (["run", "smoke", "--vary", "plain,odd"], "--vary does not take 'odd'"),
        (["run", "smoke", "--shard", "0/2"], "I from 1 to N"),
        (["run", "smoke", "--timeout", "0"], "more than 0"),
        (["run", "smoke", "--retest", "crash"], "needs --out"),
        (["run", "smoke", "--bitwise", "--atol", "1"], "cannot go with"),
        (["compare", "3.3.1", "relase-cpu"], "did you mean release-cpu?"),
        (["compare", "3.2.2", "3.3.1", "nowhere.txt"], "no such file"),
    ],
)
def test_bad_usage_is_status_2_and_leaves_nothing(tmp_path, arguments, cause):
    finished = apitest(*arguments, cwd=tmp_path)
    assert finished.returncode == 2
    assert cause in finished.stderr
    assert not list(tmp_path.iterdir())


def test_a_lost_card_survives_a_merge_and_shows_in_the_summary(tmp_path):
    loss = "gpu 3 is taken out, and its cases go to the others: it fell off the bus"
    whole = make_run(tmp_path / "whole", [result(unary("abs"), "pass")])
    short = make_run(tmp_path / "short", [result(unary("exp"), "pass")], losses=[loss])
    assert apitest("merge", whole, short, "--out", tmp_path / "both").returncode == 0
    assert f"trouble with the machine: {loss}" in apitest("report", tmp_path / "both").stdout
