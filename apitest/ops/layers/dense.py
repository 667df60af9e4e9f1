"""Layers with a matrix of weights."""

from collections.abc import Mapping
from typing import Any

from apitest.ops.layers.forwarding import forwards
from apitest.ops.objects import Arguments, Forwarding


@forwards("nn.functional.linear", "nn.Linear")
class Linear(Forwarding):
    def __init__(self, in_features: int, out_features: int, weight_attr: Any = None, bias_attr: Any = None) -> None:
        self.parameter("weight", [in_features, out_features], weight_attr)
        self.parameter("bias", [out_features], bias_attr)

    def call(self, state: Mapping[str, Any], input: Any) -> Arguments:
        return (input, state["weight"], state.get("bias")), {}
