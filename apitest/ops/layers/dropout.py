"""Layers that draw numbers in training."""

from collections.abc import Callable
from functools import partial
from typing import Any

from apitest.ops.layers.forwarding import Passing
from apitest.ops.registry import describes


class Masking(Passing):
    with_training = True
    # The axes along which the mask varies; None for all.
    axes: Any = None

    @property
    def is_random(self) -> bool:
        return self.options["p"] not in (0, 1)


class Dropout(Masking):
    def __init__(self, p: float = 0.5, inplace: bool = False, axis: Any = None, mode: str = "upscale_in_train") -> None:
        self.options = {"p": p, "inplace": inplace, "axis": axis, "mode": mode}
        self.axes = axis


class ChannelDropout(Masking):
    def __init__(self, usual_format: str, /, p: float = 0.5, data_format: str = "") -> None:
        self.options = {"p": p, "data_format": data_format or usual_format}
        self.axes = (0, self.options["data_format"].find("C"))


class AlphaDropout(Masking):
    def __init__(self, axes: Any, /, p: float = 0.5) -> None:
        self.options = {"p": p}
        self.axes = axes


@describes("nn.RReLU", forwards_to="paddle.nn.functional.rrelu")
class RReLU(Passing):
    with_training = True

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        self.options = {"lower": lower, "upper": upper}

    @property
    def is_random(self) -> bool:
        return bool(self.options["lower"] != self.options["upper"])


# By short name, each with its function.
DROPOUTS: dict[str, tuple[str, Callable[..., Masking]]] = {
    "nn.Dropout": ("paddle.nn.functional.dropout", Dropout),
    "nn.Dropout2D": ("paddle.nn.functional.dropout2d", partial(ChannelDropout, "NCHW")),
    "nn.Dropout3D": ("paddle.nn.functional.dropout3d", partial(ChannelDropout, "NCDHW")),
    "nn.AlphaDropout": ("paddle.nn.functional.alpha_dropout", partial(AlphaDropout, None)),
    "nn.FeatureAlphaDropout": ("paddle.nn.functional.feature_alpha_dropout", partial(AlphaDropout, (0, 1))),
}
for _name, (_function, _make) in DROPOUTS.items():
    describes(_name, forwards_to=_function)(_make)
