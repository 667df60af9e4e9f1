"""The one report for the whole matrix."""

import shutil

import pytest

from apitest.report import markdown
from apitest.report.matrix import report_matrix
from apitest.results.grid import GridCell, load_grid
from apitest.results.grid_summary import summarise_grid
from apitest.results.known import Known
from tests.command_line import make_run, result, unary
from tests.reporting import command, known_file


def run(folder, statuses, **build):
    return make_run(folder, [result(unary(api), status) for api, status in statuses.items()], **build)


def cell(build, folder, **more):
    return GridCell(f"{build}.accuracy", build, build.partition("-")[2], "accuracy", folder, **more)


def pair(folder, release, develop, last_night=None, **build):
    last = last_night and run(folder / "last", last_night)
    head = cell("develop-cpu", run(folder / "develop", develop, **build), base="release-cpu.accuracy", last_night=last)
    return [cell("release-cpu", run(folder / "release", release)), head]


def test_new_tonight_is_apart_from_still_open(tmp_path, capsys):
    # Release, last night and tonight.
    history = {
        "old": ("pass", "mismatch", "mismatch"),
        "fresh": ("pass", "pass", "mismatch"),
        "worse": ("pass", "mismatch", "crash"),
        "relapsed": ("mismatch", "pass", "mismatch"),
        "mended": ("pass", "crash", "pass"),
        "always": ("crash", "crash", "crash"),
    }
    release, last, tonight = ({api: statuses[n] for api, statuses in history.items()} for n in range(3))
    assert report_matrix(pair(tmp_path, release, tonight, last), tmp_path) == 1
    assert "4 regressions in 1 cell: 3 new tonight, 1 still open" in capsys.readouterr().out
    new, still_open = (tmp_path / "summary.md").read_text().split("<details>")[0].split("### Still open")
    assert [api for api in history if f"paddle.{api}" in new] == ["fresh", "worse", "relapsed"]
    assert [api for api in history if f"paddle.{api}" in still_open] == ["old"]
    cases = (tmp_path / "regressions" / "develop-cpu.accuracy.txt").read_text().splitlines()
    assert cases[2:] == [unary(api) for api in ("fresh", "old", "relapsed", "worse")]


def test_findings_flaky_results_accepted_regressions_and_new_cases_fail_nothing(tmp_path):
    same = {f"api{number}": "pass" for number in range(200)} | {"abs": "crash"}
    release, develop = same | {"sin": "pass", "cos": "pass"}, same | {"sin": "flaky", "cos": "crash"}
    cells = pair(tmp_path, release, develop, {"gone": "pass"})
    assert report_matrix(cells, tmp_path, known_file(tmp_path, "api: paddle.cos")) == 0
    assert report_matrix(cells, tmp_path) == 1


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda folder: [cell("develop-gpu", None, trouble=("the install failed",))], "the install failed"),
        (lambda folder: [cell("develop-gpu", None)], "missing"),
        (lambda folder: [cell("develop-gpu", folder / "nowhere")], "not a run folder"),
        (lambda folder: [cell("develop-gpu", run(folder, {}, parts={"accuracy 1/2": True}))], "shard: accuracy 2/2"),
        (lambda folder: [cell("develop-gpu", run(folder, {}, parts={"accuracy": False}))], "did not finish"),
        (lambda folder: [cell("develop-gpu", run(folder, {}), base="release-gpu.accuracy")], "cannot be compared"),
        (lambda folder: [cell("x-cpu", run(folder, {"abs": "reference_error"}), base="release-cpu.accuracy")], "no verdict"),
    ],
)  # fmt: skip
def test_whatever_is_missing_makes_the_night_incomplete(tmp_path, capsys, spoil, words):
    cells = pair(tmp_path, {"abs": "pass"}, {"abs": "pass"}) + spoil(tmp_path / "third")
    assert report_matrix(cells, tmp_path) == 3
    for text in (capsys.readouterr().out, *((tmp_path / name).read_text() for name in ("summary.md", "report.html"))):
        assert words in text


def test_a_slowdown_counts_against_the_base_but_not_against_last_night(tmp_path):
    def timed(name, seconds):
        measures = {"forward": seconds, "forward_noise": 0.01, "yardstick": 1e-3, "runs": 50}
        return make_run(tmp_path / name, [result(unary("abs"), "pass", "performance", measures=measures)])

    fast, slow = timed("fast", 0.01), timed("slow", 0.1)
    assert report_matrix([cell("a-cpu", fast), cell("b-cpu", slow, base="a-cpu.accuracy")], tmp_path) == 1
    assert report_matrix([cell("b-cpu", slow, last_night=fast)], tmp_path) == 0


def test_a_fix_is_listed_under_the_cell_that_has_it(tmp_path, capsys):
    report_matrix(pair(tmp_path, {"abs": "crash"}, {"abs": "pass"}), tmp_path)
    assert "1 crash -> pass in develop-cpu.accuracy" in capsys.readouterr().out


def test_a_fault_on_one_device_is_named(tmp_path, capsys):
    on_cpu = run(tmp_path / "cpu", {"abs": "pass", "sin": "crash", "cos": "unsupported"})
    on_gpu = run(tmp_path / "gpu", dict.fromkeys(("abs", "sin", "cos"), "crash"), device="gpu")
    report_matrix([cell("develop-cpu", on_cpu), cell("develop-gpu", on_gpu)], tmp_path)
    lines = [line for line in (tmp_path / "summary.md").read_text().splitlines() if "only on" in line]
    assert len(lines) == 1
    assert "paddle.abs" in lines[0]
    assert "only on gpu (passes on cpu)" in lines[0]


def test_each_night_carries_the_trend_and_its_folder_can_be_moved(tmp_path):
    earlier = []
    for number, status in enumerate(("pass", "crash", "crash")):
        night = tmp_path / f"night{number}"
        report_matrix(pair(night, {"abs": "pass"}, {"abs": status}), night, earlier=earlier)
        earlier = [night]
    moved = shutil.move(night, tmp_path / "moved")
    assert [night.regressions for night in load_grid(moved)[1]] == [0, 1, 1]
    again = command("report", moved, "--gate")
    assert again.returncode == 1
    assert "Findings by night: 0, 1, 1" in again.stdout


def test_a_step_summary_stays_within_its_limit(tmp_path):
    with summarise_grid([cell(f"{'漢' * 90}{number}-cpu", None) for number in range(4000)], Known()) as summary:
        markdown.write_summary(summary, tmp_path / "summary.md", markdown.STEP_SUMMARY_BYTES)
    assert (tmp_path / "summary.md").stat().st_size < 2**20
    assert "does not fit" in (tmp_path / "summary.md").read_text()
