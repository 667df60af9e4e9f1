"""The layers of `incubate.nn`."""

from collections.abc import Mapping
from typing import Any

from apitest.ops.layers.forwarding import forwards
from apitest.ops.objects import Arguments, Forwarding
from apitest.ops.registry import op

op(
    *(
        f"incubate.nn.Fused{name}"
        for name in (
            "Linear",
            "BiasDropoutResidualLayerNorm",
            "FeedForward",
            "MultiHeadAttention",
            "TransformerEncoderLayer",
            "MultiTransformer",
        )
    ),
    left_out="it has no kernel for the CPU",
)


@forwards("incubate.nn.functional.fused_dropout_add", "incubate.nn.FusedDropoutAdd")
class FusedDropoutAdd(Forwarding):
    def __init__(self, p: float = 0.5, mode: str = "upscale_in_train") -> None:
        self.p, self.mode = p, mode

    @property
    def is_random(self) -> bool:
        return self.p not in (0, 1)

    def call(self, state: Mapping[str, Any], x: Any, y: Any) -> Arguments:
        return (x, y, self.p, self.training, self.mode), {}
