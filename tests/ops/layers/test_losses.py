import paddle
import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status

CROSS_ENTROPY = (
    'paddle.nn.CrossEntropyLoss(Tensor([4],"float32"), 1, "sum", )(Tensor([8, 4],"float32"), Tensor([8],"int64"), )'
)
ADAPTIVE = (
    "paddle.nn.AdaptiveLogSoftmaxWithLoss(4, 5, list[2,], div_value=2.0, )"
    '(Tensor([4, 4],"float32"), Tensor([4],"int64"), )'
)


@pytest.mark.parametrize(
    "case",
    [
        CROSS_ENTROPY,
        'paddle.nn.HSigmoidLoss(3, 4, )(Tensor([2, 3],"float32"), Tensor([2, 1],"int64"), )',
        'paddle.nn.CTCLoss(2, )(Tensor([4, 1, 3],"float32"), Tensor([1, 2],"int32"), Tensor([1],"int64"), Tensor([1],"int64"), True, )',
    ],
)
def test_right_layers_pass(case):
    assert_status(case, "pass")


@pytest.mark.parametrize("option", ["weight", "reduction"])
def test_an_option_that_is_not_passed_on_is_caught(plant, option):
    def faulty(real, *args, **options):
        del options[option]
        return real(*args, **options)

    plant("paddle.nn.functional.cross_entropy", faulty)
    assert_status(CROSS_ENTROPY, "mismatch")


def test_the_triplet_loss_uses_its_distance_function():
    layer = convert("paddle.nn.TripletMarginWithDistanceLoss")(lambda x, y: (x - y).abs().sum(-1))
    assert layer(*torch.tensor([[[0.0, 0]], [[3, 4]], [[0, 1]]])).item() == 7


def test_adaptive_softmax_passes_once_it_saves_its_tail_weights(monkeypatch):
    real = paddle.nn.AdaptiveLogSoftmaxWithLoss.__init__

    def repaired(self, *args, **kwargs):
        real(self, *args, **kwargs)
        self.tail_weights = paddle.nn.LayerList([paddle.nn.ParameterList(pair) for pair in self.tail_weights])

    monkeypatch.setattr(paddle.nn.AdaptiveLogSoftmaxWithLoss, "__init__", repaired)
    assert_status(ADAPTIVE, "pass")


def test_adaptive_softmax_predicts_the_likeliest_of_classes_whose_probabilities_sum_to_one():
    layer = convert("paddle.nn.AdaptiveLogSoftmaxWithLoss")(1, 3, [1], div_value=1.0)
    weights = {"head_weight": [[0.0, 1]], "tail_weights.0.0": [[1.0]], "tail_weights.0.1": [[0.0, 1]]}
    layer.load({name: torch.tensor(values) for name, values in weights.items()})
    x = torch.tensor([[-3.0], [3.0]])
    torch.testing.assert_close(layer.log_prob(x).exp().sum(1), torch.ones(2))
    torch.testing.assert_close(layer.predict(x), torch.tensor([0, 2]))
