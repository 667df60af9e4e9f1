"""Mode `inference` on real Paddle: the predictor's defaults, the second try without oneDNN, and twins in `onednn`."""

import paddle
import pytest

from apitest.backends.export.openvino import openvino_config
from apitest.backends.paddle.onednn import onednn_flags
from apitest.results.causes import cause_of
from apitest.results.known import Entry, matches
from tests.command_line import apitest, case_file, stored
from tests.support import check

pytestmark = pytest.mark.skipif(paddle.__version__ != "3.3.1", reason="a later release may have fixed them")

INTERPOLATE = 'paddle.nn.functional.interpolate(Tensor([1, 4, 8, 8],"float32"), scale_factor=2, mode="nearest", )'
SOFTPLUS = 'paddle.nn.functional.softplus(Tensor([7, 17],"float32"), 2, 3, )'
UNIQUE = 'paddle.unique(Tensor([6],"int64"), )'
# Its margin passes through float32 in any graph.
RANKING = 'paddle.nn.functional.margin_ranking_loss(Tensor([47],"float64"), Tensor([47],"float64"), Tensor([47],"float64"), 0.3, "none", )'


@pytest.mark.parametrize(
    ("case", "status", "start", "blame"),
    [
        (INTERPOLATE, "paddle_error", "passes without oneDNN: NotImplementedError", "onednn"),
        (SOFTPLUS, "mismatch", "passes without oneDNN: output: ", "onednn"),
        (RANKING, "mismatch", "fails in another way without oneDNN: output: ", "onednn"),
        (UNIQUE, "paddle_error", "fails without oneDNN too: as in mode static: ", None),
    ],
)
def test_a_finding_says_whether_it_needs_onednn(case, status, start, blame):
    result = check(case, mode="inference")
    assert (result.status, result.message[: len(start)], result.blame) == (status, start, blame)


def test_a_known_entry_need_not_mention_onednn():
    entry = Entry(api="paddle.unique", message="as in mode static: *", reason="on file")
    assert entry.describes(check(UNIQUE, mode="inference"))


def test_the_second_try_overrules_a_flag_that_turns_onednn_on():
    with onednn_flags(True):
        assert check(INTERPOLATE, mode="inference").message.startswith("passes without oneDNN: ")


@pytest.mark.parametrize("variation", ["plain", "special"])
@pytest.mark.parametrize("case", [INTERPOLATE, SOFTPLUS, UNIQUE])
def test_a_finding_has_the_cause_of_its_twin_in_onednn(case, variation):
    found, twin = (check(case, variation, mode=mode) for mode in ("inference", "onednn"))
    assert "without oneDNN" in found.message
    cause = cause_of(found)
    assert cause == cause_of(twin)
    # It is the pattern that `known add --scope group` writes.
    assert matches(cause.pattern, found.message)
    assert matches(cause.pattern, twin.message)
    assert (found.reason.kind, found.reason.observation) == (twin.reason.kind, twin.reason.observation)


def test_a_fault_of_every_graph_is_one_group_in_all_modes():
    results = [check(UNIQUE, mode=mode) for mode in ("static", "to-static", "inference")]
    assert len({cause_of(result) for result in results}) == 1


def test_the_samples_of_a_random_api_come_from_one_predictor(monkeypatch):
    made, real = [], paddle.inference.create_predictor
    monkeypatch.setattr(paddle.inference, "create_predictor", lambda config: made.append(config) or real(config))
    assert check("paddle.log_normal(0.2, 0.6, list[190,], )", mode="inference").status == "pass"
    assert len(made) == 1


def test_a_crash_gets_the_second_try_and_joins_its_twin(tmp_path):
    needs_onednn = 'paddle.nn.functional.max_pool2d(Tensor([0, 2, 4, 4],"float32"), 2, )'
    in_any_predictor = 'paddle.linalg.matrix_exp(Tensor([4, 4],"float32"), )'
    cases = case_file(tmp_path / "cases.txt", [needs_onednn, in_any_predictor])
    for mode in ("inference", "onednn"):
        assert apitest("run", cases, "--mode", mode, "--workers", 1, "--out", tmp_path / mode).returncode == 1
    results = stored(tmp_path / "inference")
    assert results[in_any_predictor].message.startswith("fails without oneDNN too: SIG")
    found, twin = results[needs_onednn], stored(tmp_path / "onednn")[needs_onednn]
    assert found.message.startswith("passes without oneDNN: SIG")
    assert (found.blame, results[in_any_predictor].blame) == ("onednn", None)
    assert cause_of(found) == cause_of(twin)


def test_the_reproducer_runs_the_predictor_with_its_defaults(tmp_path):
    apitest("run", "--case", INTERPOLATE, "--mode", "inference", "--workers", 1, "--out", tmp_path / "run")
    repro = apitest("repro", tmp_path / "run", stored(tmp_path / "run")[INTERPOLATE].id)
    assert repro.returncode == 0, repro.stderr
    assert "create_predictor" in repro.stdout
    assert "mkldnn" not in repro.stdout


def test_openvino_leaves_the_rest_of_the_predictor_alone(tmp_path):
    (model := tmp_path / "model.pdmodel").touch()
    assert openvino_config(model).mkldnn_enabled()
