"""Sizes whose product is too large for a float, or for Python to print."""

import pytest

from apitest.cases.parser import parse_case
from apitest.engine.resource_estimate import cost_of, elements_of, time_limit
from tests.command_line import apitest, case_file, stored, unary
from tests.reporting import command

HUGE = [
    f"paddle.zeros(list[{('9' * 400 + ',') * 20}], )",
    *(f'paddle.{api}(Tensor({[2**62] * 32},"float32"), )' for api in ("abs", "nonzero")),
]


@pytest.mark.parametrize("options", [[], ["--max-elements=100", "--budget=10m"], ["--shard=1/1"]], ids=str)
def test_a_huge_case_is_too_big_and_the_others_run(tmp_path, options):
    cases, run = case_file(tmp_path / "cases.txt", [*HUGE, unary("abs")]), tmp_path / "run"
    done = apitest("run", cases, "--mode=paddle-only", "--workers=1", "--out", run, *options)
    assert done.returncode == 0, done.stderr
    results = stored(run)
    assert results.pop(unary("abs")).status == "pass"
    assert [(it.status, it.message) for it in results.values()] == [("too_big", "it has 2^64 elements or more")] * 3
    assert command("report", run, "--html", tmp_path / "page.html").returncode == 0
    assert command("cases", "stats", cases).returncode == 0


def test_a_huge_case_has_a_time_limit_and_an_empty_one_is_not_huge():
    assert time_limit(cost_of(parse_case(HUGE[0]))) == 3600
    assert elements_of(parse_case(HUGE[0].replace("]", "0,]"))) == 0
