"""Judging each of a program's steps on the values that Paddle gave it, and so the gradients.

A comparison, a sort or a kink can turn the last bit of an earlier step into any difference at all. Step by step none
does, and each result is allowed only the rounding of its own arithmetic.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from apitest.backends.object_calls import slots_taken
from apitest.backends.torch.reduction_meter import ReductionMeter
from apitest.backends.torch.reference import Nudge, default_float64, to_leaf
from apitest.core.dtypes import Array, dtype_name, is_inexact, spread_positions, take, widen
from apitest.core.instructions import Instruction
from apitest.core.outcome import Leaf, Outcome
from apitest.core.status import Stage
from apitest.modes.evidence import TorchEvidence
from apitest.modes.following import FollowingRun
from apitest.modes.trial import Trial
from apitest.ops.autograd.gradients import TAKE_GRADIENTS
from apitest.ops.autograd.views import is_view_or_copy
from apitest.ops.registry import op_for
from apitest.oracle.arrays import Terms, compare_arrays, rounding_error
from apitest.oracle.tolerance import FEW_ELEMENTS, MOST_NEIGHBOURS, typical_size

# In place of a call's slot, for the program's outputs and gradients.
_END = -1
_SAMPLE = 256
_GRADIENTS = (*TAKE_GRADIENTS, "paddle.Tensor.grad")


class Review(NamedTuple):
    is_right: bool
    # The largest error of a step, or else the slot of the first call that is wrong, if one is.
    error: float = 0.0
    suspect: int | None = None


@dataclass
class _Doubt:
    """A result that is further from the rule's than the least that is allowed."""

    # The slot of its call, and its position among that call's results.
    key: tuple[int, int]
    actual: Array
    native: Array
    # The longest sum that went into it, and how large the numbers were.
    terms: int
    operand_size: float
    is_gradient: bool


class _Enough(Exception):
    pass


def review_steps(trial: Trial, subject: Outcome) -> Review:
    """`subject.intermediates` may lack steps. Those are then judged as part of the next step that it has."""
    draw = trial.draw
    review = _Reviewer(trial, subject, False).review()
    if not review.is_right and draw.writes_through_view and any(is_view_or_copy(call.api) for call in draw.calls):
        return max(review, _Reviewer(trial, subject, True).review(), key=lambda item: item.is_right)
    return review


