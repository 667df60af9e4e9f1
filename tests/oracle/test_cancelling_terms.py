from contextlib import nullcontext

import pytest
import torch

from apitest.backends.torch.moved_terms import TERM_STEPS, MovedTerms, size_from_moves
from tests.support import assert_status, check

COSINE = "paddle.nn.functional.cosine_similarity"
SPREAD = "special with special values (spread)"


def wrong_gradients(case):
    result = check(case, "special")
    return [line for line in f"{result.message}\n{result.detail}".splitlines() if "): gradient of" in line]


def with_slope(value, x, slope):
    """The same value, with `slope` added to its derivative for each element of `x`."""
    return value + slope * (x - x.detach()).sum()


@pytest.mark.parametrize(("first", "second"), [([1, 3], [1, 3]), ([1, 3, 2], [1, 1, 2])])
def test_a_gradient_that_is_always_zero_may_hold_the_rounding_of_its_terms(first, second):
    assert not wrong_gradients(f'{COSINE}(Tensor({first},"float32"), Tensor({second},"float32"), axis=0, )')


def test_it_may_hold_no_more_than_that(plant):
    plant(COSINE, lambda real, x, y, axis: with_slope(real(x, y, axis=axis), x, 1e-4))
    assert wrong_gradients(f'{COSINE}(Tensor([1, 3],"float32"), Tensor([1, 3],"float32"), axis=0, )')


@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (1.001, "mismatch")])
def test_the_mean_of_two_close_values_may_be_rounded(plant, factor, status):
    plant("paddle.nn.functional.layer_norm", lambda real, *args, **kwargs: real(*args, **kwargs) * factor)
    case = 'paddle.nn.functional.layer_norm(Tensor([3, 1083, 2],"float32"), 2, weight=Tensor([2],"float32"), )'
    assert_status(case, status, SPREAD)


def test_the_gradient_of_two_normalised_values_is_nearly_all_rounding():
    weights = 'weight=Tensor([2],"float32"), bias=Tensor([2],"float32"), '
    assert not wrong_gradients(f'paddle.layer_norm(Tensor([3, 1083, 2],"float32"), 2, {weights})')


def test_a_mean_may_be_rounded_in_the_backward_pass_too():
    case = 'paddle.std(Tensor([2, 3, 89, 2, 2],"float64"), axis=-5, unbiased=False, keepdim=True, )'
    assert_status(case, "pass", "special with special values (offset)")


def test_a_kink_counts_though_float64_rounds_its_sum_off_zero():
    tensors = 'Tensor([1, 4197, 3, 1],"float32"), ' * 3
    case = f'paddle.nn.functional.triplet_margin_with_distance_loss({tensors}reduction="none", )'
    assert_status(case, "pass", "special with special values (ties)")


def test_logit_of_an_integer_does_not_hang_on_how_its_bound_rounds():
    assert_status('paddle.logit(Tensor([93],"int32"), eps=1e-06, )', "pass", "special")


def test_a_forward_pass_has_its_means_moved_but_not_its_maxima():
    x = torch.tensor([300.0, 300.0], dtype=torch.float64)
    with MovedTerms(TERM_STEPS[0], is_backward=False):
        assert (x - x.mean(0)).all()
        assert not (x - x.amax(0)).any()


def sizes(function, *inputs):
    def gradient(mode):
        x = torch.tensor(inputs, dtype=torch.float64, requires_grad=True)
        result = function(x)
        with mode:
            return torch.autograd.grad(result, x)[0].numpy()

    return size_from_moves(gradient(nullcontext()), *(gradient(MovedTerms(step, True)) for step in TERM_STEPS))


def test_terms_that_cancel_are_measured():
    assert sizes(lambda x: (5 * x - x * 5).sum(), 1.0, 300.0) == pytest.approx([5, 5], rel=1e-2)


def test_a_jump_in_the_backward_pass_is_not_taken_for_large_terms():
    assert sizes(lambda x: torch.dist(x, x.detach(), 1), 1.0, 300.0).tolist() == [0, 0]
