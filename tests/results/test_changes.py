"""Laws of the classes of change, on seeded random results."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from apitest.core.outcome import Outcome
from apitest.core.status import FINDINGS, Stage, Status
from apitest.results.changes import ChangedResult, classify
from apitest.results.diff import Diff
from apitest.results.fingerprint import Fingerprint
from apitest.results.known import Known
from apitest.results.run import Run
from apitest.results.store import read_store
from tests.command_line import make_run, result, unary

times = st.fixed_dictionaries({"forward": st.floats(1e-7, 10), "forward_noise": st.floats(0, 1), "yardstick": st.floats(1e-4, 2e-4)})  # fmt: skip
results = st.builds(
    result,
    st.just(unary("abs")),
    st.sampled_from(Status) | st.just(Status.PASS),
    stage=st.sampled_from([Stage.FORWARD, Stage.BACKWARD]),
    inputs=st.sampled_from([None, "a", "a", "b"]),
    outputs=st.sampled_from([None, "c", "d"]),
    returned=st.sampled_from([None, "none", "argument"]),
    confirmed=st.booleans(),
    measures=st.none() | times | st.fixed_dictionaries({"peak": st.integers(0, 10**6)}),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(results, results)
def test_laws_of_one_pair(base, head):
    forth, back = classify(base, head), classify(head, base)
    assert classify(base, replace(base)) is None
    for symmetric in ("unknown", "spurious", "drift"):
        assert (forth == symmetric) == (back == symmetric)
    if forth == "fixed":
        assert back == "regressed"
    if base.status is Status.PASS and head.status in FINDINGS:
        assert forth in ("regressed", "unknown")
    if forth:
        changed = ChangedResult(forth, base, head)
        assert isinstance(changed.explanation, str)
        assert changed.size is None or changed.size >= -1


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.none() | results, st.none() | results), max_size=12))
def test_a_diff_of_two_stores_holds_exactly_the_pairs_that_changed(tmp_path_factory, drawn):
    pairs = [[side and replace(side, case=unary("abs", n)) for side in pair] for n, pair in enumerate(drawn) if any(pair)]  # fmt: skip
    folder = tmp_path_factory.mktemp("pair")
    folders = [make_run(folder / str(side), [pair[side] for pair in pairs if pair[side]]) for side in (0, 1)]
    with read_store(folders[0]) as base, read_store(folders[1]) as head:
        found = sorted(
            (changed.either.case, changed.change) for changed in Diff(Run(base, Known()), Run(head, Known())).changes()
        )
    assert found == sorted(((pair[0] or pair[1]).case, classify(*pair)) for pair in pairs if classify(*pair))


def test_drift_must_exceed_a_builds_own_spread():
    def passing(scale, spread):
        fingerprint = Fingerprint()
        fingerprint.add_outcome(Outcome([np.linspace(1, 2, 100) * scale]))
        return result(unary("abs"), "pass", outputs=fingerprint.outputs, sketch=fingerprint.sketch, measures={"spread": spread})  # fmt: skip

    assert classify(passing(1, 1e-7), passing(1 + 2e-7, 0.0)) is None
    assert classify(passing(1, 1e-7), passing(1 + 1e-5, 1e-7)) == "drift"
    assert classify(passing(1, 0.0), passing(1 + 2e-7, 0.0)) == "drift"
