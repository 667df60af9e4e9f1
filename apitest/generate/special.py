"""Planting special values in a draw: one kind at a time, so that a NaN does not mask the rest."""

import math
from collections.abc import Sequence

import numpy as np

from apitest.core.dtypes import NUMPY_DTYPES, Array, float_info, widen
from apitest.ops.operand import Operand

FLOAT_KINDS = ("zeros", "ties", "spread", "large", "tiny", "inf", "nan")
INTEGER_KINDS = ("zeros", "ties", "extremes")
KINDS = (*FLOAT_KINDS, "extremes")
OFFSET, NEGATIVE, BIG_INTEGERS, SAME_TENSOR = "offset", "negative", "big integers", "same tensor"
# With those of `patterns.py`: all that are planted in an ordinary draw, and not made by an API's constraint.
PLANTED_KINDS = (*KINDS, OFFSET, NEGATIVE, BIG_INTEGERS, SAME_TENSOR)
# A gradient at infinity or NaN is a matter of convention, and one at the ends of the range overflows on the way.
FORWARD_ONLY_KINDS = frozenset({"inf", "nan", "large", "tiny"})

_MAGNITUDE_KINDS = ("spread", "large", "tiny")
_ROUNDS = 2
# A tiny tensor cannot hold all the values of a kind at once, so it gets more draws.
_TINY_TENSOR, _ROUNDS_FOR_TINY = 4, 6


def rounds_needed(operands: Sequence[Operand]) -> int:
    sizes = [operand.size for operand in operands if operand.size and not operand.is_fixed]
    return _ROUNDS_FOR_TINY if sizes and min(sizes) <= _TINY_TENSOR else _ROUNDS


def plant(given: Sequence[Operand], kind: str, round_number: int) -> bool:
    """Writes values of `kind` into the operands that may take them. False if there is none."""
    operands = [operand for operand in given if _accepts(operand, kind)]
    # Even rounds put the values at the same places in every operand (inf against inf), odd rounds anywhere.
    aligned = round_number % 2 == 0
    planted = False
    for number, operand in enumerate(operands):
        if kind == "ties":
            values = _tied(operand, operands[0] if aligned else operand)
        else:
            values = _with_specials(operand, kind, round_number // 2, number, aligned)
        if values is not None:
            operand.replace(values)
            planted = True
    return planted


def _accepts(operand: Operand, kind: str) -> bool:
    if operand.is_fixed or not operand.size or operand.dtype == "bool":
        return False
    return kind in (FLOAT_KINDS if operand.is_inexact else INTEGER_KINDS)


def _tied(operand: Operand, model: Operand) -> Array | None:
    """Few distinct values, all multiples of a half, so that maxima tie and kinks and rounding midpoints are hit."""
    source = model if model.dtype == operand.dtype else operand
    # As np.resize, which is slow where it repeats a few values many times.
    repeats = math.ceil(operand.size / source.size)
    values = np.tile(source.values.reshape(-1), repeats)[: operand.size].reshape(operand.shape)
    coarse = np.round(widen(values) * 2) / 2 if operand.is_inexact else values // 16
    coarse = np.asarray(coarse)
    usable = is_allowed(operand, coarse)
    return np.where(usable, coarse, operand.values.astype(coarse.dtype)) if usable.any() else None


def _with_specials(operand: Operand, kind: str, turn: int, number: int, aligned: bool) -> Array | None:
    candidates = _candidates(operand, kind, number)
    candidates = candidates[is_allowed(operand, candidates)]
    if not candidates.size:
        return None
    flat = operand.values.reshape(-1).copy()
    if not aligned:
        count = flat.size if kind == "spread" else math.ceil(flat.size / 4)
        chosen = candidates[operand.rng.integers(0, candidates.size, count)]
        if kind in _MAGNITUDE_KINDS:
            # Equal terms would cancel exactly, and their rounding errors would all point the same way.
            scattered = (widen(chosen) * operand.rng.uniform(0.98, 1.0, count)).astype(chosen.dtype)
            chosen = np.where(is_allowed(operand, scattered), scattered, chosen)
        flat[operand.rng.choice(flat.size, count, replace=False)] = chosen
    else:
        count = 1 if kind in ("nan", "zeros") else min(flat.size, candidates.size)
        flat[:count] = candidates[(turn + np.arange(count)) % candidates.size]
    return flat.reshape(operand.shape)


def _candidates(operand: Operand, kind: str, number: int) -> Array:
    """The values of a kind, the most telling first. `number` counts the operands."""
    dtype = NUMPY_DTYPES[operand.dtype]
    if kind == "zeros":
        return np.zeros(1, dtype)
    if kind == "extremes":
        limits = np.iinfo(dtype)
        # The smallest integer against -1 is the one division that overflows.
        first = [limits.min, limits.max] if number == 0 or limits.min == 0 else [-1, limits.max, limits.min]
        return np.array([*first, limits.max - 1, limits.min + 1], dtype)
    # Beyond float32's range a float64 reference would overflow just as its subject does.
    largest = min(float(float_info(operand.dtype).max), float(float_info("float32").max))
    past_exp, past_square = math.log(largest) + 1.3, math.sqrt(largest) * 16
    jitter = operand.rng.uniform(1.0, 1.25)
    values = {
        "inf": [-math.inf, math.inf],
        "nan": [math.nan],
        "spread": [0.5 * jitter, -100.0 * jitter, -200.0 * jitter, 30.0 * jitter, 70.0 * jitter, -20.0 * jitter],
        "large": [past_exp, past_square * jitter, -past_exp, -past_square * jitter / 3],
        "tiny": [1e-9 * jitter, -3e-9 * jitter, 1e-4 * jitter, jitter / past_square],
    }[kind]
    with np.errstate(all="ignore"):
        held = np.array(values).astype(dtype)
    return held if kind == "nan" else held[held == held]


def is_allowed(operand: Operand, values: Array) -> Array:
    low, high = operand.domain
    allowed = np.ones(values.shape, bool) if operand.allows_zero else values != 0
    # NaN belongs only to an unbounded domain.
    if (low, high) != (-math.inf, math.inf):
        numbers = values.real.astype(np.float64)
        allowed &= (numbers >= low) & (numbers <= high)
    return np.asarray(allowed)
