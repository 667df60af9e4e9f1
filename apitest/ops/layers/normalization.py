"""Normalising layers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from apitest.ops.input_arguments import plain_dtype
from apitest.ops.layers.forwarding import forwards, passes_options
from apitest.ops.nn.activations import NAN_IN_A_MAXIMUM
from apitest.ops.normalization.normalization import NO_SPECIAL_MOMENTS
from apitest.ops.objects import Arguments, Forwarding, LayerInfo
from apitest.ops.registry import describes
from apitest.ops.rules import InvalidCall

_BATCH_NORM = "nn.functional.batch_norm"
BATCH_NORM, INSTANCE_NORM = f"paddle.{_BATCH_NORM}", "paddle.nn.functional.instance_norm"


class _OfRank(Forwarding):
    ranks: Sequence[int] = range(2, 6)

    def checked(self, input: Any) -> Any:
        if input.ndim not in self.ranks:
            raise InvalidCall(f"the input has {input.ndim} dimensions, and the layer takes {list(self.ranks)}")
        return input


class _BatchNorm(_OfRank):
    formats: Sequence[str] = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
    ) -> None:
        if data_format not in self.formats:
            raise InvalidCall(f"{data_format!r} is not a data format of this layer")
        fields: dict[str, Any] = {"is_at_least_float32": True}
        self.parameter("weight", num_features, weight_attr, **fields)
        self.parameter("bias", num_features, bias_attr, **fields)
        self.buffer("_mean", num_features, is_updated=True, **fields)
        self.buffer("_variance", num_features, 0.1, 0.8, is_non_negative=True, is_updated=True, **fields)
        self.options = {"momentum": momentum, "epsilon": epsilon, "data_format": data_format}
        self.use_global_stats = use_global_stats
        self.lacks_weight, self.lacks_bias = weight_attr is False, bias_attr is False

    def call(self, state: Mapping[str, Any], input: Any) -> Arguments:
        tensors = (self.checked(input), state["_mean"], state["_variance"], state.get("weight"), state.get("bias"))
        return tensors, {"training": self.training, "use_global_stats": self.use_global_stats, **self.options}


# Each also takes the formats of the 2-D layer, of which only the place of the C counts.
@forwards(_BATCH_NORM, "nn.BatchNorm1D")
class BatchNorm1D(_BatchNorm):
    ranks, formats = (2, 3), ("NC", "NCL", "NLC", "NCHW", "NHWC")


@forwards(_BATCH_NORM, "nn.BatchNorm2D")
class BatchNorm2D(_BatchNorm):
    ranks, formats = (4,), ("NCHW", "NHWC")


@forwards(_BATCH_NORM, "nn.BatchNorm3D")
class BatchNorm3D(_BatchNorm):
    ranks, formats = (5,), ("NCDHW", "NDHWC", "NCHW", "NHWC")


@forwards(_BATCH_NORM, "nn.SyncBatchNorm")
class SyncBatchNorm(_BatchNorm):
    """In one process, there is nothing to synchronise."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format)
        # False only makes them constants here.
        self.lacks_weight = self.lacks_bias = False

    def call(self, state: Mapping[str, Any], x: Any) -> Arguments:
        return super().call(state, x)


@describes("nn.BatchNorm", forwards_to=BATCH_NORM, no_special=NO_SPECIAL_MOMENTS | NAN_IN_A_MAXIMUM)
class LegacyBatchNorm(_BatchNorm):
    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: Any = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        self.formats = ("NCHW", "NHWC")
        super().__init__(num_channels, momentum, epsilon, param_attr, bias_attr, data_layout)
        for state in self.state.values():
            state.dtype = plain_dtype(dtype)
        self.act = act
        # The documents say both that `is_test` is eval mode and that eager mode ignores it. Releases differ too.
        self.starts_in_training = not is_test
        self.use_global_stats = True if use_global_stats else False if trainable_statistics else None


