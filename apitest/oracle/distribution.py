"""Whether two samplers have the same distribution, with no knowledge of it or of which elements are independent.

A screen compares many statistics on a few runs of each sampler, and proves nothing: it only names suspects. Each
suspect is then tried on fresh pairs of runs, by betting that the subject's statistic lies on the side that the screen
saw. Runs are independent whatever the elements within one do, so if the distributions agree, the difference within a
pair is symmetric about zero and the bets are fair. By Ville's inequality, fair bets multiply their stake by
`_WINNING_ODDS` with a chance of at most one in `_WINNING_ODDS`, however long they go on.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from apitest.core.dtypes import Array, dtype_name, epsilon, is_inexact, widen
from apitest.oracle.tolerance import slack, typical_size

# One run's random arrays.
Run = Sequence[Array]
# Gives that many fresh runs of the subject, and as many of the reference.
DrawPairs = Callable[[int], tuple[list[Run], list[Run]]]

_MOST_SUSPECTS = 10
_WINNING_ODDS = 1e8
FALSE_ALARM_CHANCE = _MOST_SUSPECTS / _WINNING_ODDS
# In standard errors.
_SUSPICIOUS = 3.0
# Given enough runs, a variance this much above that of independent elements is believed.
_RUNS_FOR_VARIANCE, _CLEAR_DEPENDENCE = 8, 1.25
_LOSING_ODDS = 50.0
_LARGEST_BET = 0.9
# The screen overstates the effects that it picks.
_CAUTION = 0.7
_MOST_BATCHES, _LEAST_BATCH = 32, 4
# A smaller difference in a probability may be the reference's own: torch's samplers have finite resolution too.
_NEGLIGIBLE = 1e-5
_TAILS = (0.005, 0.025, 0.1, 0.3, 0.5)
# Two values this many rounding errors apart still count as equal.
_TIE_WIDTH = 3.0
_HUGE = 1e300
_QUANTILES = 16
MOST_ELEMENTS = 16384


@dataclass(frozen=True)
class Discrepancy:
    """A statistic of the array at `slot` on which the samplers differ, with its mean on each side."""

    slot: int
    statistic: str
    actual: float
    expected: float
    runs: int


class Frame:
    """What the statistics of one array are measured against. It is fixed before any run that counts as evidence."""

    def __init__(
        self, first: Array, pilot: Sequence[Array], inputs: Sequence[Array], least_size: float, sample_axes: int = 0
    ) -> None:
        """`first` is from the subject, `pilot` from the reference. Rounding is relative to `least_size` at least.

        Along the first `sample_axes` axes, the elements are meant to have one distribution.
        """
        self.sample_axes = sample_axes
        self.grid = _spread_grid(first.shape)
        self.is_whole = first.size <= MOST_ELEMENTS
        self.first = self.gather([first])
        self.pilot = self.gather(pilot)
        self._relative_error = _relative_rounding(first)
        self._least_size = max(least_size, typical_size(np.abs(self.pilot)))
        # The elements that may each have a distribution of their own.
        self.elements = self.pilot.shape[1 + sample_axes :]
        marks = _quantiles(self.pilot.reshape(-1, *self.elements)) if sample_axes else self.pilot
        width = _TIE_WIDTH * self.rounding(marks)
        self.pilot_bands = list(zip(marks - width, marks + width, strict=True))
        # An input of the output's shape often holds a parameter for each element.
        parameters = [self.gather([values.real]) for values in inputs if values.shape == first.shape]
        parameters = [values[..., None] for values in parameters] if first.dtype.kind == "c" else parameters
        self.signs = [np.sign(values - values.mean()).astype(np.float32) for values in parameters[:2]]

    def gather(self, arrays: Sequence[Array]) -> Array:
        """Finite float64 values, with the runs on the first axis and the parts of a complex number on the last."""
        with np.errstate(invalid="ignore"):
            values = widen(np.stack(arrays if self.is_whole else [array[self.grid] for array in arrays]))
        if values.dtype.kind == "c":
            values = np.stack([values.real, values.imag], axis=-1)
        return values if np.isfinite(values).all() else np.nan_to_num(values, nan=_HUGE, posinf=_HUGE, neginf=-_HUGE)

    def rounding(self, values: Array | float) -> Array:
        return np.asarray(self._relative_error * np.maximum(np.abs(values), self._least_size))


class _Sample:
    """Some runs of one array."""

    def __init__(self, values: Array, frame: Frame) -> None:
        self.values = values
        self.frame = frame

    @cached_property
    def ranks(self) -> Array:
        """Where each element lies among the same element of the pilot runs, from -1 to 1."""
        total = np.zeros(self.values.shape, np.int8)
        for low, high in self.frame.pilot_bands:
            total += self.values > high
            total -= self.values < low
        return total / np.float32(len(self.frame.pilot_bands))

    @cached_property
    def roundings(self) -> list["_Sample"]:
        """The sample as it is, and as other arithmetic might have rounded it."""
        error = self.frame.rounding(self.values)
        return [self, *(_Sample(self.values + sign * error, self.frame) for sign in (-1, 1) if error.any())]


@dataclass(frozen=True)
class _Statistic:
    """The mean of a score over the elements of a run or, given `axis`, of its products between neighbours."""

    name: str
    score: Callable[[_Sample], Array]
    axis: int | None = None

    def terms(self, sample: _Sample) -> Array:
        """One row a run."""
        scores = self.score(sample)
        return self._combine(scores, scores)

    def least_means(self, sample: _Sample, direction: float) -> Array:
        """For each run, the mean times `direction`, with every rounding that could have gone either way against it."""
        scores = [self.score(rounded) for rounded in sample.roundings]
        pairs = zip(scores, scores, strict=True) if self.axis is None else itertools.product(scores, scores)
        return np.asarray(np.min([direction * self._combine(*pair) for pair in pairs], axis=0).mean(axis=1))

    def _combine(self, scores: Array, neighbours: Array) -> Array:
        if self.axis is not None:
            before = (slice(None),) * (self.axis + 1)
            scores = scores[(*before, slice(-1))] * neighbours[(*before, slice(1, None))]
        return scores.reshape(len(scores), -1).astype(np.float32, copy=False)


@dataclass
class _Suspect:
    slot: int
    statistic: _Statistic
    standard_errors: float
    # The stake on each unit of difference. Its sign is the side on which the subject is expected.
    stake: float
    log_wealth: float = 0.0
    runs: int = 0
    actual_total: float = 0.0
    expected_total: float = 0.0

    def bet(self, actual: _Sample, expected: _Sample) -> None:
        direction = math.copysign(1.0, self.stake)
        expected_means = self.statistic.terms(expected).mean(axis=1)
        lead = self.statistic.least_means(actual, direction) - direction * expected_means - _NEGLIGIBLE
        self.log_wealth += float(np.log1p(np.clip(abs(self.stake) * lead, -_LARGEST_BET, _LARGEST_BET)).sum())
        self.runs += len(lead)
        self.actual_total += float(self.statistic.terms(actual).mean(axis=1).sum())
        self.expected_total += float(expected_means.sum())

    def discrepancy(self) -> Discrepancy:
        actual, expected = self.actual_total / self.runs, self.expected_total / self.runs
        return Discrepancy(self.slot, self.statistic.name, actual, expected, self.runs)


def find_discrepancy(frames: Sequence[Frame], draw_pairs: DrawPairs, runs: int) -> Discrepancy | None:
    """Screens `runs` pairs of runs, whose arrays belong to `frames` in order, and draws more only on a suspicion."""

    def draw_samples(count: int) -> list[list[_Sample]]:
        sides = draw_pairs(count)
        return [
            [_Sample(frame.gather([run[slot] for run in side]), frame) for side in sides]
            for slot, frame in enumerate(frames)
        ]

    suspects = [suspect for slot, pair in enumerate(draw_samples(runs)) for suspect in _screen(slot, *pair)]
    suspects = sorted(suspects, key=lambda suspect: -suspect.standard_errors)[:_MOST_SUSPECTS]
    for _ in range(_MOST_BATCHES):
        if not suspects:
            break
        samples = draw_samples(max(runs // 2, _LEAST_BATCH))
        for suspect in suspects:
            suspect.bet(*samples[suspect.slot])
            if suspect.log_wealth >= math.log(_WINNING_ODDS):
                return suspect.discrepancy()
        suspects = [suspect for suspect in suspects if suspect.log_wealth > -math.log(_LOSING_ODDS)]
    return None


def _screen(slot: int, actual: _Sample, expected: _Sample) -> Iterator[_Suspect]:
    statistics = [(statistic, 1) for statistic in (*_pooled(expected), *_ranked(expected.frame))]
    elements = math.prod(actual.frame.elements)
    statistics += [(statistic, elements) for statistic in _most_deviant_elements(actual, expected)]
    for statistic, chosen_among in statistics:
        differences = statistic.terms(actual) - statistic.terms(expected)
        flat = differences.reshape(-1)
        # As if the elements were independent. Where they are not, this suspects too much, which costs only time.
        total, variance = float(flat.sum()), float(flat @ flat)
        if total**2 <= variance * _SUSPICIOUS**2:
            continue
        sums = differences.sum(axis=1)
        if len(sums) >= _RUNS_FOR_VARIANCE:
            variance = max(variance, len(sums) * float(sums.var()) / _CLEAR_DEPENDENCE)
        squared_errors = total**2 / variance - 2 * math.log(chosen_among)
        if squared_errors > _SUSPICIOUS**2:
            stake = _CAUTION * differences.shape[1] * total / float(sums @ sums)
            yield _Suspect(slot, statistic, math.sqrt(squared_errors), stake)


def _pooled(expected: _Sample) -> Iterator[_Statistic]:
    """How often values fall in the reference's tails, whichever element they belong to."""
    frame = expected.frame
    flat = expected.values.reshape(-1)
    ordered = np.sort(flat[:: flat.size // 2048 | 1])
    ranges = {}
    for tail in _TAILS:
        position = int(tail * (ordered.size - 1))
        low, high = float(ordered[position]), float(ordered[-1 - position])
        ranges[f"below {low:.4g}"] = (low, _HUGE)
        ranges[f"above {high:.4g}"] = (-_HUGE, high)
        ranges[f"other than {low:.4g}" if low == high else f"outside [{low:.4g}, {high:.4g}]"] = (low, high)
    for words, (low, high) in ranges.items():
        bounds = (low - _TIE_WIDTH * frame.rounding(low), high + _TIE_WIDTH * frame.rounding(high))
        yield _Statistic(f"the share of values {words}", partial(_is_outside, *bounds))
    width = _TIE_WIDTH * frame.rounding(frame.first)
    changed = partial(_is_outside, frame.first - width, frame.first + width)
    yield _Statistic("the share of values that change with the seed", changed)


def _ranked(frame: Frame) -> Iterator[_Statistic]:
    """Each element against its own distribution, against its parameters and against its neighbours."""
    yield _Statistic("the mean rank of an element (-1 to 1)", lambda sample: sample.ranks)
    yield _Statistic("the mean squared rank of an element (0 to 1)", lambda sample: sample.ranks**2)
    for signs in frame.signs:
        yield _Statistic("the covariance of an element's rank with its input", partial(_weighted_ranks, signs))
    for axis in (axis for axis, length in enumerate(frame.first.shape[1:]) if length > 1):
        name = f"ranks of neighbours along axis {axis}"
        yield _Statistic(f"the covariance of the {name}", lambda sample: sample.ranks, axis)
        yield _Statistic(f"the covariance of the squared {name}", lambda sample: sample.ranks**2 - 1 / 3, axis)
        # A shared mask moves positive and negative inputs in opposite directions.
        for signs in frame.signs[:1]:
            yield _Statistic(f"the covariance of the {name}", partial(_weighted_ranks, signs), axis)


def _most_deviant_elements(actual: _Sample, expected: _Sample) -> Iterator[_Statistic]:
    elements = actual.frame.elements
    # Over n draws an element deviates by at most the square root of n standard errors.
    if actual.values.size // math.prod(elements) <= _SUSPICIOUS**2:
        return
    for power, words in ((1, "rank"), (2, "squared rank")):
        differences = (actual.ranks**power - expected.ranks**power).reshape(-1, *elements)
        deviation = differences.sum(axis=0) ** 2 / np.maximum((differences**2).sum(axis=0), 1e-9)
        index = int(np.argmax(deviation))
        position = [int(item) for item in np.unravel_index(index, np.shape(deviation))]
        yield _Statistic(f"the mean {words} of element {position}", partial(_rank_of_element, index, power))


def _relative_rounding(array: Array) -> float:
    """At least float32's, since a value that is merely imprecise is no fault of the distribution."""
    if not is_inexact(array):
        return 0.0
    return max(slack(dtype) * epsilon(dtype) for dtype in (dtype_name(array), "float32"))


def _is_outside(low: Array, high: Array, sample: _Sample) -> Array:
    return np.asarray((sample.values < low) | (sample.values > high))


def _weighted_ranks(weights: Array, sample: _Sample) -> Array:
    return np.asarray(sample.ranks * weights)


def _rank_of_element(index: int, power: int, sample: _Sample) -> Array:
    ranks = sample.ranks.reshape(len(sample.values), -1, math.prod(sample.frame.elements))
    return np.asarray(ranks[..., index] ** power)


def _quantiles(draws: Array) -> Array:
    """Evenly spaced ones of each element, whose draws lie along the first axis."""
    count = min(len(draws), _QUANTILES)
    return np.asarray(np.sort(draws, axis=0)[(2 * np.arange(count) + 1) * len(draws) // (2 * count)])


def _spread_grid(shape: tuple[int, ...]) -> tuple[Array, ...]:
    """Indexes at most about `MOST_ELEMENTS` elements, in pairs of neighbours from end to end of each axis."""
    counts = list(shape)
    while math.prod(counts) > MOST_ELEMENTS and max(counts) > 2:
        longest = counts.index(max(counts))
        counts[longest] = max(counts[longest] * 3 // 4, 2)
    positions = []
    for length, count in zip(shape, counts, strict=True):
        starts = np.linspace(0, length - 2, count // 2).astype(np.int64)
        positions.append(np.arange(length) if count == length else np.stack([starts, starts + 1], axis=1).reshape(-1))
    return np.ix_(*positions)
