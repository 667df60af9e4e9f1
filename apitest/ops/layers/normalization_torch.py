"""The normalising layers that do more than call a function."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from apitest.ops.layers import normalization
from apitest.ops.layers.forwarding_torch import ForwardingLayer, register_reference
from apitest.ops.nn.activations_torch import channel_axis
from apitest.ops.objects_torch import Layer
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.rules import MissingReference, rule
from apitest.paddle2torch.converter import convert

# Those that have no option, of which the documents would have to give the value.
_ACTIVATIONS = ("relu", "relu6", "sigmoid", "tanh", "gelu", "silu", "swish", "mish", "softsign", "softplus", "softmax")


class LegacyBatchNorm(ForwardingLayer):
    has_chosen_mode = False

    def forward(self, input: Tensor) -> Any:
        if not (self.info.starts_in_training or self.has_chosen_mode):
            raise MissingReference("the documents leave open in which mode is_test=True starts: call train or eval")
        if self.info.act not in (None, *_ACTIVATIONS):
            raise MissingReference(f"the reference has no activation {self.info.act!r}")
        output = super().forward(input)
        return convert(f"paddle.nn.functional.{self.info.act}")(output) if self.info.act else output

    def _in_mode(self, training: bool) -> Layer:
        self.has_chosen_mode = True
        return super()._in_mode(training)


class InstanceNorm(ForwardingLayer):
    """Only channels-first formats are documented. A layer that accepts another must do as it says."""

    def forward(self, input: Tensor) -> Any:
        axis = channel_axis(self.info.data_format, input.ndim)
        return super().forward(input.movedim(axis, 1)).movedim(1, axis)


register_reference("nn.BatchNorm", normalization.BATCH_NORM, normalization.LegacyBatchNorm, LegacyBatchNorm)
for _name, _info in normalization.INSTANCE_NORMS.items():
    register_reference(_name, normalization.INSTANCE_NORM, _info, InstanceNorm)


def as_rows(weight: Tensor, dim: int) -> Tensor:
    require(-weight.ndim <= dim < weight.ndim, f"the weight has no axis {dim}")
    return weight.movedim(dim, 0).reshape(weight.shape[dim], -1)


def power_iteration(
    matrix: Tensor, u: Tensor, v: Tensor, rounds: int, unit: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """The leading singular vectors, which the gradient takes as constants, as the paper's does."""
    with torch.no_grad():
        for _ in range(rounds):
            v = unit(matrix.T @ u)
            u = unit(matrix @ v)
    return u.clone(), v.clone()


@rule("nn.SpectralNorm")
class SpectralNorm(Layer):
    """Each call starts from the same two vectors."""

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: Any = "float32",
    ) -> None:
        require(2 <= len(weight_shape) <= 5 and all(weight_shape), "the weight must have 2 to 5 axes, none empty")
        require(dim in (0, 1), "dim is documented as 0 or 1")
        require(power_iters >= 0, "power_iters is negative")
        self.dim, self.rounds, self.eps = dim, power_iters, eps

    def forward(self, x: Tensor) -> Tensor:
        matrix, u, v = as_rows(x, self.dim), self.state["weight_u"], self.state["weight_v"]
        require(x.ndim >= 2 and matrix.shape == (len(u), len(v)), "the weight does not have the layer's shape")
        require(x.dtype == u.dtype, "the weight does not have the layer's dtype")
        u, v = power_iteration(matrix, u, v, self.rounds, lambda vector: vector / (vector.norm() + self.eps))
        return x / (u @ matrix @ v)
