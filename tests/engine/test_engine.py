"""The engine, on real Paddle in real worker processes that really die."""

import pytest

from apitest.core.settings import Capacity
from apitest.results.store import write_store
from tests.command_line import apitest, case_file, stored, unary
from tests.workers import faulty, faulty_pool, job, run

REAL_SEGFAULT = 'paddle.Tensor.__getitem__(Tensor([3, 4],"float32"), tuple(slice(None,None,-1),list[2,0,],), )'
FAULTS = ["segfault", "segfault_in_backward", "hang", "exit_zero", "double_free", "flood", "go_static"]
ONE_OFFS = ["segfault_once", "raise_once", "killed_once"]
SOUND = [unary("abs", length) for length in range(1, 41)]


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """One run in which every fault lies among sound cases."""
    folder = tmp_path_factory.mktemp("troubled")
    bad = [REAL_SEGFAULT, "paddle.abs(Tensor([2", *(unary(f"fault_{name}") for name in FAULTS + ONE_OFFS)]
    lines = [unary("fault_damage"), SOUND[0], SOUND[1], unary("fault_victim")]
    lines += [line for pair in zip(bad, SOUND, strict=False) for line in pair] + SOUND
    arguments = ["--mode", "paddle-only", "--workers", 2, "--timeout", 2, "--out", folder / "run"]
    finished = apitest("run", case_file(folder / "cases.txt", lines), *arguments, env=faulty(folder), cwd=folder)
    return finished, stored(folder / "run"), lines, folder


def test_every_case_has_exactly_one_result_and_the_sound_ones_pass(troubled):
    finished, results, lines, folder = troubled
    assert finished.returncode == 1
    assert set(results) == set(lines)
    assert {results[case].status for case in SOUND} == {"pass"}
    assert "noise" not in finished.stdout + finished.stderr
    assert not list(folder.glob("core*"))


def test_a_real_segfault_has_its_stage_and_native_stack(troubled):
    crash = troubled[1][REAL_SEGFAULT]
    assert (crash.status, crash.stage, crash.confirmed) == ("crash", "forward", True)
    assert crash.message.startswith("SIGSEGV")
    assert "phi::IndexElementwiseGetKernel" in crash.detail


@pytest.mark.parametrize(
    ("fault", "status", "stage", "message"),
    [
        ("segfault", "crash", "forward", "SIGSEGV"),
        ("segfault_in_backward", "crash", "backward", "SIGSEGV"),
        ("double_free", "crash", "forward", "SIGABRT"),
        ("exit_zero", "crash", "forward", "exited with status 0"),
        ("hang", "timeout", "forward", "no answer within 2 s"),
        ("segfault_once", "flaky", "forward", "crash that did not repeat"),
        ("raise_once", "flaky", "forward", "paddle_error that did not repeat"),
        ("killed_once", "pass", "", ""),
        ("flood", "pass", "", ""),
        ("damage", "crash", "forward", "it damages the process: paddle.fault_victim"),
        ("victim", "pass", "", ""),
    ],
)
def test_a_fault_is_pinned_on_its_case(troubled, fault, status, stage, message):
    result = troubled[1][unary(f"fault_{fault}")]
    assert (result.status, result.stage) == (status, stage)
    assert message in result.message


def test_a_call_that_kills_its_own_repeats_is_not_pinned_on_an_earlier_case(tmp_path):
    earlier, stray = job("fault_damage"), job("fault_stray_write")
    with faulty_pool(tmp_path, Capacity(workers=1)) as pool:
        results = run(pool, [earlier, stray])
    assert (results[earlier].status, results[stray].status, results[stray].is_erratic) == ("pass", "crash", True)


def test_a_bad_line_names_its_file_line_and_column(troubled):
    _, results, lines, _ = troubled
    line = lines.index("paddle.abs(Tensor([2") + 1
    assert f"cases.txt:{line}:21: expected ',' or ']'" in results["paddle.abs(Tensor([2"].message


def test_order_workers_and_shards_do_not_change_results(tmp_path):
    apis = ("sum", "tanh", "nn.functional.softmax", "nn.functional.dropout", "empty_like", "sort")
    lines = [unary(api, length) for api in apis for length in (1, 7, 3000)]
    apitest("run", case_file(tmp_path / "a.txt", lines), "--workers", 1, "--out", tmp_path / "whole")
    for shard in (1, 2):
        arguments = ["--workers", 2, "--shard", f"{shard}/2", "--out", tmp_path / f"shard{shard}"]
        apitest("run", "-", *arguments, stdin="\n".join(reversed(lines)))
    first, second = (set(stored(tmp_path / f"shard{shard}")) for shard in (1, 2))
    assert first
    assert second
    assert not first & second
    assert apitest("merge", tmp_path / "shard1", tmp_path / "shard2", "--out", tmp_path / "merged").returncode == 0
    difference = apitest("diff", tmp_path / "whole", tmp_path / "merged", "--json")
    assert (difference.returncode, difference.stdout) == (0, "")
    assert {result.status for result in stored(tmp_path / "whole").values()} == {"pass"}


def test_resume_retest_and_refusal(tmp_path):
    out, huge_output = tmp_path / "run", "paddle.ones(list[100,100,], )"
    common = ["--mode", "paddle-only", "--out", out]
    apitest("run", case_file(tmp_path / "a.txt", [*SOUND[:20], huge_output]), *common, "--max-elements", 10)
    first = stored(out)
    assert {case for case, result in first.items() if result.status == "too_big"} == {*SOUND[10:20], huge_output}

    assert apitest("run", case_file(tmp_path / "b.txt", SOUND), *common, "--max-elements", 10).returncode == 0
    resumed = stored(out)
    assert set(resumed) == {*SOUND, huge_output}
    assert all(resumed[case] == result for case, result in first.items())

    assert apitest("run", "--retest", "too_big", *common).returncode == 0
    retested = stored(out)
    assert {result.status for result in retested.values()} == {"pass"}
    assert retested[SOUND[0]] == first[SOUND[0]]

    refused = apitest("run", tmp_path / "b.txt", "--out", out, "--seed", 5)
    assert refused.returncode == 2
    assert "seed is 0, not 5" in refused.stderr
    assert "mode is paddle-only, not accuracy" in refused.stderr
    assert stored(out) == retested


def test_two_runs_cannot_share_a_folder(tmp_path):
    with write_store(tmp_path):
        second = apitest("run", "--case", SOUND[0], "--out", tmp_path)
    assert second.returncode == 2
    assert "being written by another apitest" in second.stderr


def test_one_case_gets_a_readable_account_and_leaves_no_folder(tmp_path):
    wrong = 'paddle.where(Tensor([8],"bool"), Tensor([8],"float64"), 0.1, )'
    finished = apitest("run", "--case", wrong, "--case", SOUND[2], cwd=tmp_path)
    assert finished.returncode == 1
    for phrase in ("imprecise", "worst at [", "got 0.10000000149", "expected 0.1 ", "output, actual", "pass (checked"):
        assert phrase in finished.stdout
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_a_bar_with_rate_and_time_left(tmp_path):
    cases = case_file(tmp_path / "cases.txt", SOUND)
    environment = {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}
    errors = apitest("run", cases, "--mode", "paddle-only", "--out", tmp_path / "run", env=environment).stderr
    assert "━" in errors
    assert "40/40, 0 findings" in errors
    assert "/s, 0:00:00 left" in errors
