import math

import paddle
import pytest

from apitest.backends.torch import reference
from tests.support import assert_status


@pytest.fixture
def runs(monkeypatch):
    """The draw of each run of the rule, with its options."""
    seen, real = [], reference.run

    def run(draw, *args, **options):
        seen.append((draw, options))
        return real(draw, *args, **options)

    monkeypatch.setattr(reference, "run", run)
    return seen


@pytest.mark.parametrize(("wrong", "has_neighbours"), [(math.nan, False), (7.0, True)])
def test_no_neighbour_is_asked_about_a_nan_without_a_sum(plant, runs, wrong, has_neighbours):
    plant(
        "paddle.sin", lambda real, x: paddle.where(paddle.arange(5) == 2, real(x) - real(x).detach() + wrong, real(x))
    )
    result = assert_status('paddle.sin(Tensor([5],"float32"), )', "mismatch")
    assert "1 of 5 elements" in result.message
    assert any(options.get("nudge") for _, options in runs) == has_neighbours


def test_the_draws_of_a_variation_share_their_other_draws(plant, runs):
    plant("paddle.sin", lambda real, x: real(x) + 0.01)
    result = assert_status('paddle.sin(Tensor([5],"float32"), )', "mismatch", "special")
    others = [(draw.key, bool(draw.differentiated)) for draw, _ in runs if not draw.special]
    assert len(result.failing_draws) > len(others) == len(set(others)) > 0
