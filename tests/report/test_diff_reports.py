"""What a diff says beyond its classes: numerics, differences between the runs, and the case file."""

import random
import shlex
import string
from dataclasses import replace

import numpy as np
import pytest

from apitest.core.outcome import Outcome
from apitest.report.matrix import report_matrix
from apitest.results.fingerprint import Fingerprint
from apitest.results.grid import GridCell
from tests.command_line import make_run, result, rows, unary
from tests.reporting import command


def passing(api, shift=0.0, error=0.0):
    fingerprint = Fingerprint()
    fingerprint.add_outcome(Outcome([np.linspace(1, 2, 50) * (1 + shift)]))
    return result(unary(api), "pass", outputs=fingerprint.outputs, sketch=fingerprint.sketch, error=error)


def markdown(tmp_path, base, head, **head_build):
    runs = make_run(tmp_path / "base", base), make_run(tmp_path / "head", head, **head_build)
    command("diff", *runs, "--markdown", tmp_path / "diff.md")
    return (tmp_path / "diff.md").read_text()


def test_numerics_says_which_apis_moved_how_far_and_which_way(tmp_path):
    base = [passing("abs"), passing("exp", 3e-7, 3e-7), passing("sin"), passing("pow")]
    head = [passing("abs"), passing("exp"), passing("sin", 2e-9, 2e-9)]
    head.append(replace(passing("pow", 1e-8, 1e-8), status=result("", "imprecise").status))
    text = markdown(tmp_path, base, head)
    assert "Yes. Outputs changed in 3 of 4 results, in 3 APIs: 1 moved toward the reference and 2 away" in text
    table = [line.split(" | ")[:5] for line in text.splitlines() if line.startswith("| ` ")]
    assert table == [
        ["| ` paddle.exp `", "1", "3e-07", "1 toward", "3.0e-07 → 0"],
        ["| ` paddle.pow `", "1", "1e-08", "1 away", "0 → 1.0e-08"],
        ["| ` paddle.sin `", "1", "2e-09", "1 away", "0 → 2.0e-09"],
    ]


@pytest.mark.parametrize(
    ("results", "answer"),
    [([passing("abs")], "No. Outputs are the same"), ([result(unary("abs"), "crash")], "Cannot tell")],
)
def test_numerics_are_unchanged_only_if_something_was_compared(tmp_path, results, answer):
    assert answer in markdown(tmp_path, results, results)


def test_other_hardware_hides_drift_but_no_regression(tmp_path):
    text = markdown(
        tmp_path,
        [passing("abs"), passing("sin")],
        [passing("abs", 1e-7), result(unary("sin"), "crash")],
        hardware="arm",
    )
    assert "base ran on x86 and head on arm" in text
    assert "Cannot tell" in text
    changes = rows(command("diff", tmp_path / "base", tmp_path / "head", "--json").stdout)
    assert [row["change"] for row in changes] == ["regressed"]


@pytest.mark.parametrize("mode", ["performance", "memory"])
def test_measures_from_other_hardware_leave_a_diff_and_a_matrix_incomplete(tmp_path, mode):
    measured = [result(unary("abs"), "pass", mode, measures={"forward": 1.0, "peak": 4096})]
    base, same, other = (
        make_run(tmp_path / name, measured, parts={mode: True}, hardware=model)
        for name, model in (("base", "x86"), ("same", "x86"), ("other", "arm"))
    )
    for head, status in ((same, 0), (other, 3)):
        assert command("diff", base, head).returncode == status
        cells = [GridCell("old", "old", "cpu", mode, base), GridCell("new", "new", "cpu", mode, head, base="old")]
        assert report_matrix(cells, tmp_path) == status


def test_shards_from_several_models_are_not_the_same_hardware(tmp_path):
    for side, shift in (("base", 0.0), ("head", 1e-7)):
        shards = [
            make_run(tmp_path / f"{side}{n}", [passing(api, shift)], hardware=model, parts={f"accuracy {n}/2": True})
            for n, api, model in ((1, "abs", "x86"), (2, "sin", "arm"))
        ]
        assert command("merge", *shards, "--out", tmp_path / side).returncode == 0
    assert command("diff", tmp_path / "base", tmp_path / "head", "--json").stdout == ""


def test_other_options_and_a_budget_are_pointed_out(tmp_path):
    build = {"options": {"amp": "float16"}, "left_out": {"accuracy": 7}}
    text = markdown(tmp_path, [passing("abs")], [passing("abs")], **build)
    assert "options differ: amp is not set in base and float16 in head" in text
    assert "left out 7 cases" in text


def test_regressions_stand_apart_from_flaky_results_and_the_machine(tmp_path):
    statuses = {"abs": "crash", "sin": "flaky", "cos": "oom", "tan": "too_big", "exp": "pass"}
    base = [replace(result(unary(api), "pass"), variation="strided") for api in statuses]
    head = [replace(result(unary(api), status), variation="strided") for api, status in statuses.items()]
    runs = make_run(tmp_path / "base", base, seed=4), make_run(tmp_path / "head", head, seed=4)
    cases = tmp_path / "a b" / "again.txt"
    printed = command("diff", *runs, "--regressions", cases).stdout
    assert all(heading in printed for heading in ("broken: 1 in", "flaky: 1 in", "environment: 2 in"))
    _, how, *lines = cases.read_text().splitlines()
    assert lines == [unary("abs")]
    assert shlex.split(how[1:]) == ["apitest", "run", "--vary", "strided", "--seed", "4", str(cases)]
    command("diff", runs[0], runs[0], "--regressions", cases)
    assert unary("abs") not in cases.read_text()


def test_markdown_and_html_stay_small_when_every_cause_differs(tmp_path):
    rng = random.Random(0)
    names = ["".join(rng.choices(string.ascii_lowercase, k=90)) for _ in range(1500)]
    cases = [f'paddle.{name}(name="{"漢<" * 300}", )' for name in names]
    base = make_run(tmp_path / "base", [result(case, "pass") for case in cases])
    head = make_run(tmp_path / "head", [result(case, "crash", message=case, detail="<" * 6000) for case in cases])
    command("diff", base, head, "--markdown", tmp_path / "a.md", "--html", tmp_path / "a.html")
    assert (tmp_path / "a.md").stat().st_size < 65_536
    assert (tmp_path / "a.html").stat().st_size < 10_000_000
    assert "smaller groups did not fit" in (tmp_path / "a.html").read_text()


def test_a_page_offers_no_group_command_that_would_accept_one_slowdown_only(tmp_path):
    def run(name, peak):
        measured = [result(unary("abs", n), "pass", "memory", measures={"peak": peak}) for n in (1, 2)]
        return make_run(tmp_path / name, measured, parts={"memory": True})

    assert command("diff", run("base", 2**20), run("head", 2**30), "--html", tmp_path / "page.html").returncode == 1
    page = (tmp_path / "page.html").read_text()
    assert ("known add" in page, "--scope group" in page) == (True, False)
