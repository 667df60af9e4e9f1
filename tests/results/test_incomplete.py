"""A run that checked nothing, or still owes cases, is never green."""

import signal
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from apitest.cases.line_sets import survey
from apitest.core.errors import Exit
from apitest.results.requests import Request, with_requests
from apitest.results.store import read_store, write_store
from apitest.workflows.compare import run_both
from apitest.workflows.run_options import RunOptions
from tests.command_line import apitest, case_file, make_run, result, stored, unary
from tests.reporting import command
from tests.workers import faulty, running

QUICK = ("--mode=paddle-only", "--workers=1")


def assert_incomplete(folder, cause):
    for words in (["report", folder, "--gate"], ["diff", folder, folder]):
        finished = command(*words)
        assert (finished.returncode, cause in finished.stdout) == (3, True), finished.stdout
    (error,) = ElementTree.fromstring(command("export", folder, "--format=junit").stdout).iter("error")
    assert cause in error.get("message")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--case", unary("no_such_api")], "no case got a verdict (1 unsupported)"),
        (["--case", "paddle.ones(list[2,], )", "--vary=strided"], "there are no results"),
    ],
)
def test_a_run_that_checks_nothing(tmp_path, arguments, cause):
    finished = apitest("run", *arguments, *QUICK, "--out", tmp_path)
    assert (finished.returncode, cause in finished.stderr) == (3, True)
    assert_incomplete(tmp_path, cause)


def test_one_mode_without_a_verdict_among_several(tmp_path):
    results = [result(unary("abs"), "pass"), result(unary("abs"), "unsupported", "onednn")]
    make_run(tmp_path, results, parts={"accuracy": True, "onednn": True})
    assert_incomplete(tmp_path, "in mode onednn, no case got a verdict")


@pytest.mark.parametrize(("base", "status"), [("unsupported", 0), ("too_big", 3)])
def test_a_base_may_lack_every_api_but_must_have_been_asked(tmp_path, base, status):
    def runner(outcome, exit_status):
        def run(arguments, stdout):
            make_run(tmp_path / outcome, [result(unary("abs"), outcome)])
            return exit_status

        return SimpleNamespace(name=outcome, run=run)

    folders = (tmp_path / base, tmp_path / "pass")
    assert run_both([runner(base, Exit.INCOMPLETE), runner("pass", Exit.CLEAN)], folders, RunOptions(), ["smoke"]) == 0
    assert command("diff", *folders).returncode == status


@pytest.mark.parametrize("is_file", [True, False])
def test_an_interrupted_run_is_finished_only_by_its_own_cases(tmp_path, is_file):
    out, lines = tmp_path / "run", [unary("fault_release"), unary("abs"), unary("fault_wait")]
    given = [case_file(tmp_path / "a.txt", lines[1:])] if is_file else [f"--case={line}" for line in lines[1:]]

    def has_a_result():
        return command("export", out).stdout

    with running([*given, *QUICK, f"--out={out}"], faulty(tmp_path), has_a_result) as run:
        run.send_signal(signal.SIGKILL if is_file else signal.SIGINT)
        run.wait()
    cause = f"paddle-only has not run all of {given[0] if is_file else 'its --case'}"
    assert_incomplete(out, cause)

    other = apitest("run", case_file(tmp_path / "b.txt", lines[:1]), *QUICK, f"--out={out}", env=faulty(tmp_path))
    assert (other.returncode, cause in other.stderr) == (3, True)
    assert_incomplete(out, cause)

    more = case_file(tmp_path / "c.txt", ["# more", unary("sin"), *(f" {line}\r" for line in reversed(lines))])
    assert apitest("run", more, *QUICK, f"--out={out}", env=faulty(tmp_path)).returncode == 0
    assert command("report", out, "--gate").returncode == 0


def test_a_file_that_is_cut_short_while_it_runs(tmp_path):
    lines = [unary("fault_wait"), *(unary("abs", n) for n in range(1, 3000))]
    cases, out = case_file(tmp_path / "cases.txt", lines), tmp_path / "run"
    with running([cases, *QUICK, f"--out={out}"], faulty(tmp_path), lambda: not command("export", out).returncode) as run:  # fmt: skip
        case_file(cases, lines[:10])
        (tmp_path / "released").touch()
        assert (run.wait(), "cases.txt changed or was cut short" in run.stderr.read()) == (3, True)
    assert len(stored(out)) < len(lines)
    assert_incomplete(out, "has not run all of")


def asked(part, lines, is_done=True, variations=("plain",), left_out=0):
    return Request(part, variations, lines, survey((line, "") for line in lines)[0], is_done, left_out)


def folder_with(folder, *requests):
    with write_store(make_run(folder, [result(unary("abs"), "pass")], parts={})) as store:
        store.set_requests(store.provenance, with_requests([], requests))
    return folder


@pytest.mark.parametrize(
    ("requests", "owed"),
    [
        ([asked("accuracy", "ab", False), asked("accuracy", "ba")], {}),
        ([asked("accuracy", "ab", False), asked("accuracy", "a"), asked("accuracy", "bc")], {}),
        ([asked("accuracy", "ab", False), asked("accuracy", "a")], {"accuracy": ["ab"]}),
        ([asked("accuracy", "a", False, ("plain", "special")), asked("accuracy", "a")], {"accuracy": ["a"]}),
        ([asked("accuracy", "a"), asked("static", "a", False)], {"static": ["a"]}),
        ([asked("accuracy 1/2", "ab"), asked("accuracy 2/2", "a"), asked("accuracy 2/2", "b")], {}),
        ([asked("accuracy 1/2", "a"), asked("accuracy 2/2", "b")], {"accuracy 1/2": ["b"], "accuracy 2/2": ["a"]}),
        ([asked("accuracy 1/2", "a", False), asked("accuracy", "ab")], {}),
        ([asked("accuracy 1/2", "a"), asked("accuracy", "b")], {"accuracy": ["a"]}),
    ],
)
def test_what_a_folder_owes_in_one_place_or_after_a_merge(tmp_path, requests, owed):
    apart = [folder_with(tmp_path / str(number), request) for number, request in enumerate(requests)]
    assert command("merge", *apart, "--out", tmp_path / "merged").returncode == (3 if owed else 0)
    for folder in (tmp_path / "merged", folder_with(tmp_path / "one", *requests)):
        with read_store(folder) as store:
            assert (store.provenance.owed, store.provenance.complete) == (owed, not owed)


def test_a_sample_stays_one_until_its_own_cases_have_run(tmp_path):
    sample = asked("accuracy", "ab", left_out=1)
    assert "left out 1 cases" in command("report", folder_with(tmp_path / "a", sample, asked("accuracy", "c"))).stdout
    assert "left out" not in command("report", folder_with(tmp_path / "b", sample, asked("accuracy", "abc"))).stdout


def test_shards_that_are_missing_or_of_another_file(tmp_path):
    for shard, api in ((1, "abs"), (2, "sin")):
        cases = case_file(tmp_path / f"{api}.txt", [unary(api, n) for n in range(20)])
        assert apitest("run", cases, *QUICK, f"--shard={shard}/2", "--out", tmp_path / api).returncode == 0
    assert command("merge", tmp_path / "abs", "--out", tmp_path / "all").returncode == 3
    assert_incomplete(tmp_path / "all", "missing shard: paddle-only 2/2")
    merged = command("merge", tmp_path / "sin", "--out", tmp_path / "all")
    cause = f"paddle-only 2/2 has not run all of {tmp_path / 'abs.txt'}"
    assert (merged.returncode, cause in merged.stderr) == (3, True)
    assert_incomplete(tmp_path / "all", cause)
