"""The weights of layers that apply many of them in a row."""

import math
from typing import Any

from apitest.ops.objects import LayerInfo


def reach_for(inputs: int) -> float:
    """Narrower for a wide layer, whose gates and softmaxes would otherwise saturate and hide any error."""
    return min(0.75, 2 / math.sqrt(max(inputs, 1)))


def projection(inputs: int, outputs: int, weight_attr: Any, bias_attr: Any) -> LayerInfo:
    """The state of a `Linear` sublayer."""
    layer = LayerInfo()
    layer.parameter("weight", (inputs, outputs), weight_attr, reach_for(inputs))
    layer.parameter("bias", outputs, bias_attr)
    return layer
