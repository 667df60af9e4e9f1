"""When findings came and went, over runs, comparisons and nights."""

import json
import shutil

import pytest

from apitest.core.reason import Kind, Reason
from apitest.report.matrix import report_matrix
from apitest.results import history
from apitest.results.grid import GridCell, describe_trend, load_grid
from apitest.results.merge import merge
from apitest.results.store import read_store
from tests.command_line import make_run, result, rows, unary
from tests.reporting import command

# They are of different families, and so of different groups.
APIS = ("abs", "sum", "sort")


def run(folder, statuses, inputs="a", **build):
    results = [result(unary(api), status, inputs=inputs) for api, status in zip(APIS, statuses.split(), strict=False)]
    return make_run(folder, results, **build)


def seen(*folders):
    done = command("history", *folders, "--json")
    assert done.returncode == 0, done.stderr
    return {row["api"][7:]: (row["first_seen"], row["last_seen"], row["fixed_in"]) for row in rows(done.stdout)}


def by_night(*folders):
    """The new, open and fixed groups."""
    table = command("history", *folders).stdout.partition("\n\n")[0].splitlines()[1:]
    return [tuple(int(word) for word in line.split() if word.isdecimal()) for line in table if line[:5] != "Note:"]


@pytest.fixture
def nights(tmp_path):
    statuses = ("crash pass pass", "pass crash pass", "pass crash pass", "crash pass pass")
    return [run(tmp_path / f"n{number}", own, paddle=f"3.{number}.0") for number, own in enumerate(statuses)]


def test_a_finding_is_fixed_and_open_again_when_it_returns(nights):
    assert seen(*nights[:3]) == {"abs": ("3.0.0", "3.0.0", "3.1.0"), "sum": ("3.1.0", "3.2.0", None)}
    assert seen(*nights) == {"abs": ("3.0.0", "3.3.0", None), "sum": ("3.1.0", "3.2.0", "3.3.0")}
    assert by_night(*nights) == [(1, 1, 0), (1, 1, 1), (0, 1, 0), (1, 1, 1)]
    exported = {row["id"]: row["group"] for row in rows(command("export", nights[3]).stdout)}
    (returned,) = (row for row in rows(command("history", *nights, "--json").stdout) if row["returns"])
    assert (returned["case"], returned["group"]) == (unary("abs"), exported[returned["id"]])


@pytest.mark.parametrize(
    ("status", "more"),
    [
        *((status, {}) for status in ("", "skipped", "unsupported", "flaky", "oom", "reference_error")),
        ("pass", {"inputs": "b"}),
        ("pass", {"seed": 1}),
        ("pass", {"device": "gpu"}),
        ("pass", {"tolerances": {"*": {"atol": 9.0}}}),
        ("pass", {"flags": {"FLAGS_use_mkldnn": "0"}}),
    ],
)
def test_only_the_same_check_can_show_a_fix(tmp_path, status, more):
    folders = run(tmp_path / "a", "mismatch", paddle="3.2.2"), run(tmp_path / "b", status, **more)
    assert seen(*folders) == {"abs": ("3.2.2", "3.2.2", None)}
    assert "did not check 1 of the open findings" in command("history", *folders).stdout
    assert seen(*folders, run(tmp_path / "c", "pass", paddle="3.4.0"))["abs"][2] == "3.4.0"


def test_the_order_of_nights(tmp_path):
    first = run(tmp_path / "a", "crash", paddle="3.2.2", date="2026-01-01")
    second = run(tmp_path / "b", "pass", date="2026-01-02")
    assert seen(second, first, second)["abs"] == ("3.2.2", "3.2.2", "3.3.1")
    run_later = run(tmp_path / "c", "crash", paddle="3.0.0", date="2026-01-03")
    assert seen(run_later, second)["abs"] == ("3.0.0", "3.0.0", "3.3.1")
    assert seen(second, run_later, first)["abs"] == ("3.0.0", "3.2.2", "3.3.1")
    undated = run(tmp_path / "undated", "crash", paddle="3.2.2")
    assert seen(second, undated)["abs"] == ("3.2.2", "3.2.2", "3.3.1")
    assert seen(first, second, undated)["abs"] == ("3.2.2", "3.2.2", None)


def test_nights_that_go_back_to_an_older_paddle_keep_their_dates_and_say_so(tmp_path):
    days = [("crash", "3.2.2"), ("pass", "3.3.1"), ("crash", "3.2.2")]
    a, b, c = (run(tmp_path / f"n{n}", own, paddle=it, date=f"2026-01-1{n}") for n, (own, it) in enumerate(days))
    assert by_night(c, b, a) == [(1, 1, 0), (0, 0, 1), (1, 1, 0)]
    assert seen(b, c)["abs"] == ("3.2.2", "3.2.2", None)
    assert "goes back from 3.3.1 to 3.2.2" in command("history", b, c).stdout
    assert "goes back" not in command("history", a, b).stdout


def test_what_a_newer_base_fixes_or_brings_counts_in_its_night(tmp_path):
    for number, statuses in enumerate(("crash pass pass", "crash pass pass", "pass crash crash", "pass crash pass")):
        run(tmp_path / f"n{number // 2}" / ("base", "head")[number % 2], statuses, paddle=f"3.{number}.0")
    assert by_night(tmp_path / "n0", tmp_path / "n1") == [(0, 1, 0), (1, 1, 2)]


