"""The values between a graph's steps, which it does not show, but which can explain its outputs.

They are taken from eager Paddle, or from the graph with more outputs. That is another graph and may lack the fault, so
the outputs that are judged are always the first run's.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from apitest.backends.object_calls import slots_taken
from apitest.core.dtypes import is_inexact
from apitest.core.instructions import Instruction, Slot
from apitest.core.outcome import Failure, Leaf, Outcome
from apitest.core.program import find_all
from apitest.modes.trial import Backend, Trial
from apitest.ops.registry import family_of
from apitest.oracle.arrays import resembles
from apitest.paddle2torch.converter import choice_rule_for

Intermediates = dict[int, list[Leaf]]

# Functions from floats to floats that jump. A sort has a choice rule, and a comparison gives no floats.
_JUMPING = frozenset(
    """floor ceil round trunc frac sign sgn heaviside remainder mod floor_mod floor_divide hardshrink thresholded_relu
    threshold cast astype""".split()  # noqa: SIM905
)


def witnesses(trial: Trial, run: Backend, subject: Outcome, eagerly: Outcome) -> Iterator[Outcome]:
    """The subject's outcome with each set of values, the cheapest first."""
    seen = eagerly.intermediates
    if _is_alike(subject.outputs, eagerly.outputs):
        yield _with_intermediates(trial, subject, seen)
    shown = [number for number, leaves in seen.items() if leaves and all(type(leaf) is np.ndarray for leaf in leaves)]
    jumps = [call for call in trial.draw.calls if _may_jump(call, seen)]
    around_jumps = {slot.number for call in jumps for slot in (*slots_taken(call), call.result)}
    # With few more outputs, the graph keeps its fusions, and so rounds as it did.
    for numbers in dict.fromkeys([tuple(number for number in shown if number in around_jumps), tuple(shown)]):
        if numbers and (values := _exposed(trial, run, subject, {number: len(seen[number]) for number in numbers})):
            yield _with_intermediates(trial, subject, values)


def _may_jump(call: Instruction, seen: Intermediates) -> bool:
    leaves = seen.get(call.result.number, [])
    is_discrete = any(isinstance(leaf, np.ndarray) and not is_inexact(leaf) for leaf in leaves)
    return is_discrete or bool(leaves and (family_of(call.api) in _JUMPING or choice_rule_for(call.api)))


def _exposed(trial: Trial, run: Backend, subject: Outcome, counts: dict[int, int]) -> Intermediates:
    """What these calls give in the graph. Empty if it then has other outputs, which these values cannot explain."""
    draw = trial.draw.without_gradients()
    with suppress(Failure):
        outputs = iter(run(replace(draw, result=(list(map(Slot, counts)), draw.result)), trial.enter, None).outputs)
        values = {number: list(islice(outputs, count)) for number, count in counts.items()}
        if _is_alike(subject.outputs, list(outputs)):
            return values
    return {}


def _with_intermediates(trial: Trial, subject: Outcome, values: Intermediates) -> Outcome:
    """Of a step whose result is an output, the subject's own values stand."""
    values, slots = {number: list(leaves) for number, leaves in values.items()}, find_all(trial.draw.result, Slot)
    outputs = subject.outputs[: len(subject.outputs) - len(trial.draw.written)]
    if len(slots) == 1 and not slots[0].path and len(values.get(slots[0].number, ())) == len(outputs):
        values[slots[0].number] = outputs
    elif len(slots) == len(outputs) and not trial.draw.has_writing_step:
        for slot, leaf in zip(slots, outputs, strict=True):
            if slot.number in values and len(slot.path) < 2:
                values[slot.number][sum(slot.path)] = leaf
    return replace(subject, intermediates=values)


def _is_alike(outputs: list[Leaf], others: list[Leaf]) -> bool:
    pairs = zip(outputs, others, strict=False)
    arrays = [(one, other) for one, other in pairs if isinstance(one, np.ndarray) and isinstance(other, np.ndarray)]
    return len(outputs) == len(others) and all(resembles(*pair) for pair in arrays)
