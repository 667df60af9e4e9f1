"""Functions that replace a layer's weight by one that is computed before each call."""

from functools import partial

import torch.nn.functional as F

from apitest.ops.convolution.windows_torch import along
from apitest.ops.layers.normalization_torch import as_rows, power_iteration
from apitest.ops.layers.wrappers import kept_axis, row_axis
from apitest.ops.objects_torch import Layer
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.rules import rule


def _weight_of(layer: Layer, name: str) -> Tensor:
    require(name in layer.state and name not in layer.before_forward, f"the layer has no parameter {name!r}")
    return layer.state[name]


@rule("nn.utils.weight_norm")
def weight_norm(layer: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """There is one magnitude for each position along `dim`."""
    weight, axis = _weight_of(layer, name), kept_axis(dim)
    require(axis is None or -weight.ndim <= axis < weight.ndim, f"the weight has no axis {dim}")

    def norms(direction: Tensor) -> Tensor:
        return direction.norm() if axis is None else as_rows(direction, axis).norm(dim=1)

    def scaled(direction: Tensor, magnitude: Tensor) -> Tensor:
        factor = magnitude / norms(direction)
        return direction * (factor if axis is None else along(factor, axis % direction.ndim, direction.ndim))

    layer.before_forward[name] = lambda: scaled(layer.wrapper_state[f"{name}_v"], layer.wrapper_state[f"{name}_g"])
    # The same weight, but that a NaN spreads through its norm.
    setattr(layer, name, scaled(weight, norms(weight)))
    return layer


@rule("nn.utils.remove_weight_norm")
def remove_weight_norm(layer: Layer, name: str = "weight") -> Layer:
    require(f"{name}_g" in layer.wrapper_state, f"weight_norm was not applied to {name!r}")
    weight = layer.before_forward.pop(name)()
    del layer.state[name], layer.wrapper_state[f"{name}_g"], layer.wrapper_state[f"{name}_v"]
    layer.state[name] = weight.detach().requires_grad_()
    return layer


@rule("nn.utils.spectral_norm")
def spectral_norm(
    layer: Layer, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Layer:
    """Only a call in training iterates, and the next goes on from where it ended."""
    require(n_power_iterations > 0, "n_power_iterations must be positive")
    weight, axis = _weight_of(layer, name), row_axis(layer, dim)
    require(0 <= axis < weight.ndim, f"the weight has no axis {axis}")

    def computed() -> Tensor:
        matrix, vectors = as_rows(weight, axis), (layer.wrapper_state[f"{name}_u"], layer.wrapper_state[f"{name}_v"])
        rounds = n_power_iterations if layer.training else 0
        u, v = power_iteration(matrix, *vectors, rounds, partial(F.normalize, dim=0, eps=eps))
        for kept, new in zip(vectors, (u, v), strict=True):
            kept.copy_(new)
        return weight / (u @ matrix @ v)

    layer.wrapper_state[f"{name}_orig"] = weight
    layer.before_forward[name] = computed
    return layer
