"""Layers made of layers."""

from typing import Any

from apitest.ops.layers.containers import named_layers
from apitest.ops.objects_torch import Layer
from apitest.ops.rule_arguments import require
from apitest.ops.rules import rule


@rule("nn.Sequential")
class Sequential(Layer):
    def __init__(self, *layers: Any) -> None:
        self.children.update(named_layers(layers))
        require(all(isinstance(layer, Layer) for layer in self.children.values()), "a Sequential holds only layers")

    def forward(self, input: Any) -> Any:
        for layer in self.children.values():
            input = layer(input)
        return input
