"""The activation layer that accepts less than its function does."""

from typing import Any

from apitest.ops.layers.activations import Softmax2D
from apitest.ops.layers.forwarding_torch import ForwardingLayer, register_reference
from apitest.ops.rule_arguments import Tensor, require


class ChannelSoftmax(ForwardingLayer):
    def forward(self, x: Tensor) -> Any:
        require(x.ndim in (3, 4), "x is neither an image nor a batch of them")
        return super().forward(x)


register_reference("nn.Softmax2D", "paddle.nn.functional.softmax", Softmax2D, ChannelSoftmax)
