"""Eager Paddle against itself: runs on the same inputs, with the same seed, must agree bit for bit."""

from dataclasses import replace

import numpy as np

from apitest.backends import poison
from apitest.backends.paddle import eager
from apitest.core.dtypes import Array, as_bytes, same_bits
from apitest.core.outcome import Failure, Leaf, Outcome
from apitest.core.reason import Kind, Reason
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.modes.on_device import spread_of
from apitest.modes.trial import Checked, Trial, verdict_of
from apitest.oracle.account import form_of, largest_gap, preview, preview_inputs
from apitest.oracle.compare import full_account
from apitest.oracle.verdict import Verdict

# What fresh memory holds in each further run. Were it always the same, reading it would look stable.
_FILLS = (poison.USUAL_FILL, poison.USUAL_FILL, 0x00, poison.OTHER_FILL)


def check(trial: Trial) -> Checked:
    draw = trial.draw
    if draw.op.output == "uninitialised":
        text = "its output is uninitialised, so runs need not agree"
        return Checked(Verdict.stated(Status.INVALID, Stage.INPUTS, text))
    try:
        first = eager.run(draw, trial.enter)
    except Failure as failure:
        return Checked(verdict_of(failure))
    return Checked(_check_repeats(trial, first), first)


def _check_repeats(trial: Trial, first: Outcome) -> Verdict:
    draw = trial.draw
    for number, fill in enumerate(_FILLS, 2):
        try:
            with poison.filling_with(fill):
                again = eager.run(draw, trial.enter)
            if again.backward_failure and not first.backward_failure:
                raise again.backward_failure
        except Failure as failure:
            status = Status.OOM if failure.status is Status.OOM else Status.PADDLE_ERROR
            return Verdict(status, failure.stage, Reason(Kind.UNSTABLE_ERROR, failure.message, runs=number))
        trial.enter(Stage.COMPARE)
        if finding := _disagreement(draw, first, again, number):
            finding = finding.amended(runs=number, is_refilled=fill != poison.USUAL_FILL)
            return replace(finding, measures={"spread": spread_of(first, [again])})
    if first.backward_failure:
        return verdict_of(first.backward_failure)
    detail = full_account(draw, first, None) if trial.settings.explain else ""
    return Verdict(Status.PASS, detail=detail, error=0.0, measures={"spread": 0.0, "runs": len(_FILLS) + 1})


def _disagreement(draw: Draw, first: Outcome, again: Outcome, number: int) -> Verdict | None:
    if len(first.outputs) != len(again.outputs):
        reason = Reason(Kind.UNSTABLE_COUNT, count=len(again.outputs), total=len(first.outputs))
        return Verdict(Status.MISMATCH, Stage.FORWARD, reason)
    for slot, (before, after) in enumerate(zip(first.values, again.values, strict=False)):
        if problem := _problem(before, after):
            title = draw.title(slot, len(first.outputs))
            stage = Stage.FORWARD if slot < len(first.outputs) else Stage.BACKWARD
            shown = [
                *preview_inputs(draw),
                preview(f"{title}, run 1", before),
                preview(f"{title}, run {number}", after),
            ]
            return Verdict(Status.MISMATCH, stage, replace(problem, observation=title), "\n".join(shown))
    return None


def _problem(before: Leaf, after: Leaf) -> Reason | None:
    if form_of(before) != form_of(after):
        return Reason(Kind.UNSTABLE_FORM, got=form_of(after), expected=form_of(before))
    if not isinstance(before, np.ndarray) or not isinstance(after, np.ndarray) or same_bits(after, before):
        return None
    changed = int(np.count_nonzero(_elements(before) != _elements(after)))
    return Reason(Kind.UNSTABLE_VALUES, worst=largest_gap(after, before), count=changed, total=before.size)


def _elements(array: Array) -> Array:
    """Each element as its bytes."""
    return as_bytes(array).view(np.dtype((np.void, array.itemsize)))
