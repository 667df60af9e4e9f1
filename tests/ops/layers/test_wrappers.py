import paddle
import pytest
import torch
from paddle.nn.utils import spectral_norm_hook, weight_norm_hook

from apitest.paddle2torch import convert
from tests.support import assert_status

LINEAR, INPUT = "paddle.nn.Linear(3, 4, )", '(Tensor([2, 3],"float32"), )'
WEIGHT_NORM = f"paddle.nn.utils.weight_norm({LINEAR}, dim=1, )"
REMOVED = f"paddle.nn.utils.remove_weight_norm({WEIGHT_NORM}, )"
SPECTRAL_NORM = f"paddle.nn.utils.spectral_norm({LINEAR}, )"


@pytest.mark.parametrize("layer", [WEIGHT_NORM, REMOVED, SPECTRAL_NORM])
def test_right_wrappers_pass(layer):
    assert_status(layer + INPUT, "pass")


def test_a_weight_that_is_not_computed_again_is_caught(monkeypatch):
    monkeypatch.setattr(weight_norm_hook.WeightNorm, "__call__", lambda self, layer, inputs: None)
    assert "first output" in assert_status(WEIGHT_NORM + INPUT, "mismatch").message


def test_wrapping_that_changes_the_weight_is_caught(monkeypatch):
    real = weight_norm_hook.norm_except_dim
    monkeypatch.setattr(weight_norm_hook, "norm_except_dim", lambda weight, dim: 1.01 * real(weight, dim))
    assert "initial weight" in assert_status(WEIGHT_NORM + INPUT, "mismatch").message


def test_removal_that_changes_the_weight_is_caught(monkeypatch):
    real = weight_norm_hook.WeightNorm.remove

    def faulty(self, layer):
        direction = layer.weight_v.numpy()
        real(self, layer)
        layer.weight.set_value(direction)

    monkeypatch.setattr(weight_norm_hook.WeightNorm, "remove", faulty)
    assert_status(REMOVED + INPUT, "mismatch")


def test_a_power_iteration_in_eval_mode_is_caught(monkeypatch):
    def faulty(self, layer, inputs):
        layer.weight = self.compute_weight(layer, do_power_iteration=True)

    monkeypatch.setattr(spectral_norm_hook.SpectralNorm, "__call__", faulty)
    assert "eval output" in assert_status(SPECTRAL_NORM + INPUT, "mismatch").message


@pytest.mark.parametrize("arguments", ['"kernel"', '"weight", 2'])
def test_a_missing_parameter_or_axis_is_invalid(arguments):
    assert_status(f"paddle.nn.utils.weight_norm({LINEAR}, {arguments}, ){INPUT}", "invalid")


def test_a_wrapped_lstm_passes_once_it_follows_its_weight(monkeypatch):
    real = paddle.nn.LSTM.forward

    def repaired(self, x):
        self._all_weights[1] = self.weight_hh_l0
        return real(self, x)

    monkeypatch.setattr(paddle.nn.LSTM, "forward", repaired)
    layer = 'paddle.nn.utils.weight_norm(paddle.nn.LSTM(2, 3, ), "weight_hh_l0", )'
    assert_status(f'{layer}(Tensor([2, 3, 2],"float32"), )', "pass")


def test_weight_norm_gives_each_column_its_magnitude():
    layer = convert("paddle.nn.Linear")(2, 2, bias_attr=False)
    layer.load({"weight": torch.zeros(2, 2)})
    convert("paddle.nn.utils.weight_norm")(layer, dim=1)
    layer.load({"weight_v": torch.tensor([[3.0, 0], [4, 2]]), "weight_g": torch.tensor([10.0, -1])})
    assert layer(torch.eye(2)).tolist() == [[6, 0], [8, -1]]
    assert list(layer.state_dict()) == ["weight_v", "weight_g"]
