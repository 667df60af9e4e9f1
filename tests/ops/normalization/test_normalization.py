import numpy as np
import paddle
import pytest
import torch
import torch.nn.functional as F

from apitest.paddle2torch import convert
from tests.support import assert_status


def rule(name):
    return convert(f"paddle.nn.functional.{name}")


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("mode", [{"training": True}, {"use_global_stats": False}])
def test_batch_norm_tracks_the_biased_variance_with_momentum_on_the_old_value(mode):
    x, mean, variance = (torch.tensor(values, dtype=torch.float64) for values in ([[1], [5]], [10], [20]))
    out = rule("batch_norm")(x, mean, variance, momentum=0.9, epsilon=0, **mode)
    assert out.tolist() == [[-1], [1]]
    np.testing.assert_allclose([mean.item(), variance.item()], [9 + 0.3, 18 + 0.4], rtol=1e-14)


def test_batch_norm_of_one_sample_is_the_bias():
    out = rule("batch_norm")(randn(1, 3), randn(3), torch.ones(3).double(), bias=randn(3), training=True)
    assert torch.equal(out[0], randn(3))


def test_running_statistics_that_are_not_updated_are_caught(plant):
    case = 'paddle.nn.functional.batch_norm(Tensor([9, 3],"float32"), Tensor([3],"float32"), Tensor([3],"float32"), training=True, )'
    assert_status(case, "pass")
    plant("paddle.nn.functional.batch_norm", lambda real, x, mean, var, **rest: real(x, mean, var.clone(), **rest))
    assert "output 3" in assert_status(case, "mismatch").message


def test_group_norm_takes_both_orders_and_both_layouts():
    x, weight, bias = randn(2, 6, 5), randn(6), randn(6) + 1
    expected = F.group_norm(x, 3, weight, bias, 0.1)
    torch.testing.assert_close(rule("group_norm")(x, 3, weight, bias, eps=0.1), expected)
    torch.testing.assert_close(rule("group_norm")(x.mT, 3, 0.1, weight, bias, "NLC").mT, expected)


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("group_norm", [2], [2]),
        ("layer_norm", [3, randn(3)], [[3], randn(3)]),
        ("instance_norm", [None, None, randn(4)], [None, None, randn(4)]),
        ("local_response_norm", [2, 0.3], [2, 0.3]),
        ("normalize", [3, -1, 0.1], [3, -1, 0.1]),
    ],
)
def test_gradient_agrees_with_torchs_fused_operator(name, ours, theirs):
    x = randn(2, 4, 3).requires_grad_()
    outputs = rule(name)(x, *ours), getattr(F, name)(x, *theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out, x, x.detach().cos()) for out in outputs))


def test_rms_norm_agrees_with_paddles_unfused_operators():
    x, weight = randn(2, 3, 5), randn(5)
    rows = paddle.to_tensor(x.numpy())
    inverse = paddle.rsqrt(rows.square().mean(-1, keepdim=True) + 0.125)
    out, invvar = rule("rms_norm")(x, [5], weight, 0.125)
    np.testing.assert_allclose(out, (rows * inverse * paddle.to_tensor(weight.numpy())).numpy())
    np.testing.assert_allclose(invvar, inverse.flatten().numpy())
