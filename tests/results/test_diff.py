import itertools

import numpy as np
import pytest

from apitest.core.outcome import Outcome
from apitest.core.status import Stage, Status
from apitest.results.changes import ChangedResult, classify
from apitest.results.fingerprint import Fingerprint
from tests.command_line import make_run, result, rows, unary
from tests.reporting import command

CASE = unary("abs")


@pytest.mark.parametrize(
    ("base", "head", "change"),
    [
        ("pass", "pass", None),
        ("crash", "crash", None),
        ("flaky", "flaky", None),
        *[("pass", head, "regressed") for head in ("mismatch", "imprecise", "paddle_error", "crash", "timeout", "unsupported", "invalid")],
        *[(base, "crash", "regressed") for base in ("mismatch", "timeout", "invalid", "no_reference", "unsupported")],
        ("unsupported", "mismatch", "regressed"),
        *[(base, "pass", "fixed") for base in ("mismatch", "imprecise", "paddle_error", "crash", "timeout")],
        ("unsupported", "pass", "new"),
        ("unsupported", "no_reference", "new"),
        *[pair for other in ("flaky", "too_big", "skipped", "oom") for pair in (("pass", other, "spurious"), (other, "crash", "spurious"))],
        ("crash", "mismatch", "changed"),
        ("invalid", "pass", "changed"),
        ("mismatch", "unsupported", "changed"),
        ("pass", "reference_error", "changed"),
    ],
)  # fmt: skip
def test_transitions(base, head, change):
    assert classify(result(CASE, base), result(CASE, head)) == change


def test_every_change_of_status_has_a_class():
    for base, head in itertools.product(Status, Status):
        assert (classify(result(CASE, base), result(CASE, head)) is None) == (base is head)


def test_running_out_of_memory_regresses_only_if_it_repeats():
    assert classify(result(CASE, "pass"), result(CASE, "oom", confirmed=True)) == "regressed"


def test_a_missing_result_or_other_inputs_are_unknown():
    assert classify(None, result(CASE, "crash")) == classify(result(CASE, "pass"), None) == "unknown"
    assert classify(result(CASE, "pass", inputs="a"), result(CASE, "mismatch", inputs="b")) == "unknown"
    assert classify(result(CASE, "pass", inputs="a"), result(CASE, "crash")) == "regressed"


def passing_with(values, returned=None):
    fingerprint = Fingerprint()
    fingerprint.add_outcome(Outcome([values]))
    return result(CASE, "pass", outputs=fingerprint.outputs, sketch=fingerprint.sketch, returned=returned)


def test_drift_has_a_size():
    values = np.linspace(1, 2, 1000)
    base, head = passing_with(values), passing_with(values * (1 + 3e-9))
    assert classify(base, passing_with(values.copy())) is None
    assert ChangedResult(classify(base, head), base, head).size == pytest.approx(3e-9, rel=1e-3)


def test_one_changed_bit_is_drift():
    values = np.linspace(1, 2, 1000, dtype=np.float32)
    changed = values.copy()
    changed[777] = np.nextafter(changed[777], np.float32(9))
    assert classify(passing_with(values), passing_with(changed)) == "drift"


def test_a_changed_return_is_drift():
    base, head = passing_with(np.ones(3), "none"), passing_with(np.ones(3), "argument")
    changed = ChangedResult(classify(base, head), base, head)
    assert (changed.change, changed.explanation) == ("drift", "what the call returns changed from none to argument")


def test_a_wrong_gradient_that_becomes_a_wrong_output_shows():
    base, head = (result(CASE, "mismatch", stage=stage) for stage in (Stage.BACKWARD, Stage.FORWARD))
    assert classify(base, head) == "drift"


def runs(tmp_path, pairs):
    for side, name in enumerate(("base", "head")):
        yield make_run(
            tmp_path / name, [result(unary("abs", n), pair[side]) for n, pair in enumerate(pairs) if pair[side]]
        )


@pytest.mark.parametrize(
    ("pairs", "exit_status"),
    [
        ([("pass", "pass"), ("crash", "pass"), ("mismatch", "mismatch")], 0),
        ([("pass", "mismatch"), ("pass", None)], 1),
        ([("pass", "pass"), (None, "pass")], 3),
        ([("pass", "pass")] * 99 + [("pass", "too_big")], 0),
        ([("pass", "pass")] * 98 + [("pass", "too_big"), ("crash", "reference_error")], 3),
    ],
)
def test_exit_status(tmp_path, pairs, exit_status):
    assert command("diff", *runs(tmp_path, pairs)).returncode == exit_status


def test_json_has_one_row_for_each_change(tmp_path):
    pairs = [("pass", "crash"), ("pass", "pass"), (None, "pass"), ("timeout", None), ("mismatch", "pass")]
    changes = rows(command("diff", *runs(tmp_path, pairs), "--json").stdout)
    assert {row["case"]: (row["change"], row["base"], row["head"]) for row in changes} == {
        unary("abs", 0): ("regressed", "pass", "crash"),
        unary("abs", 2): ("unknown", None, "pass"),
        unary("abs", 3): ("unknown", "timeout", None),
        unary("abs", 4): ("fixed", "mismatch", "pass"),
    }
    assert all({"id", "api", "mode", "variation"} <= set(row) for row in changes)
