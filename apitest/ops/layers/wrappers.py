"""Functions that replace a layer's weight by one that is computed before each call."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from apitest.ops.builtins import builtin
from apitest.ops.layers.normalization import NO_SPECIAL_DIRECTION, declare_singular_vectors
from apitest.ops.objects import LayerInfo, State
from apitest.ops.registry import describes, op

# The functions of the layers whose weight has the outputs on its second axis.
_OUTPUTS_SECOND = tuple(
    f"paddle.nn.functional.{name}" for name in ("linear", "conv1d_transpose", "conv2d_transpose", "conv3d_transpose")
)


def kept_axis(dim: int | None) -> int | None:
    """The axis that `weight_norm` leaves out of the norm. As in torch, -1 stands for None."""
    return None if dim == -1 else dim


def row_axis(layer: object, dim: int | None) -> int:
    """The axis of the weight that `spectral_norm` takes for the rows of a matrix."""
    return int(getattr(layer, "function", "") in _OUTPUTS_SECOND) if dim is None else dim


@describes("nn.utils.weight_norm", no_special=NO_SPECIAL_DIRECTION)
def weight_norm(layer: LayerInfo, name: str = "weight", dim: int | None = 0) -> LayerInfo:
    weight, axis = layer.state[name], kept_axis(dim)
    magnitudes = () if axis is None else (weight.shape[axis],)
    del layer.state[name]
    fields: dict[str, Any] = {"dtype": weight.dtype, "is_at_least_float32": weight.is_at_least_float32}
    layer.state[f"{name}_v"] = State(weight.shape, -0.75, 0.75, **fields)
    layer.state[f"{name}_g"] = State(magnitudes, -1.5, 1.5, **fields)
    layer.computed[name] = layer.state[f"{name}_v"]
    return layer


@describes("nn.utils.remove_weight_norm")
def remove_weight_norm(layer: LayerInfo, name: str = "weight") -> LayerInfo:
    """The weight is not drawn again: it must keep the value that it had."""
    del layer.state[f"{name}_g"]
    direction = layer.state.pop(f"{name}_v")
    layer.state[name] = replace(direction, is_drawn=True, operand=None)
    return layer


@describes("nn.utils.spectral_norm", no_special=NO_SPECIAL_DIRECTION)
def spectral_norm(
    layer: LayerInfo, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> LayerInfo:
    weight = layer.state[name]
    declare_singular_vectors(layer, name, weight.shape, row_axis(layer, dim), dtype=weight.dtype, is_updated=True)
    layer.computed[name] = layer.state[f"{name}_orig"] = layer.state.pop(name)
    return layer


@builtin
def initial_weight(layer: Any, name: str) -> Any:
    """What `weight_norm` computed from the magnitude and direction that it chose, before those were drawn."""
    return getattr(layer, name).detach()


@builtin
def with_keys(state_dict: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: tensor for key, tensor in state_dict.items() if key in keys}


op("with_keys", is_opaque=True)