class _InstanceNorm(_OfRank):
    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        self.parameter("scale", num_features, weight_attr)
        self.parameter("bias", num_features, bias_attr)
        self.epsilon, self.data_format = epsilon, data_format
        self.lacks_bias = bias_attr is False

    def call(self, state: Mapping[str, Any], input: Any) -> Arguments:
        return (self.checked(input),), {"weight": state.get("scale"), "bias": state.get("bias"), "eps": self.epsilon}


class InstanceNorm1D(_InstanceNorm):
    ranks = (2, 3)


class InstanceNorm2D(_InstanceNorm):
    ranks = (4,)


class InstanceNorm3D(_InstanceNorm):
    ranks = (5,)


def _why_undocumented(call: Any) -> str:
    data_format = call.args[5] if len(call.args) > 5 else call.kwargs.get("data_format")
    is_channels_last = isinstance(data_format, str) and data_format[1:2] != "C"
    return "only channels-first formats are documented" if is_channels_last else ""


INSTANCE_NORMS = {f"nn.{info.__name__}": info for info in (InstanceNorm1D, InstanceNorm2D, InstanceNorm3D)}
for _name, _info in INSTANCE_NORMS.items():
    describes(_name, forwards_to=INSTANCE_NORM, undocumented=_why_undocumented)(_info)


@forwards("nn.functional.group_norm", "nn.GroupNorm")
class GroupNorm(Forwarding):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        if affine:
            self.parameter("weight", num_channels, weight_attr, dtype=plain_dtype(dtype) or "")
            self.parameter("bias", num_channels, bias_attr, dtype=plain_dtype(dtype) or "")
        # For an attribute that is False, older releases keep a constant.
        self.lacks_weight = self.lacks_bias = not affine
        for state in self.state.values():
            # Paddle spares itself the gradient of a parameter that no optimizer would move.
            state.has_gradient = state.attributes.learning_rate != 0
        self.options = {"num_groups": num_groups, "epsilon": epsilon, "data_format": data_format}

    def call(self, state: Mapping[str, Any], input: Any) -> Arguments:
        return (input,), {"weight": state.get("weight"), "bias": state.get("bias"), **self.options}


@forwards("nn.functional.layer_norm", "nn.LayerNorm")
class LayerNorm(Forwarding):
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        size = normalized_shape if isinstance(normalized_shape, int) else math.prod(normalized_shape)
        if elementwise_affine:
            self.parameter("weight", size, weight_attr, dtype=plain_dtype(dtype) or "")
            self.parameter("bias", size, bias_attr if bias else False, dtype=plain_dtype(dtype) or "")
        self.lacks_weight, self.lacks_bias = "weight" not in self.state, "bias" not in self.state
        self.normalized_shape, self.epsilon = normalized_shape, epsilon

    def call(self, state: Mapping[str, Any], input: Any) -> Arguments:
        return (input, self.normalized_shape, state.get("weight"), state.get("bias"), self.epsilon), {}


passes_options(
    "nn.functional.local_response_norm",
    "nn.LocalResponseNorm",
    size=...,
    alpha=0.0001,
    beta=0.75,
    k=1.0,
    data_format="NCHW",
)

NO_SPECIAL_DIRECTION = NO_SPECIAL_MOMENTS | dict.fromkeys(
    ("zeros", "ties", "tiny"), "a vector may then be zero, or shorter than epsilon, and have no direction"
)


def declare_singular_vectors(layer: LayerInfo, name: str, shape: Sequence[int], dim: int, **fields: Any) -> None:
    """Where the power iteration on a weight of this shape starts."""
    rows, columns = shape[dim], math.prod(shape) // shape[dim]
    layer.buffer(f"{name}_u", rows, **fields)
    layer.buffer(f"{name}_v", columns, **fields)


@describes("nn.SpectralNorm", no_special=NO_SPECIAL_DIRECTION)
class SpectralNorm(LayerInfo):
    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: Any = "float32",
    ) -> None:
        declare_singular_vectors(self, "weight", weight_shape, dim, dtype=plain_dtype(dtype))
