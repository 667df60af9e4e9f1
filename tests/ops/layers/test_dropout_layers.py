"""Layers that draw numbers: their mode, and whether their noise is a plausible sample."""

import paddle
import pytest
from paddle.nn import functional as F

from tests.support import assert_status

ROWS = 'Tensor([64, 64],"float32")'
DROPOUT = f"paddle.nn.Dropout(0.25, )({ROWS}, )"
RRELU = f"paddle.nn.RReLU(0.25, 0.75, )({ROWS}, )"
CHANNELS = 'paddle.nn.Dropout2D(0.5, )(Tensor([16, 16, 2, 2],"float32"), )'
ALPHA = f"paddle.nn.AlphaDropout(0.25, )({ROWS}, )"
IN_PLACE = f"paddle.nn.Dropout(0.25, inplace=True, )({ROWS}, )"


@pytest.mark.parametrize("case", [DROPOUT, RRELU, CHANNELS, ALPHA, IN_PLACE, RRELU.replace("0.75", "0.2500001")])
def test_right_noise_passes(case):
    assert_status(case, "pass")


@pytest.mark.parametrize("mode", [True, False])
@pytest.mark.parametrize(
    ("name", "case"), [("Dropout", DROPOUT), ("RReLU", RRELU), ("Dropout2D", CHANNELS), ("AlphaDropout", ALPHA)]
)
def test_an_ignored_mode_is_caught(monkeypatch, name, case, mode):
    forward = getattr(paddle.nn, name).forward

    def in_one_mode(self, x):
        self.training = mode
        return forward(self, x)

    monkeypatch.setattr(getattr(paddle.nn, name), "forward", in_one_mode)
    assert_status(case, "mismatch")


def reseeded(x):
    paddle.seed(1)
    return F.dropout(x, 0.25)


@pytest.mark.parametrize(
    ("name", "case", "in_training", "message"),
    [
        ("Dropout", DROPOUT, lambda x: F.dropout(x, 0.35, mode="downscale_in_infer") / 0.75, "at the rate 0.25"),
        ("Dropout", DROPOUT, reseeded, "the same mask"),
        ("Dropout", IN_PLACE, lambda x: F.dropout(x, 0.25), ""),
        ("Dropout2D", CHANNELS, lambda x: F.dropout(x, 0.5, axis=1), "along axis 0"),
        ("RReLU", RRELU, lambda x: F.rrelu(x, 0.25, 0.6), "not uniform"),
    ],
)
def test_wrong_noise_is_caught(monkeypatch, name, case, in_training, message):
    forward = getattr(paddle.nn, name).forward
    monkeypatch.setattr(
        getattr(paddle.nn, name), "forward", lambda self, x: in_training(x) if self.training else forward(self, x)
    )
    assert message in assert_status(case, "mismatch").message
