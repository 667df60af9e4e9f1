"""The choice rules of samplers, initializers and dropouts, and the rules where Paddle 3.3.1 is wrong."""

import math

import numpy as np
import paddle
import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status, check

MATRIX = 'Tensor([128, 128],"float32")'
SPARSE = f"paddle.nn.init.sparse_({MATRIX}, 0.3, std=0.5, )"


def first_set_to(value):
    def fault(real, *args, **kwargs):
        result = real(*args, **kwargs)
        target = args[0] if result is None else result
        values = target.numpy().copy()
        values.flat[0] = value
        with paddle.no_grad():
            paddle.assign(paddle.to_tensor(values), target)
        return result

    return fault


@pytest.mark.parametrize(
    ("case", "value"),
    [
        ("paddle.uniform(list[128,128,], min=2.0, max=3.0, )", 3.001),
        ("paddle.randn(list[128,128,], )", 12.0),
        (f"paddle.normal({MATRIX}, {MATRIX}, )", 40.0),
        (f"paddle.normal_({MATRIX}, 5.0, 0.1, )", 0.0),
        (f"paddle.log_normal({MATRIX}, 0.5, )", -0.1),
        (f"paddle.Tensor.exponential_({MATRIX}, )", -1e-9),
        (f"paddle.cauchy_({MATRIX}, )", math.nan),
        (f"paddle.standard_gamma({MATRIX}, )", -0.1),
        (f"paddle.randint_like({MATRIX}, 2, 7, )", 2.5),
        (f"paddle.Tensor.random_({MATRIX}, 7, )", 7.0),
        ("paddle.randperm(16384, )", 16384),
        (f"paddle.bernoulli({MATRIX}, )", 2.0),
        (f'paddle.binomial(Tensor([128, 128],"int64"), {MATRIX}, )', 61),
        (f"paddle.poisson({MATRIX}, )", 0.5),
        (f"paddle.multinomial({MATRIX}, 64, )", 128),
        (f"paddle.nn.functional.gumbel_softmax({MATRIX}, )", 0.9),
        (f"paddle.nn.functional.rrelu({MATRIX}, )", 0.0),
        (f"paddle.nn.functional.alpha_dropout({MATRIX}, )", 9.0),
        (f"paddle.nn.functional.feature_alpha_dropout({MATRIX}, )", 9.0),
        (f"paddle.nn.functional.dropout1d({MATRIX}, )", 9.0),
        (f"paddle.incubate.nn.functional.fused_dropout_add({MATRIX}, {MATRIX}, )", 9.0),
        (f"paddle.nn.init.normal_({MATRIX}, 0.0, 0.1, )", 1.0),
        (f"paddle.nn.init.trunc_normal_({MATRIX}, )", 2.001),
        (f"paddle.nn.init.kaiming_uniform_({MATRIX}, )", 0.22),
        (f"paddle.nn.init.kaiming_normal_({MATRIX}, )", 1.2),
        (f"paddle.nn.init.xavier_uniform_({MATRIX}, )", 0.16),
        (f"paddle.nn.init.xavier_normal_({MATRIX}, )", 0.9),
        (f"paddle.nn.init.orthogonal_({MATRIX}, )", 0.5),
    ],
)
def test_paddles_sample_passes_and_one_impossible_value_does_not(plant, case, value):
    assert_status(case, "pass")
    plant(case.partition("(")[0], first_set_to(value))
    assert_status(case, "mismatch")


def test_a_category_is_not_chosen_twice(plant):
    plant("paddle.multinomial", lambda real, x, count: real(x, count, replacement=True))
    assert "twice" in assert_status(f"paddle.multinomial({MATRIX}, 64, )", "mismatch").message


def test_geometric_counts_trials(plant):
    sample = convert("paddle.geometric_")(torch.empty(20000), 0.25)
    assert [(sample == count).float().mean() for count in (1, 2)] == pytest.approx([0.25, 0.1875], abs=0.02)
    case = f"paddle.geometric_({MATRIX}, 0.25, )"
    plant("paddle.geometric_", lambda real, x, p: x.scale_(0).add_(real(paddle.empty(x.shape), p).ceil()))
    assert_status(case, "pass")
    plant("paddle.geometric_", lambda real, x, p: real(x, p).scale_(1, 0.5))
    assert_status(case, "mismatch")


