"""The layer that calls no function at all."""

from typing import Any

from apitest.ops.objects_torch import Layer
from apitest.ops.rules import rule


@rule("nn.Identity")
class Identity(Layer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Paddle documents that it takes any arguments and uses none."""

    def forward(self, input: Any) -> Any:
        return input
