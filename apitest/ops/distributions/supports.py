"""The sets from which parameters and values are drawn, and their special members."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from apitest.core.dtypes import Array
from apitest.ops.linalg.matrix_draws import hermitian, spectrum, triangular
from apitest.ops.operand import NoValidValues, Operand

SMALL, LARGE = "small parameters", "large parameters"
EDGES, TAILS, OUTSIDE = "edges of the support", "far tails", "outside the support"


class Support(Protocol):
    def draw(self, x: Operand) -> None: ...


def constrain(value: Any, support: Support) -> None:
    """A number or a list is given by the case, and can only be checked."""
    if isinstance(value, Operand):
        support.draw(value)
        if value.special in (EDGES, OUTSIDE):
            # The derivative there is one-sided at best.
            value.no_grad()
    elif isinstance(support, Interval) and (values := values_of(value)) is not None:
        support.require(values)


def values_of(value: Any) -> Array | None:
    """None for what holds no numbers, which Paddle and the reference then refuse."""
    if isinstance(value, Operand):
        return np.asarray(value.values.real, np.float64)
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return np.asarray(array.real, np.float64) if array.dtype.kind in "ifc" else None


def fitted(values: Array, shape: tuple[int, ...], reduce: Callable[..., Any]) -> Array:
    """In this shape. Where several values meet one element by broadcasting, `reduce` makes one of them."""
    try:
        whole = np.broadcast_to(values, np.broadcast_shapes(values.shape, shape))
    except ValueError:
        raise NoValidValues(f"the shapes {list(values.shape)} and {list(shape)} do not broadcast") from None
    if not whole.size:
        return np.ones(shape)
    padded = (1,) * (whole.ndim - len(shape)) + shape
    axes = tuple(axis for axis, length in enumerate(padded) if length == 1)
    return np.asarray(reduce(whole, axis=axes)).reshape(shape)


def plant(x: Operand, values: Array, specials: Array, step: int = 2) -> Array:
    """The places are the same in all operands, so that their special values meet."""
    flat = np.array(values).reshape(-1)
    places = np.arange(0, flat.size, step)
    choices = (x.rng.integers(len(specials)) + np.arange(places.size)) % len(specials)
    flat[places] = specials[choices] if specials.ndim == 1 else specials.reshape(len(specials), -1)[choices, places]
    return flat.reshape(x.shape)


def event_length(x: Operand) -> int:
    if not x.ndim or not x.shape[-1]:
        raise NoValidValues(f"a tensor of shape {list(x.shape)} holds no vectors")
    return x.shape[-1]


@dataclass(frozen=True)
class Interval:
    usual: tuple[float, float]
    # The values for each kind of special draw. Without `OUTSIDE`, a value beyond the bounds has no meaning.
    special: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    low: float = -math.inf
    high: float = math.inf
    excludes_low: bool = False
    is_whole: bool = False
    # Whether `usual` gives magnitudes, which get either sign.
    is_signed: bool = False
    has_gradient: bool = True
    # How far apart the special values are.
    step: int = 2

    def draw(self, x: Operand) -> None:
        x.needs_grad &= self.has_gradient
        if x.is_fixed:
            self.require(x.values.real)
        # What an earlier call has drawn for a narrower domain must stay valid for that call.
        elif x.domain == (-math.inf, math.inf) or not self._holds(x.values.real):
            self._draw_anew(x)
        if OUTSIDE not in self.special:
            x.within(max(self.low, x.domain[0]), min(self.high, x.domain[1]))

    def require(self, values: Array) -> None:
        if self.is_whole and (values % 1).any():
            raise NoValidValues("a parameter or a value that counts is no whole number")
        if OUTSIDE not in self.special and not self._holds(values):
            bracket = "(" if self.excludes_low else "["
            raise NoValidValues(f"a parameter or a value lies outside {bracket}{self.low:g}, {self.high:g}]")

    def _holds(self, values: Array) -> bool:
        above = values > self.low if self.excludes_low else values >= self.low
        return bool(np.all(above & (values <= self.high)))

    def _draw_anew(self, x: Operand) -> None:
        low, high = self.usual
        values = (x.integers(int(low), int(high) + 1) if self.is_whole else x.uniform(low, high)).values
        if self.is_signed:
            values = np.where(x.by_chance(0.4), -values, values)
        if specials := self.special.get(x.special or ""):
            values = plant(x, values, np.array(specials), self.step)
        x.replace(values)


REAL = Interval((-3.0, 3.0), {TAILS: (-8.0, 12.0, -25.0, 40.0, -110.0, 130.0)})
_NEAR_0_OR_FAR = (1e-6, 60.0, 1e-20, 400.0)
POSITIVE = Interval((0.1, 4.0), {TAILS: _NEAR_0_OR_FAR}, 0.0, excludes_low=True)
NON_NEGATIVE = Interval((0.1, 4.0), {TAILS: _NEAR_0_OR_FAR, EDGES: (0.0,)}, 0.0)
_NEAR_0_OR_1 = (1e-5, 1 - 1e-3, 1e-3, 1 - 1e-5)
UNIT = Interval((0.05, 0.95), {TAILS: _NEAR_0_OR_1, EDGES: (0.0, 1.0)}, 0.0, 1.0)
OPEN_UNIT = Interval((0.05, 0.95), {TAILS: _NEAR_0_OR_1}, 0.0, 1.0, excludes_low=True)
LOCATION = Interval((-2.0, 2.0), {LARGE: (100.0, -300.0)})


@dataclass(frozen=True)
class Between:
    """From `low` up to `high`, which is left out."""

    low: Array
    high: Array

    def draw(self, x: Operand) -> None:
        low, high = fitted(self.low, x.shape, np.max), fitted(self.high, x.shape, np.min)
        values = low + (high - low) * x.rng.uniform(0.05, 0.95, x.shape)
        if x.special == EDGES:
            values = plant(x, values, low[None])
        elif x.special == OUTSIDE:
            values = plant(x, values, np.stack([high, low - 0.5, high + 0.5]).reshape(3, -1))
        x.replace(values)


@dataclass(frozen=True)
class Successes:
    """Whole numbers from 0 to `trials`."""

    trials: Array

    def draw(self, x: Operand) -> None:
        most = fitted(self.trials, x.shape, np.min)
        values = np.floor((most + 1) * x.rng.random(x.shape))
        if x.special in (EDGES, OUTSIDE):
            specials = [most * 0, most] if x.special == EDGES else [most + 1, most + 3]
            values = plant(x, values, np.stack(specials).reshape(2, -1))
        x.replace(values)


@dataclass(frozen=True)
class Counts:
    """Vectors of whole numbers that add up to `trials`."""

    trials: int
    probs: Array

    def draw(self, x: Operand) -> None:
        length = event_length(x)
        cuts = np.sort(x.rng.integers(0, self.trials + 1, (*x.shape[:-1], length - 1)), axis=-1)
        counts = np.diff(cuts, prepend=0, append=self.trials)
        if x.special == EDGES:
            likeliest = fitted(self.probs, x.shape, np.min).argmax(-1)
            counts = self.trials * (np.arange(length) == likeliest[..., None])
        if (x.replace(counts).values.sum(-1) != self.trials).any():
            raise NoValidValues(f"the counts do not add up to {self.trials}")


@dataclass(frozen=True)
class Categories:
    count: int

    def draw(self, x: Operand) -> None:
        x.indices(self.count).within(0, self.count - 1)


class Simplex:
    def draw(self, x: Operand) -> None:
        event_length(x)
        weights = x.rng.uniform(0.2, 1.0, x.shape)
        if x.special == TAILS:
            weights = plant(x, weights, np.array([1e-4, 1e-3]))
        x.replace(weights / weights.sum(-1, keepdims=True)).within(0, 1)


class PositiveDefinite:
    def draw(self, x: Operand) -> None:
        x.replace(hermitian(x, spectrum(x, event_length(x), (2.5, 0.3))) * _size_of_matrix(x))


class LowerTriangular:
    def draw(self, x: Operand) -> None:
        x.replace(triangular(x, upper=False) * _size_of_matrix(x))


class CorrelationFactor:
    """Lower triangular, with a positive diagonal and rows of length 1."""

    def draw(self, x: Operand) -> None:
        rows = triangular(x, upper=False)
        rows += np.tril(rows, -1) * (300.0 if x.special == TAILS else 2.0)
        x.replace(rows / np.sqrt((rows * rows).sum(-1, keepdims=True)))


def _size_of_matrix(x: Operand) -> float:
    return {SMALL: 2.0**-12, LARGE: 2.0**12}.get(x.special or "", 1.0)
