"""What the commands for case files make of a case that has steps."""

import pytest

from apitest.compat.log_folder import as_run_folders, open_log_folder
from apitest.core.result import Result
from apitest.core.status import Status
from apitest.workflows.corpus import coverage
from apitest.workflows.corpus.case_files import move_cases, print_statistics, tidy_files
from apitest.workflows.corpus.generate import mutate_files
from tests.command_line import case_file, make_run, rows, stored, unary

STEPS = 'x = Tensor([4, 8],"float32"); y = paddle.sin(x, ); z = paddle.pow(y, 2.0, ); tuple(y,z,)'
LOOSE = "x=Tensor([4,8],'float32');y=paddle.sin(x);z=paddle.pow(y,2.0);tuple(y,z)"
ABS = unary("abs")


@pytest.fixture
def cases(tmp_path):
    return case_file(tmp_path / "a.txt", [LOOSE, ABS, STEPS])


def test_tidy_merges_two_spellings(cases, capsys):
    tidy_files([str(cases)], None, 1, None)
    assert capsys.readouterr().out.splitlines() == [ABS, STEPS]


def test_move_finds_steps_by_any_of_their_calls(cases, tmp_path):
    move_cases([str(cases)], tmp_path / "b.txt", ["paddle.sin"], "", None, None)
    assert (cases.read_text().splitlines(), (tmp_path / "b.txt").read_text().splitlines()) == ([ABS], [LOOSE, STEPS])


def test_statistics_count_every_call(cases, capsys):
    print_statistics([str(cases)], 0, None)
    table = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert table >= {"3 cases of 3 APIs; 0 bad lines", "2 paddle.sin", "2 paddle.pow", "1 paddle.abs"}


def test_mutate_says_that_it_leaves_steps_out(cases, capsys, monkeypatch):
    monkeypatch.setattr("apitest.workflows.corpus.generate.gather", lambda task, texts, **_: [[text] for text in texts])
    mutate_files([str(cases)], "zero-size", None, None)
    printed = capsys.readouterr()
    assert printed.out.splitlines() == [ABS]
    assert "left out: 2 in the form of steps" in printed.err


@pytest.mark.parametrize(("status", "reached"), [("pass", {"paddle.sin", "paddle.pow"}), ("crash", {"paddle.pow"})])
def test_coverage_counts_every_call_that_ran(tmp_path, capsys, monkeypatch, status, reached):
    has_rule = dict.fromkeys(["paddle.sin", "paddle.pow", "paddle.abs"], True)
    monkeypatch.setattr(
        coverage,
        "inventory",
        lambda task: {"paddle": "3.3.1", "has_rule": has_rule, "class_has_rule": {}, "kernels": []},
    )
    monkeypatch.setattr(coverage, "run_task", lambda *_, **options: [])
    run = make_run(tmp_path, [Result(STEPS, "paddle.pow", "accuracy", "plain", Status(status))])
    coverage.print_coverage([], run, in_full=False, as_json=True)
    found = rows(capsys.readouterr().out)
    assert {row["name"] for row in found if row["cases"]} == {"paddle.sin", "paddle.pow"}
    assert {row["name"] for row in found if row["reached"]} == reached


def test_a_log_folder_keeps_steps_as_spelt_and_knows_their_api(tmp_path):
    with open_log_folder(tmp_path) as log:
        log.add([(Result(STEPS, "paddle.pow", "accuracy", "plain", Status.PASS), [LOOSE])])
    assert (tmp_path / "api_config_pass.txt").read_text() == f"{LOOSE}\n"
    with open_log_folder(tmp_path) as log, as_run_folders(tmp_path, tmp_path) as (run, _):
        assert log.is_checkpointed(STEPS)
        assert stored(run)[STEPS].api == "paddle.pow"
