"""The range of the weights of layers that apply many of them in a row."""

import math


def reach_for(inputs: int) -> float:
    """Narrower for a wide layer, whose gates and softmaxes would otherwise saturate and hide any error."""
    return min(0.75, 2 / math.sqrt(max(inputs, 1)))