class _Reviewer:
    def __init__(self, trial: Trial, subject: Outcome, prefers_views: bool) -> None:
        self.trial, self.subject, self.prefers_views = trial, subject, prefers_views
        self._doubts: list[_Doubt] = []
        self._error = 0.0
        self._terms: dict[int, int] = {}
        self._longest = 1
        self._current: int | None = None

    def review(self) -> Review:
        self.trial.enter(Stage.REFERENCE)
        try:
            self._run_natively()
            # Every doubt needs the float64 run, and few need its neighbours, each of which would hold them all.
            doubts, wrong = [], None
            for doubt, count in self._wrong(self._doubts, 0):
                doubts.append(doubt)
                # Sensitivity that is so widespread would have shown in the rule's own error.
                if count > max(FEW_ELEMENTS, doubt.actual.size // 2):
                    wrong = doubts[0]
                    break
            wrong = wrong or next((doubt for doubt, _ in self._wrong(doubts, MOST_NEIGHBOURS)), None)
        except Exception:
            return Review(False, suspect=self._current)
        if wrong is None:
            return Review(True, self._error)
        return Review(False, suspect=None if wrong.key[0] == _END else wrong.key[0])

    def _run_natively(self) -> None:
        run, meter = FollowingRun(self.trial.draw, self.subject, self._observe), ReductionMeter()
        run.prefers_views, run.around = self.prefers_views, self._metered
        reference = run.outcome(lambda stage: meter if stage is Stage.BACKWARD else nullcontext())
        self._current = None
        outputs, gradients = self.subject.outputs, self.subject.gradients
        pairs = zip(outputs + gradients, reference.values if gradients else reference.outputs, strict=True)
        for position, (actual, expected) in enumerate(pairs):
            is_gradient = position >= len(outputs)
            if is_gradient and (actual is None or expected is None):
                # No gradient at all means the same as a gradient of zeros.
                zeros = next((np.zeros_like(leaf) for leaf in (actual, expected) if leaf is not None), None)
                actual, expected = (zeros if leaf is None else leaf for leaf in (actual, expected))
            terms = max(self._longest, meter.longest) if is_gradient else self._longest
            self._note((_END, position), actual, expected, terms, [], is_gradient)

    @contextmanager
    def _metered(self, call: Instruction) -> Iterator[None]:
        self._current = call.result.number
        with ReductionMeter() as meter:
            yield
        self._longest = max(self._longest, meter.longest)
        unseen = (slot.number for slot in slots_taken(call) if slot.number not in self.subject.intermediates)
        own = self._longest if call.api in _GRADIENTS else meter.longest
        self._terms[call.result.number] = max([own, *(self._terms.get(number, 1) for number in unseen)])

    def _observe(self, call: Instruction, tensors: list[torch.Tensor], position: int, actual: Leaf, own: Leaf) -> None:
        number = call.result.number
        self._note((number, position), actual, own, self._terms[number], tensors, call.api in _GRADIENTS)

    def _note(
        self, key: tuple[int, int], actual: Leaf, own: Leaf, terms: int, tensors: list[torch.Tensor], is_gradient: bool
    ) -> None:
        if not isinstance(actual, np.ndarray) or not isinstance(own, np.ndarray):
            if type(actual) is not type(own) or actual != own:
                raise ValueError("it gives another object")
        elif (actual.shape, actual.dtype) != (own.shape, own.dtype):
            raise ValueError("it gives another shape or dtype")
        elif (error := rounding_error(actual, own)) is not None:
            self._error = max(self._error, error)
        else:
            size = max([1.0, *map(_usual_size, tensors)])
            self._doubts.append(_Doubt(key, actual, own.copy(), terms, size, is_gradient))

    def _wrong(self, doubts: list[_Doubt], neighbours: int) -> Iterator[tuple[_Doubt, int]]:
        """Each with the number of its wrong elements."""
        evidence = _StepEvidence(self, doubts)
        evidence.most_neighbours = neighbours
        for slot, doubt in enumerate(doubts):
            terms = Terms(evidence, slot, dtype_name(doubt.actual), doubt.is_gradient, False, doubt.operand_size, None)
            error, difference = compare_arrays(doubt.actual, doubt.native, terms)
            if difference is None:
                self._error = max(self._error, error)
            else:
                yield doubt, difference.count


class _StepEvidence(TorchEvidence):
    """Its slots are the doubts."""

    def __init__(self, reviewer: _Reviewer, doubts: list[_Doubt]) -> None:
        super().__init__(reviewer.trial, reviewer.subject, Outcome([doubt.native for doubt in doubts]))
        self._doubts, self._prefers_views = doubts, reviewer.prefers_views

    def reduction_length(self, slot: int) -> int:
        return self._doubts[slot].terms

    def other_draws(self, slot: int) -> list[Array]:
        return []

    def size_of_terms(self, slot: int) -> Array | None:
        return None

    def tipped_hinges(self, slot: int) -> list[Array]:
        return []

    def plain_loops(self, slot: int) -> list[Array]:
        return []

    def _run_wide(self, nudge: Nudge | None) -> list[Leaf]:
        found: dict[tuple[int, int], Leaf] = dict.fromkeys(doubt.key for doubt in self._doubts)
        last = self._doubts[-1].key

        def keep(call: Instruction, tensors: list[torch.Tensor], position: int, actual: Leaf, own: Leaf) -> None:
            if (key := (call.result.number, position)) in found and isinstance(own, np.ndarray):
                found[key] = None if op_for(call.api).no_widening else own.copy()
            if key == last:
                raise _Enough

        draw = self._trial.draw
        with self._further_run(), default_float64(), suppress(_Enough):
            run = FollowingRun(draw, self._answer, keep, True, nudge)
            run.prefers_views = self._prefers_views
            values = run.outcome(lambda stage: nullcontext()).values
            found |= {(_END, position): leaf for position, leaf in enumerate(values) if (_END, position) in found}
        return list(found.values())


def _usual_size(tensor: torch.Tensor) -> float:
    values = to_leaf(tensor)
    if not isinstance(values, np.ndarray) or not values.size or not is_inexact(values):
        return 0.0
    return typical_size(np.abs(widen(take(values, spread_positions(values.size, min(values.size, _SAMPLE))))))
