"""Draws that have several defensible answers, or whose values lie near the end of their range.

Both are settled by running the rule with other numbers in place of the planted ones. An element that no such run
changes has one right answer. Where Paddle's element is defensible, the reference takes it over, as with a choice rule.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from apitest.backends.torch import reference as torch_reference
from apitest.backends.torch.conventions import SkippedNans
from apitest.core.dtypes import Array, dtype_name, epsilon, is_inexact, widen
from apitest.core.outcome import Leaf, Outcome
from apitest.generate.draw import Draw
from apitest.modes.evidence import TorchEvidence
from apitest.modes.trial import Trial
from apitest.ops.open_answers import Spreads, Unlisted
from apitest.ops.operand import Operand
from apitest.ops.rules import WrongAnswer
from apitest.oracle.tolerance import slack

# Beyond every drawn value, with a square that float64 holds.
_FAR = 1e30
# Brings float64's maximum down to where its cube is finite. A power of two changes no digit.
_SCALE = 2.0**-700


def reference_for(draw: Draw, subject: Outcome) -> Outcome:
    try:
        return torch_reference.run(draw, subject)
    except WrongAnswer:
        if not draw.left_open:
            raise
        # A choice rule knows torch's convention only.
        return torch_reference.run(draw)


def settled(trial: Trial, subject: Outcome, reference: Outcome) -> tuple[Outcome, TorchEvidence]:
    """What to compare with, and the evidence that goes with it."""
    if not (trial.draw.left_open or trial.draw.is_near_maximum):
        return reference, TorchEvidence(trial, subject, reference)
    evidence = _SettledEvidence(trial, subject, reference)
    return evidence.reference, evidence


class _SettledEvidence(TorchEvidence):
    """These draws have no gradients."""

    def __init__(self, trial: Trial, subject: Outcome, reference: Outcome) -> None:
        super().__init__(trial, subject, reference)
        self._draw, self._subject = trial.draw, subject
        self._run = cache(self._run_with)
        self._truths: dict[int, Array] = {}
        self.reference = replace(reference, outputs=list(reference.outputs))
        for slot, (actual, native) in enumerate(zip(subject.outputs, reference.outputs, strict=True)):
            if isinstance(actual, np.ndarray) and isinstance(native, np.ndarray):
                with np.errstate(all="ignore"):
                    self._settle(slot, actual, native)

    def exact(self, slot: int) -> Array | None:
        return self._truths[slot] if slot in self._truths else super().exact(slot)

    def _settle(self, slot: int, actual: Array, native: Array) -> None:
        exact = super().exact(slot)
        got, truth = (widen(array) if is_inexact(actual) else array for array in (actual, native))
        truth = truth if exact is None or not is_inexact(actual) else widen(exact)
        if self._draw.left_open:
            if _is_same(got, truth).all():
                return
            is_right = self._is_defensible(slot, actual, truth, native)
        elif is_inexact(actual):
            truth, is_right = self._near_maximum(slot, actual, truth)
        else:
            return
        self._truths[slot] = np.where(is_right, got, truth)
        self.reference.outputs[slot] = np.where(is_right, actual, native)

    def _is_defensible(self, slot: int, actual: Array, truth: Array, native: Array) -> Array:
        kind, got = self._draw.special, widen(actual)
        zero = self._output(slot, 0.0, truth)
        # For NaN these are the two ends of an order. Any other value keeps its sign in the first pair.
        high, higher, low, lower = (self._output(slot, value * _FAR, truth) for value in (1, 2, -1, -2))
        is_touched = ~np.isfinite(truth) | np.any([~_is_same(run, truth) for run in (zero, high, low)], axis=0)
        # An answer that grows with the stand-in is the stand-in, and no answer.
        has_high, has_low = _is_same(high, higher), _is_same(low, lower)
        answers = (has_high & _is_close(actual, high)) | _is_close(actual, widen(native))
        if kind == "nan":
            answers |= has_low & _is_close(actual, low)
            # A maximum of NaN and -1 is never 0, but the sign of NaN may be.
            answers |= (has_high == has_low) & _is_close(actual, zero)
            # What a maximum starts from, if it skips all that it meets.
            answers |= ~has_high & ~has_low & np.isinf(got)
            # No stand-in drops a NaN from a maximum of differences, or from hinges of both signs at once.
            answers |= _is_close(actual, _output_of(self._skipping_nans, slot, truth))
        else:
            # A quotient of infinities may be taken as 0, and an infinite divisor leaves nothing of its operand.
            answers |= ((got == 0) & ~np.isfinite(truth)) | _is_close(actual, self._output(slot, None, truth))
            answers |= np.isinf(got) & (got != -truth)
        answers |= isinstance(self._draw.left_open, Unlisted)
        spreads = isinstance(self._draw.left_open, Spreads)
        is_spoilt = np.isnan(got) | (spreads and kind != "nan" and np.isinf(got))
        return np.asarray((is_touched & answers) | ((is_touched | spreads) & is_spoilt))

    def _near_maximum(self, slot: int, actual: Array, truth: Array) -> tuple[Array, Array]:
        """The truth, and where Paddle's element needs no further check."""
        is_right = np.zeros(actual.shape, bool)
        if any(operand.dtype == "float64" and operand.planted is not None for operand in self._draw.operands):
            truth, is_right = self._rescaled(slot, actual, truth)
        is_beyond = ~np.isfinite(widen(truth.astype(actual.dtype)))
        # What overflows on the way to one output may well be a term of the others.
        return truth, is_right | is_beyond | (is_beyond.any() & ~np.isfinite(widen(actual)))

    def _rescaled(self, slot: int, actual: Array, native: Array) -> tuple[Array, Array]:
        """The same for float64, in which the reference overflows too.

        An element that halves with the planted values, or stays as it is, is known from a run that cannot overflow.
        """
        small, half = (self._output(slot, factor, native) for factor in (_SCALE, _SCALE / 2))
        is_constant = _is_same(small, half)
        is_known = np.isfinite(small) & (is_constant | _is_same(small, 2 * half))
        scaled = np.where(is_constant, small, small / _SCALE)
        has_overflowed = ~np.isfinite(native)
        is_right = np.where(is_known, _is_close(actual, scaled), has_overflowed)
        # A constant 0 may be what is left of terms that cancel or underflow.
        is_replaced = is_known & has_overflowed & (small != 0)
        return np.where(is_replaced, scaled, native), is_right

    def _output(self, slot: int, value: float | None, like: Array) -> Array:
        return _output_of(self._run(value), slot, like)

    @cached_property
    def _skipping_nans(self) -> list[Leaf]:
        return self._run_watched(lambda stage: SkippedNans(), wide=True)

    def _run_with(self, value: float | None) -> list[Leaf]:
        """In float64, with `value` for what was planted, or as its factor. None makes those operands all zeros."""

        def stand_in(values: Array, places: Array) -> Array:
            if value is None:
                return np.zeros_like(values)
            factor = values if self._draw.is_near_maximum else np.where(values.real < 0, -1, 1)
            return np.where(places, factor * value, values)

        def changed(operand: Operand) -> Operand:
            if operand.planted is None:
                return operand
            values = widen(operand.values)
            operand.dtype = dtype_name(values)
            return operand.replace(stand_in(values, operand.planted))

        def followed(leaf: Leaf) -> Leaf:
            is_float = isinstance(leaf, np.ndarray) and is_inexact(leaf)
            return stand_in(widen(leaf), ~np.isfinite(leaf)) if isinstance(leaf, np.ndarray) and is_float else leaf

        draw = self._draw.with_operands(changed)
        for answer in (replace(self._subject, outputs=list(map(followed, self._subject.outputs))), None):
            # A run that fails excuses nothing.
            with suppress(Exception):
                return torch_reference.run(draw, answer, wide=True).outputs
        return []


def _output_of(outputs: list[Leaf], slot: int, like: Array) -> Array:
    """All NaN if the run has no such output."""
    leaf = outputs[slot] if slot < len(outputs) else None
    is_usable = isinstance(leaf, np.ndarray) and leaf.shape == like.shape
    return widen(leaf) if isinstance(leaf, np.ndarray) and is_usable else np.full(like.shape, math.nan)


def _is_same(first: Array, second: Array) -> Array:
    return np.asarray(np.isclose(first, second, rtol=1e-12, atol=0, equal_nan=True))


def _is_close(actual: Array, answer: Array) -> Array:
    dtype = dtype_name(actual)
    allowed = 4 * slack(dtype) * epsilon(dtype) if is_inexact(actual) else 0.0
    return np.asarray(np.isclose(widen(actual), answer, rtol=allowed, atol=allowed))
