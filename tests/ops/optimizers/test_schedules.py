import math

import paddle
import pytest

from apitest.paddle2torch import convert
from tests.support import assert_status

LR = paddle.optimizer.lr


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("StepDecay", "0.5, 4"),
        ("StepDecay", "0.5, 1000000000"),
        ("MultiStepDecay", "0.5, list[3,800,]"),
        ("NoamDecay", "512, 4000"),
        ("PolynomialDecay", "0.5, 5, cycle=True"),
        ("LinearWarmup", "paddle.optimizer.lr.ExponentialDecay(0.5, 0.9, ), 4, 0.1, 0.5"),
        ("CyclicLR", "0.1, 0.5, 3, scale_fn=power(0.9, )"),
    ],
)
def test_a_schedule_that_is_off_by_one_step_shows(name, arguments, monkeypatch):
    text = f"paddle.optimizer.lr.{name}({arguments}, )"
    assert_status(text, "pass")
    real = getattr(LR, name).get_lr

    def get_lr(self):
        self.last_epoch += 1
        rate = real(self)
        self.last_epoch -= 1
        return rate

    monkeypatch.setattr(getattr(LR, name), "get_lr", get_lr)
    assert_status(text, "mismatch")


@pytest.mark.parametrize("text", ["StepDecay(0.5, 4, )", "ReduceOnPlateau(0.5, patience=2, )"])
def test_a_state_that_is_not_restored_shows(text, monkeypatch):
    monkeypatch.setattr(LR.LRScheduler, "set_state_dict", lambda self, state: None)
    assert "set state dict" in assert_status(f"paddle.optimizer.lr.{text}", "mismatch").message


def test_an_ignored_last_epoch_shows(monkeypatch):
    real = LR.LRScheduler.__init__
    monkeypatch.setattr(LR.LRScheduler, "__init__", lambda self, rate, last_epoch, verbose: real(self, rate))
    assert "resumed" in assert_status("paddle.optimizer.lr.StepDecay(0.5, 4, )", "mismatch").message


@pytest.mark.parametrize("fault", [{"patience": 3}, {"threshold": 0.0}, {"threshold_mode": "abs"}, {"cooldown": 0}])
def test_the_metrics_make_each_option_of_a_plateau_matter(fault, monkeypatch):
    text = "paddle.optimizer.lr.ReduceOnPlateau(0.5, factor=0.5, patience=2, threshold=0.05, cooldown=1, )"
    assert_status(text, "pass")
    real = LR.ReduceOnPlateau.__init__
    monkeypatch.setattr(LR.ReduceOnPlateau, "__init__", lambda *args, **kwargs: real(*args, **kwargs | fault))
    assert_status(text, "mismatch")


@pytest.mark.parametrize(
    ("name", "arguments", "last_epoch", "right"),
    [
        ("CosineAnnealingDecay", (1.0, 10), 6, (1 + math.cos(0.7 * math.pi)) / 2),
        ("LinearLR", (1.0, 4, 0.5), 2, 0.875),
        ("CosineAnnealingWarmRestarts", (1.0, 2, 2), 9, 0.5),
        ("CosineAnnealingWarmRestarts", (1.0, 1, 10), 110, 1.0),
        ("OneCycleLR", (0.5, 10, 25.0, 0.0, 0.1), -1, 0.5),
    ],
)
def test_the_reference_gives_the_documented_rate_where_paddle_does_not(name, arguments, last_epoch, right):
    assert convert(f"paddle.optimizer.lr.{name}")(*arguments, last_epoch=last_epoch)() == pytest.approx(right)