def test_the_weaker_check_shows_the_fixes_that_it_shows_in_a_diff(tmp_path):
    held = Reason(Kind.WEAK_CHECK, "no rule", weak_check="finite differences")
    before = run(tmp_path / "a", "crash mismatch", paddle="3.2.2")
    after = make_run(tmp_path / "b", [result(unary(api), "no_reference", reason=held) for api in APIS[:2]])
    assert seen(before, after) == {"abs": ("3.2.2", "3.2.2", "3.3.1"), "sum": ("3.2.2", "3.2.2", None)}


def test_a_long_message_is_not_cut_in_a_number(tmp_path):
    folder = make_run(tmp_path / "a", [result(unary("abs"), "paddle_error", message=f"{'x' * 190} 5.791991884e-01")])
    assert rows(command("history", folder, "--json").stdout)[0]["message"].endswith("x ...")


def test_merged_shards_have_the_first_date(tmp_path):
    merge([run(tmp_path / date, "pass", date=date) for date in ("2026-01-02", "2026-01-01")], tmp_path / "all")
    with read_store(tmp_path / "all") as store:
        assert store.provenance.date == "2026-01-01"


def test_a_base_that_stays_does_not_bring_a_fixed_finding_back(tmp_path):
    for day, statuses in enumerate(("pass crash", "skipped crash")):
        run(tmp_path / str(day) / "base", "crash pass")
        run(tmp_path / str(day) / "head", statuses, paddle=f"3.4.0.dev{day}")
    expected = {"abs": ("3.3.1", "3.3.1", "3.4.0.dev0"), "sum": ("3.4.0.dev0", "3.4.0.dev1", None)}
    assert seen(tmp_path / "0", tmp_path / "1") == expected


def report_nights(tmp_path, *all_statuses):
    folders = []
    for day, statuses in enumerate(all_statuses):
        night = tmp_path / f"night{day}"
        head = statuses and run(night / "head.cell", statuses, paddle=f"3.4.0.dev{day}")
        base = GridCell("base.cell", "release", "cpu", "accuracy", run(night / "base.cell", "crash pass pass"))
        cells = [base, GridCell("head.cell", "develop", "cpu", "accuracy", head, base=base.id)]
        report_matrix(cells, night, earlier=folders[-1:])
        folders.append(night)
    return folders


def test_a_night_carries_the_history_of_those_before(tmp_path):
    folders = report_nights(tmp_path, "crash crash pass", None, "pass crash crash")
    expected = {
        "abs": ("3.3.1", "3.4.0.dev0", "3.4.0.dev2"),
        "sum": ("3.4.0.dev0", "3.4.0.dev2", None),
        "sort": ("3.4.0.dev2", "3.4.0.dev2", None),
    }
    assert seen(*reversed(folders)) == seen(folders[-1]) == expected
    assert describe_trend(load_grid(folders[-1])[1]) == "3, 1, 3 (new: 1, 0, 1; fixed: 0, 0, 1)"
    kept = shutil.copytree(folders[-1], tmp_path / "kept")
    for folder in folders:
        (folder / history.FILE_NAME).unlink()
    assert seen(*folders) == seen(kept) == expected
    found = rows(command("report", kept, "--json").stdout)
    assert {row["api"] for row in found if row["regressed"]} == {"paddle.sum", "paddle.sort"}


def test_the_carried_history_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MOST_NIGHTS", 2)
    last = report_nights(tmp_path, *["pass crash"] * 4)[-1]
    assert seen(last) == {"sum": ("3.4.0.dev0", "3.4.0.dev3", None)}
    assert len(history.load_history(last).nights) == 2
    monkeypatch.setattr(history, "MOST_BYTES", 10)
    history.save_history(last, history.load_history(last))
    assert "2 older findings had to be left out" in command("history", last).stdout


@pytest.mark.parametrize(("content", "cause"), [("{", "damaged"), (json.dumps({"version": 99}), "newer format")])
def test_an_unreadable_history_is_named_and_does_not_stop_the_next_night(tmp_path, content, cause):
    (night,) = report_nights(tmp_path, "crash")
    (night / history.FILE_NAME).write_text(content)
    refused = command("history", night)
    assert (refused.returncode, cause in refused.stderr) == (2, True)
    report_matrix(load_grid(night)[0], tmp_path / "next", earlier=[night])
    assert "the history starts anew" in (tmp_path / "next" / "summary.md").read_text()


def test_the_page_has_a_plot_and_keeps_text_as_text(tmp_path, nights):
    hostile = make_run(tmp_path / "<i>", [result('paddle.f("<script>", )', "crash")])
    assert command("history", *nights, hostile, "--html", tmp_path / "page.html").returncode == 0
    page = (tmp_path / "page.html").read_text()
    assert "n1: 1 new, 1 open, 1 fixed" in page
    assert ("&lt;script&gt;" in page, "<script>" in page, "<i>" in page) == (True, False, False)


def test_report_prints_a_runs_findings_as_json(nights):
    done = command("report", nights[0], "--json", "--gate")
    assert (done.returncode, [row["case"] for row in rows(done.stdout)]) == (1, [unary("abs")])


def test_the_trend_shows_what_its_totals_hide(nights):
    shown = command("report", nights[3], *(f"--earlier={night}" for night in nights[:3])).stdout
    assert "Findings by night: 1, 1, 1, 1 (new: 1, 1, 0, 1; fixed: 0, 1, 0, 1)" in shown
