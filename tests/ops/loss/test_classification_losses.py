import math

import numpy as np
import paddle
import pytest
import torch
import torch.nn.functional as F

from apitest.paddle2torch import convert
from tests.support import assert_status, check, draw_of


def rule(name):
    return convert(f"paddle.nn.functional.{name}")


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("options", [{"label_smoothing": 0.3}, {"weight": randn(5).exp()}])
def test_cross_entropy_with_ignored_labels_agrees_with_torch(options):
    logits, label = 100 * randn(2, 5, 3), torch.tensor([[0, 3, 4], [3, 1, 2]])
    actual = rule("cross_entropy")(logits, label, ignore_index=3, axis=1, **options)
    torch.testing.assert_close(actual, F.cross_entropy(logits, label, ignore_index=3, **options))


def test_soft_labels_scale_the_whole_loss_by_the_expected_weight():
    logits, label, weight = torch.tensor([[0, math.log(3)]]), torch.tensor([[0.5, 0.5]]), torch.tensor([1.0, 5.0])
    loss = rule("cross_entropy")(logits, label, weight, soft_label=True, reduction="none")
    assert loss.tolist() == [[pytest.approx(3 * (math.log(4) + math.log(4 / 3)) / 2)]]


def test_labels_are_classes_and_some_are_ignored():
    case = 'paddle.nn.functional.cross_entropy(Tensor([40, 3],"float32"), Tensor([40],"int64"), ignore_index=255, )'
    assert set(draw_of(case).operands[1].values) == {0, 1, 2, 255}


def test_the_returned_softmax_has_a_gradient():
    def both(logits):
        return rule("softmax_with_cross_entropy")(logits, torch.tensor([[1]]), return_softmax=True)

    assert torch.autograd.gradcheck(both, randn(1, 3).requires_grad_())


@pytest.mark.parametrize("classes", [2, 3, 8, 11])
def test_hsigmoid_is_a_distribution_over_the_classes(classes):
    features = randn(1, 4).expand(classes, 4)
    loss = rule("hsigmoid_loss")(features, torch.arange(classes), classes, randn(classes - 1, 4), randn(classes - 1))
    assert (-loss).exp().sum().item() == pytest.approx(1)


def test_adaptive_log_softmax_is_a_distribution_over_the_classes():
    tails = [[randn(4, 2), randn(2, 3)], [randn(4, 1), randn(1, 4)]]
    adaptive = rule("adaptive_log_softmax_with_loss")
    output, _ = adaptive(randn(1, 4).expand(9, 4), torch.arange(9), randn(4, 4), tails, [2, 5, 9])
    assert output.exp().sum().item() == pytest.approx(1)


def test_margin_losses_agree_with_torch():
    scores, label, weight = randn(2, 4), torch.tensor([3, 0]), randn(4).exp()
    expected = F.multi_margin_loss(scores, label, 2, 0.3, weight)
    torch.testing.assert_close(rule("multi_margin_loss")(scores, label, 2, 0.3, weight), expected)
    lists = torch.tensor([[3, 0, -1, 1], [-1, 2, 1, 0]])
    torch.testing.assert_close(rule("multi_label_margin_loss")(scores, lists), F.multilabel_margin_loss(scores, lists))


def test_margin_cross_entropy_agrees_with_paddles_unfused_operators():
    cosines, label = randn(3, 5).tanh(), torch.tensor([4, 0, 2])
    theirs, indices = paddle.to_tensor(cosines.numpy()), paddle.to_tensor(label.numpy()).unsqueeze(1)
    is_target = paddle.arange(5) == indices
    logits = 8 * paddle.where(is_target, paddle.cos(0.75 * theirs.acos() + 0.5) - 0.25, theirs)
    loss, softmax = rule("margin_cross_entropy")(cosines, label, 0.75, 0.5, 0.25, 8, None, True, None)
    np.testing.assert_allclose(loss, paddle.nn.functional.cross_entropy(logits, indices, reduction="none").numpy())
    np.testing.assert_allclose(softmax, paddle.nn.functional.softmax(logits).numpy())


def test_a_loss_that_is_always_zero_may_be_off_by_rounding_only(plant):
    case = 'paddle.nn.functional.multi_margin_loss(Tensor([13, 1],"float32"), Tensor([13],"int64"), 2, 0.7, )'
    assert_status(case, "pass")
    plant("paddle.nn.functional.multi_margin_loss", lambda real, *args: real(*args) + 1e-4)
    assert_status(case, "mismatch")


@pytest.mark.parametrize(("slope", "is_right"), [(0.0, True), (1.0, True), (1.5, False)])
def test_a_sum_of_many_kinks_may_take_either_slope(plant, slope, is_right):
    def sloped(real, x, label):
        label = label.reshape([-1, 1])
        hinge = 1 - x.take_along_axis(label, 1) + x
        loss = hinge * ((hinge > 0).astype(x.dtype) + slope * (hinge == 0).astype(x.dtype))
        return (loss * (paddle.arange(x.shape[1]) != label).astype(x.dtype)).mean()

    plant("paddle.nn.functional.multi_margin_loss", sloped)
    result = check(
        'paddle.nn.functional.multi_margin_loss(Tensor([4, 300],"float32"), Tensor([4],"int64"), )', "special"
    )
    assert ("gradient" not in result.message + result.detail) == is_right
