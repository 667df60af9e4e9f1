"""The block of layers in `paddle.vision.ops`."""

from typing import Any

from apitest.ops.layers import vision
from apitest.ops.layers.containers_torch import Sequential
from apitest.ops.rules import rule
from apitest.paddle2torch.converter import convert


@rule("vision.ops.ConvNormActivation")
class ConvNormActivation(Sequential):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        info = vision.ConvNormActivation(*args, **kwargs)
        norm = [convert("paddle.nn.BatchNorm2D")(info.conv_arguments[1])] if info.has_norm else []
        activation = [convert("paddle.nn.ReLU")()] if info.has_activation else []
        super().__init__(convert("paddle.nn.Conv2D")(*info.conv_arguments), *norm, *activation)
