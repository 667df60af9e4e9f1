"""Layers that draw a mask."""

from collections.abc import Mapping
from typing import Any

from apitest.ops.layers.forwarding import forwards
from apitest.ops.objects import Arguments, Forwarding


@forwards("nn.functional.dropout", "nn.Dropout")
class Dropout(Forwarding):
    def __init__(self, p: float = 0.5, axis: Any = None, inplace: bool = False, mode: str = "upscale_in_train") -> None:
        self.options = {"p": p, "axis": axis, "inplace": inplace, "mode": mode}

    @property
    def is_random(self) -> bool:
        return self.options["p"] not in (0, 1)

    def call(self, state: Mapping[str, Any], input: Any) -> Arguments:
        return (input,), {"training": self.training, **self.options}
