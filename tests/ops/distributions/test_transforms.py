import math

import paddle
import pytest
import torch

from apitest.paddle2torch import convert
from tests.ops.distributions.cases import case
from tests.support import assert_status


def make(name, *args):
    return convert(f"paddle.distribution.{name}Transform")(*args)


@pytest.mark.parametrize(
    "text",
    [
        "AffineTransform(f[3], f[2, 1]).inverse_shape(list[4,1,1,])",
        "AffineTransform(f[], f[]).forward_log_det_jacobian(f[3])",
        "AbsTransform().inverse(f[3])",
        "StickBreakingTransform().inverse_log_det_jacobian(f[2, 5])",
        "StackTransform(list[ExpTransform(),TanhTransform(),], 1).inverse(f[4, 2])",
        "ChainTransform(list[ReshapeTransform(list[2,3,], list[6,]),StickBreakingTransform(),]).inverse(f[4, 7])",
        "TransformedDistribution(Uniform(f[3], f[3]), list[SigmoidTransform(),]).log_prob(f[2, 3])",
    ],
)
def test_a_right_transform_passes_on_finite_values(text):
    assert not assert_status(case(text), "pass").remark


@pytest.mark.parametrize(
    "text",
    [
        "TanhTransform().forward_log_det_jacobian(f[3])",
        "TanhTransform().inverse_log_det_jacobian(f[3])",
        "TransformedDistribution(Normal(0.0, 1.0), list[TanhTransform(),]).log_prob(f[3])",
    ],
)
def test_a_wrong_log_det_is_caught(monkeypatch, text):
    tanh = paddle.distribution.TanhTransform
    right = tanh._forward_log_det_jacobian
    monkeypatch.setattr(tanh, "_forward_log_det_jacobian", lambda self, x: 1.01 * right(self, x))
    assert_status(case(text), "mismatch")


@pytest.mark.parametrize(
    "build",
    [
        lambda: make("StickBreaking"),
        lambda: make("Independent", make("Affine", torch.tensor([1.0]), torch.tensor([-2.0])), 1),
        lambda: make("Chain", [make("Affine", torch.tensor(1.0), torch.tensor(2.0)), make("StickBreaking")]),
        lambda: make("Independent", make("Stack", [make("Exp"), make("Tanh"), make("Sigmoid")]), 1),
    ],
)
def test_the_reference_s_log_det_is_that_of_its_jacobian(build):
    transform, x = build(), torch.tensor([0.3, -1.2, 0.8], dtype=torch.float64)
    jacobian = torch.autograd.functional.jacobian(transform.forward, x)[:3]
    assert transform.forward_log_det_jacobian(x).item() == pytest.approx(jacobian.slogdet()[1].item())
    torch.testing.assert_close(transform.inverse(transform.forward(x)), x)


def test_the_reference_is_right_where_paddle_is_not():
    assert make("Chain", [make("Reshape", [2, 3], [6]), make("StickBreaking")]).inverse_shape([4, 7]) == (4, 2, 3)
    assert make("Reshape", [], [1]).forward_shape([3]) == (3, 1)
    rows = make("Softmax").forward(torch.tensor([[200.0, 201.0], [0.0, 1.0]]))
    assert rows[:, 0].tolist() == pytest.approx([1 / (1 + math.e)] * 2)
    assert make("StickBreaking").forward_log_det_jacobian(torch.tensor([40.0, 0.0])).item() == pytest.approx(-80)
