"""Layers that draw numbers in training."""

from functools import partial
from typing import Any

from apitest.ops.layers.forwarding import Passing, forwards


class Masking(Passing):
    with_training = True

    @property
    def is_random(self) -> bool:
        return self.options["p"] not in (0, 1)


@forwards("nn.functional.dropout", "nn.Dropout")
class Dropout(Masking):
    def __init__(self, p: float = 0.5, inplace: bool = False, axis: Any = None, mode: str = "upscale_in_train") -> None:
        self.options = {"p": p, "inplace": inplace, "axis": axis, "mode": mode}


class ChannelDropout(Masking):
    def __init__(self, usual_format: str, /, p: float = 0.5, data_format: str = "") -> None:
        self.options = {"p": p, "data_format": data_format or usual_format}


forwards("nn.functional.dropout2d", "nn.Dropout2D")(partial(ChannelDropout, "NCHW"))
forwards("nn.functional.dropout3d", "nn.Dropout3D")(partial(ChannelDropout, "NCDHW"))


@forwards("nn.functional.alpha_dropout", "nn.AlphaDropout")
@forwards("nn.functional.feature_alpha_dropout", "nn.FeatureAlphaDropout")
class AlphaDropout(Masking):
    def __init__(self, p: float = 0.5) -> None:
        self.options = {"p": p}


@forwards("nn.functional.rrelu", "nn.RReLU")
class RReLU(Passing):
    with_training = True

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        self.options = {"lower": lower, "upper": upper}

    @property
    def is_random(self) -> bool:
        return bool(self.options["lower"] != self.options["upper"])
