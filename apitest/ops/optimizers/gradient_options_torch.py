"""What an optimizer does to gradients before its update: clipping, then regularisation."""

from dataclasses import dataclass
from typing import Any

import torch

from apitest.ops.rule_arguments import Tensor, at_least_float32, require
from apitest.ops.rules import rule


class Clip:
    def clipped(self, grads: list[Tensor]) -> list[Tensor]:
        raise NotImplementedError


@rule("nn.ClipGradByValue")
class ClipGradByValue(Clip):
    def __init__(self, max: float, min: float | None = None) -> None:
        require(min is not None or max > 0, "without min, max must be positive")
        self.bounds = -max if min is None else min, max
        require(self.bounds[0] <= max, "min must not exceed max")

    def clipped(self, grads: list[Tensor]) -> list[Tensor]:
        return [grad.clamp(*self.bounds) for grad in grads]


@rule("nn.ClipGradByGlobalNorm")
class ClipGradByGlobalNorm(Clip):
    def __init__(self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False) -> None:
        require(clip_norm > 0, "clip_norm must be positive")
        self.clip_norm = clip_norm

    def clipped(self, grads: list[Tensor]) -> list[Tensor]:
        norm = torch.stack([at_least_float32(grad).square().sum() for grad in grads]).sum().sqrt()
        return [(grad * (self.clip_norm / norm.clamp(min=self.clip_norm))).to(grad.dtype) for grad in grads]


@rule("nn.ClipGradByNorm")
class ClipGradByNorm(Clip):
    def __init__(self, clip_norm: float) -> None:
        self.each = ClipGradByGlobalNorm(clip_norm)

    def clipped(self, grads: list[Tensor]) -> list[Tensor]:
        return [self.each.clipped([grad])[0] for grad in grads]


@rule("regularizer.L2Decay")
@dataclass
class L2Decay:
    coeff: Any = 0.0

    def loss(self, param: Tensor) -> Any:
        return self.coeff * param.square().sum() / 2

    def gradient(self, param: Tensor) -> Any:
        return self.coeff * param


@rule("regularizer.L1Decay")
@dataclass
class L1Decay:
    coeff: Any = 0.0

    def loss(self, param: Tensor) -> Any:
        return self.coeff * param.abs().sum()

    def gradient(self, param: Tensor) -> Any:
        return self.coeff * param.sign()


def as_regularizer(weight_decay: Any) -> L1Decay | L2Decay | None:
    if weight_decay is None or isinstance(weight_decay, (L1Decay, L2Decay)):
        return weight_decay
    require(isinstance(weight_decay, (int, float, Tensor)), "weight_decay must be a number or a regulariser")
    return L2Decay(weight_decay)
