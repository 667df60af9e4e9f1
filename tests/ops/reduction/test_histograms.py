import numpy as np
import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status

POINTS = np.random.default_rng(0).uniform(-2, 2, (60, 2))
WEIGHTS = np.linspace(1, 2, 60)


@pytest.mark.parametrize("density", [False, True])
def test_histogram_agrees_with_numpy(density):
    result = convert("paddle.histogram")(torch.tensor(POINTS[:, 0]), 5, -1, 1.5, torch.tensor(WEIGHTS), density)
    np.testing.assert_allclose(result, np.histogram(POINTS[:, 0], 5, (-1, 1.5), density, WEIGHTS)[0], rtol=1e-5)


def test_limits_keep_their_fractions_for_integers():
    assert convert("paddle.histogram")(torch.tensor([0, 2, 8]), 4, 0.5, 8.5).tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("bins", [[3, 4], [np.array([-1, 0.2, 1]), np.array([-3, 0, 0.5, 1.5])]])
def test_histogramdd_agrees_with_numpy(bins):
    given = [entry if isinstance(entry, int) else torch.tensor(entry) for entry in bins]
    totals, edges = convert("paddle.histogramdd")(torch.tensor(POINTS), given, None, True, torch.tensor(WEIGHTS))
    expected, expected_edges = np.histogramdd(POINTS, bins, density=True, weights=WEIGHTS)
    np.testing.assert_allclose(totals, expected)
    np.testing.assert_allclose(torch.cat(edges), np.concatenate(expected_edges))


def test_no_values_leave_the_dtype_alone():
    assert convert("paddle.histogram")(torch.ones(0), 3).dtype == torch.int64
    assert convert("paddle.bincount")(torch.ones(0, dtype=torch.int64), torch.ones(0), 3).dtype == torch.float32


def test_bins_closed_on_the_wrong_side_are_caught(plant):
    plant("paddle.histogram", lambda real, x, bins, low, high: real(-x, bins, -high, -low).flip(0))
    assert_status('paddle.histogram(Tensor([99],"float32"), 8, -1, 3, )', "mismatch")
