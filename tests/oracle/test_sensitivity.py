"""Judging a model's outputs by its own runs with nudged inputs."""

import numpy as np
import pytest

from apitest.oracle.sensitivity import judge_outputs

rng = np.random.default_rng(0)
X, W = rng.uniform(-1, 1, (40, 4000)).astype("float32"), rng.uniform(-1, 1, (4000, 30)).astype("float32")


def nudged(values, ulps, seed):
    signs = np.random.default_rng(seed).choice([-1, 1], values.shape)
    return (values * (1 + signs * ulps * 2.0**-23)).astype("float32")


def judged(actual, model, inputs=X):
    return judge_outputs([actual], [model(inputs)], lambda ulps, seed: [model(nudged(inputs, ulps, seed))])


def test_another_order_of_summing_passes():
    in_a_loop = np.cumsum(X[:, :, None] * W, axis=1, dtype="float32")[:, -1]
    verdict = judged(in_a_loop, lambda x: x @ W)
    assert verdict.status == "pass"
    assert verdict.error > 0


@pytest.mark.parametrize("fault", [1e-3, np.nan])
def test_one_wrong_element_is_found(fault):
    actual = X @ W
    actual[3, 4] += fault * 20
    verdict = judged(actual, lambda x: x @ W)
    assert (verdict.status, verdict.reason.count, verdict.reason.worst.position) == ("mismatch", 1, (3, 4))


def test_an_index_may_differ_only_at_a_tie():
    scores = np.array([[0.3, 0.3]] + [[0.1, 0.2]] * 9, "float32")

    def neighbour(ulps, seed):
        return [(scores * [1, 1 + ulps * 2.0**-23]).argmax(1)]

    assert judge_outputs([np.ones(10, int)], [scores.argmax(1)], neighbour).status == "pass"
    assert judge_outputs([np.zeros(10, int)], [scores.argmax(1)], neighbour).status == "mismatch"


def test_what_rounding_decides_has_no_verdict():
    assert judged(np.cos(X * 1e8), lambda x: np.sin(x * 1e8)).status != "pass"
    assert judged(X * np.nan, lambda x: x * np.nan).status == "no_reference"


def test_a_wrong_form_is_found():
    assert "shape is [39, 4000]" in judged(X[1:], lambda x: x).message
    assert "dtype is float64" in judged(X.astype(float), lambda x: x).message
