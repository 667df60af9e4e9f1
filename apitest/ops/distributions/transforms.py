"""Values in the domain and in the image of each transform, and in the support of a transformed distribution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from apitest.core.dtypes import Array
from apitest.core.program import TensorSpec
from apitest.ops.distributions.distributions import DistributionInfo
from apitest.ops.distributions.supports import (
    EDGES,
    NON_NEGATIVE,
    OPEN_UNIT,
    POSITIVE,
    REAL,
    SMALL,
    TAILS,
    Interval,
    Simplex,
    Support,
    constrain,
    fitted,
    values_of,
)
from apitest.ops.objects import Info
from apitest.ops.operand import NoValidValues, Operand
from apitest.ops.registry import describes

F = TypeVar("F", bound=Callable[..., Any])
Shape = tuple[int, ...]

_SHIFT = Interval((-2.0, 2.0))
_FACTOR = Interval((0.4, 2.0), {SMALL: (1e-2, -1e-2)}, is_signed=True)
_POWER = Interval((0.4, 2.5), {SMALL: (0.2, -0.5), EDGES: (1.0, 2.0, -1.0)})
# A negative number has a power too, if that is whole.
_BASE = Interval((0.2, 3.0), {TAILS: (1e-3, 60.0)})
_WITHIN_ONE = Interval((-0.95, 0.95), {TAILS: (1 - 1e-5, 1e-3 - 1, 1e-6)}, -1.0, 1.0, excludes_low=True)


def names_of(transform: str) -> tuple[str, str]:
    return f"distribution.{transform}", f"distribution.transform.{transform}"


def _describes(transform: str, *kinds: str) -> Callable[[F], F]:
    return describes(*names_of(transform), extra_special=(TAILS, *kinds))


@dataclass
class TransformInfo(Info):
    # About what it computes. It keeps clear of the ends of the image, where rounding would leave no inverse.
    image_of: Callable[[Array], Array] = np.asarray
    codomain: Support = REAL
    domain: Support = REAL
    # The shape from which a result of the given one comes.
    shape_before: Callable[[Shape], Shape] = tuple
    arguments: tuple[tuple[Any, Support], ...] = ()

    def constrain(self) -> None:
        for value, support in self.arguments:
            constrain(value, support)

    def forward(self, x: Any) -> None:
        constrain(x, self.domain)

    def inverse(self, y: Any) -> None:
        constrain(y, self.codomain)

    forward_log_det_jacobian = forward
    inverse_log_det_jacobian = inverse


@dataclass(frozen=True)
class _Image:
    """What a transform makes of a support."""

    source: Support
    transform: TransformInfo

    def draw(self, x: Operand) -> None:
        try:
            before = Operand(TensorSpec(self.transform.shape_before(x.shape), "float64"), x.rng)
            self.source.draw(before)
            with np.errstate(all="ignore"):
                # The last bits of NumPy's functions differ between its versions, and so between builds.
                values = np.asarray(self.transform.image_of(before.values), np.float32)
        except (ValueError, IndexError, TypeError):
            raise NoValidValues(f"the transform gives no result of shape {list(x.shape)}") from None
        x.replace(fitted(values, x.shape, np.max))


@dataclass(frozen=True)
class _Stacked:
    supports: Sequence[Support]
    axis: int

    def draw(self, x: Operand) -> None:
        if not -x.ndim <= self.axis < x.ndim or x.shape[self.axis] != len(self.supports):
            raise NoValidValues(f"axis {self.axis} of shape {list(x.shape)} has no slice for each transform")
        spec = TensorSpec(tuple(np.delete(x.shape, self.axis).tolist()), x.dtype)
        slices = [Operand(spec, x.rng, x.special) for _ in self.supports]
        for part, support in zip(slices, self.supports, strict=True):
            support.draw(part)
        x.replace(np.stack([part.values for part in slices], self.axis))


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(x, -8, 8))))


def _exp(x: Array) -> Array:
    return np.asarray(np.exp(np.clip(x, -10, 10)))


def _pieces_of_stick(x: Array) -> Array:
    shares = _sigmoid(x - np.log(np.arange(x.shape[-1], 0, -1)))
    ones = np.ones((*x.shape[:-1], 1))
    return np.asarray(np.concatenate([shares, ones], -1) * np.concatenate([ones, np.cumprod(1 - shares, -1)], -1))


@_describes("AbsTransform", EDGES)
def absolute() -> TransformInfo:
    return TransformInfo(np.abs, NON_NEGATIVE, replace(REAL, special={**REAL.special, EDGES: (0.0,)}))


@_describes("ExpTransform")
def exp() -> TransformInfo:
    return TransformInfo(_exp, POSITIVE)


@_describes("SigmoidTransform")
def sigmoid() -> TransformInfo:
    return TransformInfo(_sigmoid, OPEN_UNIT)


@_describes("TanhTransform")
def tanh() -> TransformInfo:
    return TransformInfo(lambda x: np.tanh(np.clip(x, -4, 4)), _WITHIN_ONE)


@_describes("SoftmaxTransform")
def softmax() -> TransformInfo:
    return TransformInfo(lambda x: _exp(x) / _exp(x).sum(-1, keepdims=True), Simplex())


@_describes("StickBreakingTransform")
def stick_breaking() -> TransformInfo:
    return TransformInfo(_pieces_of_stick, Simplex(), shape_before=lambda shape: (*shape[:-1], shape[-1] - 1))


@_describes("AffineTransform", SMALL)
def affine(loc: Any, scale: Any) -> TransformInfo:
    return TransformInfo(lambda x: x * values_of(scale) + values_of(loc), arguments=((loc, _SHIFT), (scale, _FACTOR)))


@_describes("PowerTransform", SMALL, EDGES)
def power(power: Any) -> TransformInfo:
    positive = replace(POSITIVE, special=_BASE.special)
    return TransformInfo(lambda x: x ** values_of(power), positive, _BASE, arguments=((power, _POWER),))


@_describes("ReshapeTransform")
def reshape(in_event_shape: Sequence[int], out_event_shape: Sequence[int]) -> TransformInfo:
    return TransformInfo(
        lambda x: x.reshape((*x.shape[: x.ndim - len(in_event_shape)], *out_event_shape)),
        shape_before=lambda shape: (*shape[: len(shape) - len(out_event_shape)], *in_event_shape),
    )


@_describes("IndependentTransform")
def independent(base: TransformInfo) -> TransformInfo:
    return replace(base, arguments=())


@_describes("ChainTransform")
def chain(transforms: Sequence[TransformInfo]) -> TransformInfo:
    whole = TransformInfo(
        lambda x: reduce(lambda values, part: part.image_of(values), transforms, x),
        # No tails: what one part makes of them may be beyond the dtype's range for the next.
        domain=_Image(transforms[0].domain, TransformInfo()) if transforms else REAL,
        shape_before=lambda shape: reduce(lambda after, part: part.shape_before(after), transforms[::-1], shape),
    )
    return replace(whole, codomain=_Image(whole.domain, whole))


@_describes("StackTransform")
def stack(transforms: Sequence[TransformInfo], axis: int = 0) -> TransformInfo:
    return TransformInfo(
        lambda x: np.stack([part.image_of(x.take(place, axis)) for place, part in enumerate(transforms)], axis),
        _Stacked([part.codomain for part in transforms], axis),
        _Stacked([part.domain for part in transforms], axis),
    )


@describes("distribution.TransformedDistribution")
def transformed(base: DistributionInfo, transforms: Sequence[TransformInfo]) -> DistributionInfo:
    return DistributionInfo(_Image(base.support, chain(transforms)) if transforms else base.support)
