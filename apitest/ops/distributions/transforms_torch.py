"""Transforms of random variables."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from torch.nn.functional import logsigmoid, pad

from apitest.ops.distributions.distributions_torch import Distribution, sum_last
from apitest.ops.distributions.transforms import Shape, names_of
from apitest.ops.rule_arguments import Tensor, require, require_floats
from apitest.ops.rules import RULES, MissingReference, rule

C = TypeVar("C", bound=type)


def transform(reference: C) -> C:
    return rule(*names_of(reference.__name__))(reference)


@transform
class Transform:
    # How many axes, from the last, make one value before the transform and after it.
    ranks = (0, 0)
    is_injective = True

    def __call__(self, input: Any) -> Any:
        # By the table, since these two are built on this class.
        if isinstance(input, Distribution):
            return RULES["distribution.TransformedDistribution"](input, [self])
        if isinstance(input, Transform):
            return RULES["distribution.ChainTransform"]([self, input])
        return self.forward(input)

    def forward(self, x: Tensor) -> Tensor:
        return self._forward(_checked(x, self.ranks[0]))

    def inverse(self, y: Tensor) -> Any:
        return self._inverse(_checked(y, self.ranks[1]))

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        """It lacks the axes along which it is constant, as the docs show for an affine transform."""
        require(self.is_injective, "the transform is not injective")
        return self._log_det(_checked(x, self.ranks[0]))

    def inverse_log_det_jacobian(self, y: Tensor) -> Any:
        require(self.is_injective, "the transform is not injective")
        return -self.forward_log_det_jacobian(self.inverse(y))

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        require(len(shape) >= self.ranks[0], "the shape has too few axes")
        return self._shape_after(tuple(shape))

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        require(len(shape) >= self.ranks[1], "the shape has too few axes")
        return self._shape_before(tuple(shape))

    def log_det_of_events(self, x: Tensor, rank: int) -> Tensor:
        """With the last `rank` axes of `x` as one value. Each element counts, even where all have the same term."""
        count, log_det = rank - self.ranks[0], self.forward_log_det_jacobian(x)
        summed = x.shape[x.ndim - rank :][:count]
        return sum_last(log_det.expand(torch.broadcast_shapes(log_det.shape, summed)), count)

    def _forward(self, x: Tensor) -> Tensor:
        raise MissingReference("the base class has no mapping")

    def _inverse(self, y: Tensor) -> Any:
        raise MissingReference("the base class has no mapping")

    def _log_det(self, x: Tensor) -> Tensor:
        raise MissingReference("the base class has no mapping")

    def _shape_after(self, shape: Shape) -> Shape:
        return shape

    def _shape_before(self, shape: Shape) -> Shape:
        return self._shape_after(shape)


def _checked(x: Tensor, rank: int) -> Tensor:
    require(isinstance(x, Tensor) and x.ndim >= rank, f"a tensor of at least {rank} dimensions is needed")
    require_floats(x)
    return x


@transform
class AbsTransform(Transform):
    is_injective = False

    def _forward(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return -y, y

    def inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return y.new_zeros(()), y.new_zeros(())


@transform
class AffineTransform(Transform):
    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        self.loc, self.scale = _checked(loc, 0), _checked(scale, 0)

    def _forward(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def _log_det(self, x: Tensor) -> Tensor:
        return self.scale.abs().log()

    def _shape_after(self, shape: Shape) -> Shape:
        return tuple(torch.broadcast_shapes(shape, self.loc.shape, self.scale.shape))


@transform
class ExpTransform(Transform):
    def _forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _log_det(self, x: Tensor) -> Tensor:
        return x


@transform
class PowerTransform(Transform):
    def __init__(self, power: Tensor) -> None:
        self.power = _checked(power, 0)

    def _forward(self, x: Tensor) -> Tensor:
        return x**self.power

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** self.power.reciprocal()

    def _log_det(self, x: Tensor) -> Tensor:
        return (self.power * x ** (self.power - 1)).abs().log()

    def _shape_after(self, shape: Shape) -> Shape:
        return tuple(torch.broadcast_shapes(shape, self.power.shape))


@transform
class SigmoidTransform(Transform):
    def _forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log() - (-y).log1p()

    def _log_det(self, x: Tensor) -> Tensor:
        return logsigmoid(x) + logsigmoid(-x)


@transform
class TanhTransform(Transform):
    def _forward(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def _log_det(self, x: Tensor) -> Tensor:
        return math.log(4) + logsigmoid(2 * x) + logsigmoid(-2 * x)


@transform
class SoftmaxTransform(Transform):
    ranks, is_injective = (1, 1), False

    def _forward(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


@transform
class StickBreakingTransform(Transform):
    """Zeros give equal pieces."""

    ranks = (1, 1)

    def _forward(self, x: Tensor) -> Tensor:
        logits = x - _log_pieces_left(x)
        return (pad(logsigmoid(logits), (0, 1)) + pad(logsigmoid(-logits).cumsum(-1), (1, 0))).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        pieces = y[..., :-1]
        return pieces.log() - (1 - pieces.cumsum(-1)).log() + _log_pieces_left(pieces)

    def _log_det(self, x: Tensor) -> Tensor:
        # The Jacobian is triangular, and its diagonal holds each share times what remains after it.
        logits = x - _log_pieces_left(x)
        return (logsigmoid(logits) + logsigmoid(-logits).cumsum(-1)).sum(-1)

    def _shape_after(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] + 1)

    def _shape_before(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] - 1)


def _log_pieces_left(x: Tensor) -> Tensor:
    return torch.arange(x.shape[-1], 0, -1, dtype=x.dtype).log()


@transform
class ReshapeTransform(Transform):
    def __init__(self, in_event_shape: Sequence[int], out_event_shape: Sequence[int]) -> None:
        require(math.prod(in_event_shape) == math.prod(out_event_shape), "the two shapes differ in size")
        self.before, self.after = tuple(in_event_shape), tuple(out_event_shape)
        self.ranks = len(self.before), len(self.after)

    def _forward(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def _log_det(self, x: Tensor) -> Tensor:
        return x.new_zeros(_with_ending(tuple(x.shape), self.before, ()))

    def _shape_after(self, shape: Shape) -> Shape:
        return _with_ending(shape, self.before, self.after)

    def _shape_before(self, shape: Shape) -> Shape:
        return _with_ending(shape, self.after, self.before)


def _with_ending(shape: Shape, old: Shape, new: Shape) -> Shape:
    kept = len(shape) - len(old)
    require(shape[kept:] == old, f"the shape {list(shape)} does not end in {list(old)}")
    return shape[:kept] + new
