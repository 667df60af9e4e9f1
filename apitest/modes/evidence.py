"""The further runs of the torch reference by which the oracle tells rounding from error."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property

import numpy as np

from apitest.backends.torch import reference as torch_reference
from apitest.backends.torch.conventions import TippedHinges
from apitest.backends.torch.moved_terms import TERM_STEPS, MovedTerms, size_from_moves
from apitest.backends.torch.plain_loops import PlainLoops
from apitest.backends.torch.reduction_meter import ReductionMeter
from apitest.core.dtypes import Array, dtype_name, epsilon, is_inexact, same_bits, spread_positions, take, widen
from apitest.core.outcome import Leaf, Outcome, is_out_of_memory
from apitest.core.status import Stage
from apitest.generate.draw import Draw
from apitest.modes.trial import Trial
from apitest.ops.operand import Operand
from apitest.oracle.tolerance import FLOAT64_EPSILON, MOST_NEIGHBOURS

_OTHER_DRAWS, _KEPT_OF_EACH = 4, 1024
# A scalar loop, and a vectorised one.
_LANES = (1, 8)
_SAMPLE, _CANCELLING, _GROSS = 4096, 8, 0.125
_FAR = 2.0**20
# What moves an exact zero to one side of a kink. Its square must not underflow.
_OFF_ZERO = 1e-100
_LONG, _NEIGHBOURS_IF_LONG = 16, 2


def is_long(draw: Draw) -> bool:
    return draw.form == "steps" and len(draw.calls) >= _LONG


class TorchEvidence:
    def __init__(self, trial: Trial, subject: Outcome, reference: Outcome) -> None:
        self._trial = trial
        self._answer = subject
        self._reference = reference
        # Once a further run has failed for lack of memory, no more are tried.
        self.is_short_of_memory = False
        # What a long program's whole run leaves open is settled step by step, for less.
        self.most_neighbours = _NEIGHBOURS_IF_LONG if is_long(trial.draw) else MOST_NEIGHBOURS
        self._neighbours: dict[tuple[int, bool], list[Leaf]] = {}
        self._moved_terms: dict[float, list[Leaf]] = {}

    def exact(self, slot: int) -> Array | None:
        return self._pick(self._wide, slot)

    def neighbour(self, slot: int, number: int, is_far: bool = False) -> Array | None:
        if number >= self.most_neighbours:
            return None
        draw = self._trial.draw
        if draw.op.no_widening and draw.is_one_call and self._is_gradient(slot):
            return None if is_far else self._narrow_neighbour(slot, number)
        if (number, is_far) not in self._neighbours:
            self._neighbours[number, is_far] = self._run_wide(self._nudge(number, _FAR if is_far else 1.0))
        return self._pick(self._neighbours[number, is_far], slot)

    def _narrow_neighbour(self, slot: int, number: int) -> Array | None:
        """With one input moved by an ulp or two of its own dtype, which shows the other side of a kink."""
        draw = self._trial.draw
        movable = [operand.values for operand in draw.operands if operand.is_data]
        if number // 2 >= len(movable) or self.is_short_of_memory:
            return None

        def moved(operand: Operand) -> Operand:
            if operand.values is not movable[number // 2]:
                return operand
            return operand.replace(widen(operand.values) * (1 + (-1) ** number * epsilon(operand.dtype)))

        with self._further_run(), np.errstate(all="ignore"):
            leaf = self._pick(self._run_plain(draw.with_operands(moved)).values, slot)
            return None if leaf is None else widen(leaf)
        return None

    def tipped_hinges(self, slot: int) -> list[Array]:
        runs = self._tipped if self._is_gradient(slot) and self._trial.draw.special else []
        return self._pick_all(runs, slot)

    def size_of_terms(self, slot: int) -> Array | None:
        may_cancel = self._is_gradient(slot) or self.reduction_length(slot) > 1
        if not may_cancel or (exact := self.exact(slot)) is None:
            return None
        near = self._pick(self._moving_terms(TERM_STEPS[0]), slot)
        if near is None or same_bits(near, exact):
            return None
        far = self._pick(self._moving_terms(TERM_STEPS[1]), slot)
        return None if far is None else size_from_moves(exact, near, far)

    def reduction_length(self, slot: int) -> int:
        forward, backward = (self._meters[stage].longest for stage in (Stage.FORWARD, Stage.BACKWARD))
        declared = (operand.gradient_terms for operand in self._trial.draw.operands)
        return max(forward, backward, *declared) if self._is_gradient(slot) else forward

    def other_draws(self, slot: int) -> list[Array]:
        leaves = [values[slot] for values in self._others if slot < len(values)]
        return [leaf for leaf in leaves if isinstance(leaf, np.ndarray)]

    def plain_loops(self, slot: int) -> list[Array]:
        if not self._may_be_a_loops_loss(slot):
            return []
        runs = self._loops + (self._forward_loops if self._is_gradient(slot) else [])
        return self._pick_all(runs, slot)

    def _is_gradient(self, slot: int) -> bool:
        return slot >= len(self._answer.outputs)

    def _may_be_a_loops_loss(self, slot: int) -> bool:
        """A sum loses at most an ulp for each term, so a grosser error is spared these runs."""
        answers, exact = self._answer.values, self.exact(slot)
        if exact is None or slot >= len(answers) or not isinstance(answer := answers[slot], np.ndarray):
            return False
        if answer.shape != exact.shape or not is_inexact(answer):
            return False
        positions = spread_positions(exact.size, min(exact.size, _SAMPLE))
        got, want = (widen(take(side, positions)) for side in (answer, exact))
        is_finite = np.isfinite(want)
        # The margin is for terms that are larger than their sum.
        share = min(_CANCELLING * self.reduction_length(slot) * epsilon(dtype_name(answer)), _GROSS)
        return bool((np.abs(got - want)[is_finite] <= share * np.abs(want[is_finite]).max(initial=0.0)).all())

    @cached_property
    def _loops(self) -> list[list[Leaf]]:
        return [self._run_loops(lanes, Stage.FORWARD, Stage.BACKWARD) for lanes in _LANES]

    @cached_property
    def _forward_loops(self) -> list[list[Leaf]]:
        """What the two passes lose may cancel, while a kernel may have a plain loop in the forward one alone."""
        return [self._run_loops(1, Stage.FORWARD)]

    def _run_loops(self, lanes: int, *stages: Stage) -> list[Leaf]:
        return self._run_watched(lambda stage: PlainLoops(lanes) if stage in stages else nullcontext())

    @cached_property
    def _tipped(self) -> list[list[Leaf]]:
        if self._trial.draw.op.no_widening:
            return []
        hinges = TippedHinges(rises=True)
        rising = self._run_watched(lambda stage: hinges, wide=True)
        if not hinges.has_met_a_kink:
            return []
        return [rising, self._run_watched(lambda stage: TippedHinges(rises=False), wide=True)]

    def _moving_terms(self, step: float) -> list[Leaf]:
        if step not in self._moved_terms:
            self._moved_terms[step] = self._run_watched(lambda stage: MovedTerms(step, stage is Stage.BACKWARD), True)
        return self._moved_terms[step]

    def _run_watched(self, watch: torch_reference.Watch, wide: bool = False) -> list[Leaf]:
        if self.is_short_of_memory:
            return []
        self._trial.enter(Stage.REFERENCE)
        # If only this run lacks memory, the others still stand, and so does their verdict.
        with suppress(Exception):
            return torch_reference.run(self._trial.draw, self._answer, wide=wide, watch=watch).values
        return []

    @cached_property
    def _wide(self) -> list[Leaf]:
        return self._run_wide(None)

    @cached_property
    def _meters(self) -> dict[Stage, ReductionMeter]:
        meters = {Stage.FORWARD: ReductionMeter(), Stage.BACKWARD: ReductionMeter()}
        with self._further_run():
            torch_reference.run(self._trial.draw, self._answer, watch=meters.__getitem__)
        return meters

    @cached_property
    def _others(self) -> list[list[Leaf]]:
        trial = self._trial
        known = {} if trial.other_results is None else trial.other_results
        key = trial.source.text, tuple(operand.needs_grad for operand in trial.draw.operands)
        if key in known:
            return known[key]
        runs: list[list[Leaf]] = []
        for number in range(_OTHER_DRAWS):
            if self.is_short_of_memory:
                break
            with self._further_run():
                values = self._run_plain(trial.other_draw(number)).values
                runs.append([it.flat[:_KEPT_OF_EACH] if isinstance(it, np.ndarray) else None for it in values])
        if not self.is_short_of_memory:
            known[key] = runs
        return runs

    def _run_plain(self, draw: Draw) -> Outcome:
        return torch_reference.run(draw)

    def _run_wide(self, nudge: torch_reference.Nudge | None) -> list[Leaf]:
        """Empty if the run fails: evidence only ever excuses a difference, so having none hides nothing."""
        if not self._trial.draw.op.no_widening and not self.is_short_of_memory:
            with self._further_run():
                outcome = torch_reference.run(self._trial.draw, self._answer, wide=True, nudge=nudge)
                if outcome.backward_failure:
                    self.is_short_of_memory = is_out_of_memory(outcome.backward_failure)
                return outcome.values
        return []

    @contextmanager
    def _further_run(self) -> Iterator[None]:
        self._trial.enter(Stage.REFERENCE)
        try:
            yield
        except Exception as error:
            self.is_short_of_memory |= is_out_of_memory(error)

    def _nudge(self, number: int, distance: float) -> torch_reference.Nudge:
        """Neighbours come in pairs that move each element in opposite directions."""
        # Counted from 1: a trailing 0 would give the very stream from which the inputs were drawn.
        rng = np.random.default_rng([self._trial.draw.key, 1 + number // 2])
        step = (-1) ** number * distance

        def move(part: Array) -> Array:
            ulps = step * np.array([-2.0, -1.0, 1.0, 2.0])[rng.integers(0, 4, part.shape)]
            return np.where(part == 0, ulps * _OFF_ZERO, part * (1 + ulps * FLOAT64_EPSILON))

        def nudge(values: Array) -> Array:
            if values.dtype.kind != "c":
                return move(values)
            return move(values.reshape(-1).view(np.float64)).view(np.complex128).reshape(values.shape)

        return nudge

    def _pick_all(self, runs: list[list[Leaf]], slot: int) -> list[Array]:
        return [leaf for values in runs if (leaf := self._pick(values, slot)) is not None]

    def _pick(self, values: list[Leaf], slot: int) -> Array | None:
        native = self._reference.values[slot]
        leaf = values[slot] if len(values) == len(self._reference.values) else None
        if not isinstance(leaf, np.ndarray) or not isinstance(native, np.ndarray) or leaf.shape != native.shape:
            return None
        return leaf
