"""Normalising layers."""

from collections.abc import Mapping
from typing import Any

from apitest.ops.layers.forwarding import forwards
from apitest.ops.objects import Arguments, Forwarding


@forwards("nn.functional.batch_norm", "nn.BatchNorm1D")
class BatchNorm(Forwarding):
    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
    ) -> None:
        self.parameter("weight", num_features, weight_attr, is_at_least_float32=True)
        self.parameter("bias", num_features, bias_attr, is_at_least_float32=True)
        self.buffer("_mean", num_features, is_at_least_float32=True)
        self.buffer("_variance", num_features, is_at_least_float32=True)
        self.options = {
            "momentum": momentum,
            "epsilon": epsilon,
            "data_format": data_format,
            "use_global_stats": use_global_stats,
        }

    def call(self, state: Mapping[str, Any], input: Any) -> Arguments:
        tensors = (input, state["_mean"], state["_variance"], state.get("weight"), state.get("bias"))
        return tensors, {"training": self.training, **self.options}
