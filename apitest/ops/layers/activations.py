"""Activation layers."""

from collections.abc import Mapping
from typing import Any

from apitest.ops.layers.forwarding import Passing, forwards, passes_options
from apitest.ops.objects import Arguments, Forwarding
from apitest.ops.registry import op
from apitest.ops.rules import InvalidCall

for _name in (
    "Hardsigmoid",
    "Hardswish",
    "Mish",
    "ReLU",
    "ReLU6",
    "Sigmoid",
    "Softsign",
    "Swish",
    "Tanh",
    "Tanhshrink",
):
    passes_options(f"nn.functional.{_name.lower()}", f"nn.{_name}")
passes_options("nn.functional.celu", "nn.CELU", alpha=1.0)
passes_options("nn.functional.elu", "nn.ELU", alpha=1.0)
passes_options("nn.functional.gelu", "nn.GELU", approximate=False)
passes_options("nn.functional.glu", "nn.GLU", axis=-1)
passes_options("nn.functional.hardshrink", "nn.Hardshrink", threshold=0.5)
passes_options("nn.functional.hardtanh", "nn.Hardtanh", min=-1.0, max=1.0)
passes_options("nn.functional.leaky_relu", "nn.LeakyReLU", negative_slope=0.01)
passes_options("nn.functional.log_sigmoid", "nn.LogSigmoid")
passes_options("nn.functional.log_softmax", "nn.LogSoftmax", axis=-1)
passes_options("nn.functional.maxout", "nn.Maxout", groups=..., axis=1)
passes_options("nn.functional.selu", "nn.SELU", scale=1.0507009873554805, alpha=1.6732632423543772)
passes_options("nn.functional.silu", "nn.Silu", "nn.SiLU", inplace=False)
passes_options("nn.functional.softmax", "nn.Softmax", axis=-1)
passes_options("compat.nn.functional.softmax", "compat.nn.Softmax", dim=None)
passes_options("nn.functional.softplus", "nn.Softplus", beta=1, threshold=20)
passes_options("nn.functional.softshrink", "nn.Softshrink", threshold=0.5)
passes_options("nn.functional.thresholded_relu", "nn.ThresholdedReLU", threshold=1.0, value=0.0)
op("nn.SiLU", synonym_of="Silu")


@forwards("nn.functional.softmax", "nn.Softmax2D")
class Softmax2D(Forwarding):
    def call(self, state: Mapping[str, Any], x: Any) -> Arguments:
        if x.ndim not in (3, 4):
            raise InvalidCall("x is neither an image nor a batch of them")
        return (x,), {"axis": -3}


@forwards("nn.functional.prelu", "nn.PReLU")
class PReLU(Passing):
    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, weight_attr: Any = None, data_format: str = "NCHW"
    ) -> None:
        self.parameter("_weight", num_parameters, weight_attr)
        self.options = {"data_format": data_format}

    def call(self, state: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Arguments:
        return super().call({"weight": state.get("_weight")}, *args, **kwargs)