@pytest.mark.parametrize("hard", [False, True])
def test_gumbel_softmax_has_the_gradient_of_its_formula(plant, hard):
    def composed(real, x, temperature, hard):
        soft = paddle.nn.functional.softmax((x - (-paddle.rand(x.shape).log()).log()) / temperature)
        return (soft == soft.max(-1, keepdim=True)).astype(x.dtype) + (soft - soft.detach()) if hard else soft

    case = f'paddle.nn.functional.gumbel_softmax(Tensor([512, 8],"float32"), 2.0, {hard}, )'
    plant("paddle.nn.functional.gumbel_softmax", composed)
    assert_status(case, "pass")
    plant("paddle.nn.functional.gumbel_softmax", lambda real, x, *args: real(2 * x - x.detach(), *args))
    assert "gradient" in assert_status(case, "mismatch").message


def test_class_centers_must_hold_the_labels(plant):
    def seeded(real, label, classes, samples):
        positive, remapped = np.unique(label.numpy(), return_inverse=True)
        shuffled = paddle.randperm(classes).numpy()
        centers = np.concatenate([positive, shuffled[~np.isin(shuffled, positive)]])[:samples]
        return paddle.to_tensor(remapped), paddle.to_tensor(centers)

    case = 'paddle.nn.functional.class_center_sample(Tensor([500],"int64"), 5000, 2000, )'
    plant("paddle.nn.functional.class_center_sample", seeded)
    assert_status(case, "pass")
    plant("paddle.nn.functional.class_center_sample", lambda real, *args: [part.flip(0) for part in real(*args)])
    assert "its own class" in assert_status(case, "mismatch").message


@pytest.mark.parametrize(("reach", "status"), [(1.0, "pass"), (1.2, "mismatch")])
def test_top_p_sampling_keeps_to_the_nucleus(plant, reach, status):
    def composed(real, x, ps):
        ordered, order = paddle.topk(x, x.shape[1])
        is_kept = ordered.cumsum(1) - ordered < reach * ps[:, None]
        chosen = order.take_along_axis(paddle.multinomial(ordered * is_kept.astype(x.dtype)), 1)
        return x.take_along_axis(chosen, 1), chosen

    plant("paddle.Tensor.top_p_sampling", composed)
    assert_status('paddle.Tensor.top_p_sampling(Tensor([4096, 6],"float32"), Tensor([4096],"float32"), )', status)


def test_a_dropout1d_mask_differs_between_samples():
    kept = convert("paddle.nn.functional.dropout1d")(torch.ones(2, 200, 3)) != 0
    assert (kept == kept[..., :1]).all()
    assert (kept[0] != kept[1]).any()


def test_fans_follow_paddles_layout_of_a_linear_weight():
    weight = convert("paddle.nn.init.kaiming_normal_")(torch.empty(50, 800))
    assert weight.std() == pytest.approx(math.sqrt(2 / 50), rel=0.03)


@pytest.mark.skipif(hasattr(paddle.nn.init, "sparse_"), reason="this build has it")
def test_sparse_is_unsupported_where_paddle_lacks_it():
    assert_status(SPARSE, "unsupported")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (None, None),
        ("floor", "38 zeros, expected 39"),
        ("one more", "40 zeros, expected 39"),
        ("by rows", "zeros, expected 39"),
        ("same rows", "wrong distribution"),
        ("std", "wrong distribution"),
    ],
)
def test_sparse_on_a_planted_implementation(monkeypatch, fault, words):
    def sparse_(tensor, sparsity, std=0.01):
        rows, columns = tensor.shape
        zeros = math.ceil(sparsity * rows) + {"floor": -1, "one more": 1}.get(fault, 0)
        ranks = paddle.rand([rows, 1 if fault == "same rows" else columns]).argsort(int(fault == "by rows"))
        values = paddle.randn(tensor.shape) * std * (1.2 if fault == "std" else 1)
        return tensor.copy_(values * (ranks >= zeros).astype(tensor.dtype))

    monkeypatch.setattr(paddle.nn.init, "sparse_", sparse_, raising=False)
    result = check(SPARSE)
    assert result.status == ("mismatch" if fault else "pass"), result.message
    assert not fault or words in result.message


@pytest.mark.parametrize("shape", [[5, 3], [2, 3, 2]])
def test_a_complex_orthogonal_matrix_is_unitary(shape):
    matrix = convert("paddle.nn.init.orthogonal_")(torch.empty(shape, dtype=torch.complex128), 2).flatten(1)
    assert matrix.imag.all()
    assert torch.linalg.svdvals(matrix).tolist() == pytest.approx([2] * min(matrix.shape))
    assert_status(f'paddle.nn.init.orthogonal_(Tensor({shape},"complex64"), )', "pass")
