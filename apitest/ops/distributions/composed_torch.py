"""Transforms and distributions that are built from others."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch

from apitest.ops.distributions.distributions_torch import Distribution, distribution, sum_last
from apitest.ops.distributions.transforms import Shape
from apitest.ops.distributions.transforms_torch import Transform, transform
from apitest.ops.objects_torch import call_method, read_property
from apitest.ops.rule_arguments import Ints, Tensor, require, to_axis
from apitest.ops.rules import MissingReference


def _require_transforms(transforms: Sequence[Transform]) -> None:
    is_sequence = isinstance(transforms, (list, tuple))
    require(is_sequence and all(isinstance(part, Transform) for part in transforms), "transforms are needed")


@transform
class ChainTransform(Transform):
    def __init__(self, transforms: Sequence[Transform]) -> None:
        _require_transforms(transforms)
        self.parts = transforms
        self.is_injective = all(part.is_injective for part in transforms)
        needed = gained = 0
        for part in transforms:
            needed = max(needed, part.ranks[0] - gained)
            gained += part.ranks[1] - part.ranks[0]
        self.ranks = needed, needed + gained

    def _forward(self, x: Tensor) -> Tensor:
        return reduce(lambda value, part: part.forward(value), self.parts, x)

    def _inverse(self, y: Tensor) -> Any:
        return reduce(lambda value, part: part.inverse(value), self.parts[::-1], y)

    def _log_det(self, x: Tensor) -> Tensor:
        total, rank = x.new_zeros(()), self.ranks[0]
        for part in self.parts:
            total = total + part.log_det_of_events(x, rank)
            x, rank = part.forward(x), rank + part.ranks[1] - part.ranks[0]
        return total

    def _shape_after(self, shape: Shape) -> Shape:
        return reduce(lambda before, part: part.forward_shape(before), self.parts, shape)

    def _shape_before(self, shape: Shape) -> Shape:
        return reduce(lambda after, part: part.inverse_shape(after), self.parts[::-1], shape)


@transform
class IndependentTransform(ChainTransform):
    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        require(reinterpreted_batch_rank > 0, "the rank must be positive")
        super().__init__([base])
        self.ranks = base.ranks[0] + reinterpreted_batch_rank, base.ranks[1] + reinterpreted_batch_rank


@transform
class StackTransform(Transform):
    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        _require_transforms(transforms)
        require(transforms, "there is no transform to stack")
        if any(part.ranks != (0, 0) for part in transforms):
            raise MissingReference("the docs do not say what the axis means for transforms of vectors")
        self.parts, self.axis = transforms, axis
        self.is_injective = all(part.is_injective for part in transforms)

    def _forward(self, x: Tensor) -> Tensor:
        return torch.stack([part.forward(item) for part, item in self._slices(x)], self.axis)

    def _inverse(self, y: Tensor) -> Tensor:
        return torch.stack([part.inverse(item) for part, item in self._slices(y)], self.axis)

    def _log_det(self, x: Tensor) -> Tensor:
        log_dets = [part.forward_log_det_jacobian(item).expand(item.shape) for part, item in self._slices(x)]
        return torch.stack(log_dets, self.axis)

    def _slices(self, x: Tensor) -> list[tuple[Transform, Tensor]]:
        require(x.ndim and x.shape[to_axis(self.axis, x.ndim)] == len(self.parts), "each transform needs one slice")
        return list(zip(self.parts, x.unbind(self.axis), strict=True))


@distribution("Independent")
class Independent(Distribution):
    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        require(isinstance(base, Distribution), "the base must be a distribution")
        require(0 < reinterpreted_batch_rank <= len(base.batch_shape), "the base has not so many batch axes")
        self.base, self.rank = base, reinterpreted_batch_rank
        super().__init__(base.batch_shape[: -self.rank], base.batch_shape[-self.rank :] + base.event_shape)

    @property
    def mean(self) -> Any:
        return read_property("mean", self.base)

    @property
    def variance(self) -> Any:
        return read_property("variance", self.base)

    def sample(self, shape: Ints = ()) -> Tensor:
        return self.base.sample(shape)

    def rsample(self, shape: Ints = ()) -> Tensor:
        return self.base.rsample(shape)

    def log_prob(self, value: Any) -> Tensor:
        return sum_last(self.base.log_prob(value), self.rank)

    def entropy(self) -> Tensor:
        return sum_last(call_method("entropy", self.base), self.rank)

    def could_draw(self, drawn: Tensor) -> Tensor:
        return self.base.could_draw(drawn)

    def could_rsample(self, drawn: Tensor) -> Tensor:
        return self.base.could_rsample(drawn)

    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self.base.from_noise_of(drawn)


@distribution("TransformedDistribution")
class TransformedDistribution(Distribution):
    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        require(isinstance(base, Distribution), "the base must be a distribution")
        self.base, self.chain = base, ChainTransform(transforms)
        before, after = self.chain.ranks
        self.rank_before = max(len(base.event_shape), before)
        shape = self.chain.forward_shape(base.batch_shape + base.event_shape)
        batch_rank = len(shape) - (self.rank_before + after - before)
        super().__init__(shape[:batch_rank], shape[batch_rank:])

    def sample(self, shape: Ints = ()) -> Tensor:
        return self._transformed(self.base.sample(shape)).detach()

    def rsample(self, shape: Ints = ()) -> Tensor:
        return self._transformed(self.base.rsample(shape))

    def log_prob(self, value: Any) -> Tensor:
        require(self.chain.is_injective, "the transforms are not injective")
        x = self.chain.inverse(value)
        log_prob = sum_last(self.base.log_prob(x), self.rank_before - len(self.base.event_shape))
        return log_prob - self.chain.log_det_of_events(x, self.rank_before)

    def could_draw(self, drawn: Tensor) -> Tensor:
        """Even NaN, which a power makes of a negative number."""
        return torch.ones_like(drawn, dtype=torch.bool)

    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if not self.chain.is_injective:
            raise MissingReference("a transform that is not injective hides the noise that the gradient depends on")
        x = self.chain.inverse(drawn).detach()
        rebuilt = self.base.from_noise_of(x)
        return self.chain.forward(x + (rebuilt - rebuilt.detach()))

    def _transformed(self, x: Tensor) -> Tensor:
        base_shape = self.base.batch_shape + self.base.event_shape
        if self.chain.inverse_shape(self.batch_shape + self.event_shape) != base_shape:
            raise MissingReference("the docs do not say whether a batch that a transform adds shares its noise")
        return self.chain.forward(x)
