"""The predictor's passes in `apitest coverage`."""

import pytest

from apitest.cases.parser import parse_case
from apitest.core.result import Result
from apitest.core.status import Status
from apitest.results.store import read_store
from apitest.workflows.corpus import coverage
from tests.command_line import apitest, case_file, make_run, rows

FUSED = 'x = Tensor([3, 4],"float32"); paddle.nn.functional.relu(paddle.nn.Linear(4, 5, )(x, ), )'
OVERWRITTEN = 'x = Tensor([3, 4],"float32"); paddle.sin(paddle.cos(x, ), )'
NO_KERNEL = 'x = Tensor([2],"int32"); paddle.nn.functional.gelu(x, )'


def test_coverage_lists_the_passes_that_changed_a_graph(tmp_path):
    cases = case_file(tmp_path / "a.txt", [FUSED, OVERWRITTEN, NO_KERNEL])
    found = rows(apitest("coverage", cases, "--json").stdout)
    fired = {row["name"]: row["reached"] for row in found if row["kind"] == "pass"}
    assert fired["matmul_add_act_fuse_pass"]
    # It logs no match, so only the program shows that it fired.
    assert fired["inplace_pass"]
    assert not fired["conv2d_bias_fuse_pass"]
    assert not fired["remove_shadow_feed_pass"]
    # Eager Paddle never runs it.
    assert {"kind": "kernel", "name": "onednn_to_paddle_layout", "reached": True} in found


@pytest.mark.parametrize(
    ("mode", "status", "replayed"),
    [("inference", "mismatch", [FUSED]), ("inference", "crash", []), ("static", "pass", [])],
)
def test_of_a_run_only_what_the_predictor_survived_is_replayed(tmp_path, monkeypatch, mode, status, replayed):
    asked = {}
    monkeypatch.setattr(coverage, "run_task", lambda task, items, **_: asked.update({task: items}) or [])
    with read_store(
        make_run(tmp_path, [Result(FUSED, "paddle.nn.functional.relu", mode, "plain", Status(status))])
    ) as run:
        coverage._passes([parse_case(FUSED)], run)
    assert asked["passes:reach"] == replayed
