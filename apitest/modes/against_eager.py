"""Judging any other way to execute a call against eager Paddle.

Equal bits pass at once. Where they differ, the torch rule tells rounding, ties and kinks from error, and says which
side is wrong. Where the rule cannot, because there is none or both sides depart from it, eager float64 runs do.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from apitest.backends.paddle import eager
from apitest.backends.paddle.signatures import lacks_signature
from apitest.backends.torch import reference as torch_reference
from apitest.core.dtypes import same_bits
from apitest.core.outcome import EnterStage, Failure, Leaf, Outcome
from apitest.core.reason import Side
from apitest.core.settings import Tolerance
from apitest.core.status import FINDINGS, Stage, Status
from apitest.generate.draw import Draw
from apitest.modes.accuracy import judge_by_rule, judge_shared_refusal, why_no_reference
from apitest.modes.eager_evidence import EagerEvidence
from apitest.modes.trial import Backend, Checked, Trial, paddle_error, verdict_of
from apitest.modes.witnesses import witnesses
from apitest.ops.rules import InvalidCall
from apitest.oracle.compare import check_contracts, check_form, compare_outcomes, full_account
from apitest.oracle.verdict import Verdict


@dataclass(frozen=True)
class Baseline:
    """The side that is trusted, and how messages name it."""

    run: Backend = eager.run
    name: str = "eager Paddle"
    # For a recording, the device that made it.
    recorded_on: str = ""

    def implicated(self, verdict: Verdict, side: Side) -> Verdict:
        return verdict.amended(side=side, baseline=self.name, recorded_on=self.recorded_on)


EAGER = Baseline()


def check(
    trial: Trial, run: Backend, *, is_seeded: bool = True, baseline: Baseline = EAGER, witness: Backend | None = None
) -> Checked:
    """`is_seeded` says whether `run` obeys its seed, without which a distribution cannot be checked.

    `witness` takes the place of `run` where the values between steps are wanted as outputs.
    """
    try:
        reference = run_baseline(trial, trial.draw, baseline)
    except Failure as failure:
        is_refused = failure.status is not Status.UNSUPPORTED and lacks_signature(trial.draw, failure)
        if is_refused and _has_meaning(trial.draw):
            failure.status = Status.UNSUPPORTED
        return Checked(_no_verdict(failure, baseline))
    return check_against(trial, run, reference, is_seeded=is_seeded, baseline=baseline, witness=witness)


def run_baseline(trial: Trial, draw: Draw, baseline: Baseline = EAGER, seed: int | None = None) -> Outcome:
    """All in the reference's stage, so that a crash here is not pinned on the subject."""
    return baseline.run(draw, lambda stage: trial.enter(Stage.REFERENCE), seed)


def check_against(
    trial: Trial,
    run: Backend,
    reference: Outcome,
    *,
    is_seeded: bool = True,
    baseline: Baseline = EAGER,
    witness: Backend | None = None,
) -> Checked:
    """As `check`, given the baseline's outcome."""
    draw = trial.draw
    try:
        subject = run(draw, trial.enter, None)
    except Failure as failure:
        return Checked(_judge_refusal(trial, failure))
    trial.enter(Stage.COMPARE)
    verdict = _Comparison(trial, run if is_seeded else None, witness or run, subject, reference, baseline).verdict()
    if verdict.status is Status.PASS and reference.backward_failure:
        verdict = _no_verdict(reference.backward_failure, baseline)
    elif verdict.status is Status.PASS and subject.backward_failure:
        verdict = verdict_of(subject.backward_failure)
    elif trial.settings.explain and not verdict.detail:
        compared = reference if draw.op.output == "determined" else None
        verdict = replace(verdict, detail=full_account(draw, subject, compared))
    # A graph's outputs do not show where they were computed, but the same call's in eager mode do.
    return Checked(verdict, replace(subject, fallback=subject.fallback or reference.fallback))


def _has_meaning(draw: Draw) -> bool:
    with suppress(Exception):
        torch_reference.run(draw)
        return True
    return False


def _no_verdict(failure: Failure, baseline: Baseline) -> Verdict:
    """A fault of the baseline's own is for `accuracy` to report."""
    if failure.status in (Status.PADDLE_ERROR, Status.MISMATCH):
        return Verdict.stated(Status.REFERENCE_ERROR, Stage.REFERENCE, f"{baseline.name} fails: {failure.message}")
    return Verdict.stated(failure.status, failure.stage, f"{baseline.name}: {failure.message}")


def _judge_refusal(trial: Trial, failure: Failure) -> Verdict:
    """The subject raised on a call that the baseline accepts, which it may do only if the call has no meaning."""
    if failure.status not in (Status.INVALID, Status.PADDLE_ERROR):
        return verdict_of(failure)
    trial.enter(Stage.REFERENCE)
    with suppress(Exception):
        try:
            torch_reference.run(trial.draw)
        except InvalidCall as error:
            return judge_shared_refusal(trial, failure, error)
    return paddle_error(trial, failure.stage, failure.reason)


@dataclass
class _Comparison:
    trial: Trial
    rerun: Backend | None
    witness: Backend
    subject: Outcome
    reference: Outcome
    baseline: Baseline

    def verdict(self) -> Verdict:
        draw = self.trial.draw
        if (broken := check_contracts(draw, self.subject)) and not check_contracts(draw, self.reference):
            return broken
        output = draw.op.output
        misshapen = check_form(draw, self.subject, self.reference)
        if not misshapen:
            has_no_values = output == "uninitialised" and draw.is_one_call
            if has_no_values or all(map(_is_the_same, self.subject.values, self.reference.values)):
                return Verdict(Status.PASS, error=0.0)
            if (fixed := self.trial.settings.tolerance_for(draw.api)) and output == "determined":
                return self._directly(fixed)
        return self._by_rule(misshapen) or misshapen or self._without_rule()

    def _by_rule(self, misshapen: Verdict | None) -> Verdict | None:
        """None if the rule cannot tell the two sides apart."""
        draw = self.trial.draw
        if why_no_reference(draw) or not (draw.is_one_call or draw.is_sample or draw.op.output == "determined"):
            return None
        own = self._judged(self.subject, self._rerun_subject)
        if own.status is Status.INVALID and draw.form == "steps" and not misshapen:
            # A rule declines what an earlier step gave it, but the two sides may agree all the same.
            direct = self._without_rule()
            return direct if direct.status is Status.PASS else own
        if own.status is Status.INVALID or (own.status is Status.UNSUPPORTED and not misshapen):
            return own
        other = self._judged(self.reference, self._rerun_baseline)
        if own.status is other.status is Status.PASS:
            return misshapen or own
        if own.status in FINDINGS and other.status is Status.PASS:
            return own
        if own.status is Status.PASS and other.status in FINDINGS:
            return self.baseline.implicated(other, "baseline")
        if own.status is Status.MISMATCH and other.status is Status.IMPRECISE:
            return own
        if own.status in FINDINGS and other.status in FINDINGS:
            if not misshapen and self.trial.draw.op.output == "random":
                return self.baseline.implicated(own, "both")
            direct = misshapen or self._without_rule()
            return self.baseline.implicated(direct, "both differently") if direct.status in FINDINGS else direct
        return None

    def _judged(self, outcome: Outcome, rerun: Backend) -> Verdict:
        """By values alone: contracts and failed backward passes are dealt with elsewhere."""
        draw = self.trial.draw
        trial = self.trial._replace(settings=replace(self.trial.settings, explain=False))
        gradients = outcome.gradients if self.subject.gradients and self.reference.gradients else []
        # A graph shows only its outputs. Before those, it is taken to make the choices that the baseline made.
        seen = outcome.intermediates or self.reference.intermediates
        if draw.result == (last := draw.calls[-1].result) and not draw.written:
            seen = {**seen, last.number: outcome.outputs}
        elif draw.form == "layer" and seen and not outcome.intermediates:
            outputs = iter(outcome.outputs)
            seen = seen | {slot.number: list(islice(outputs, len(seen[slot.number]))) for slot in draw.result}
        values = Outcome(outcome.outputs, gradients, intermediates=seen, lowered_to=self.subject.lowered_to)
        if outcome is self.reference or outcome.intermediates:
            return judge_by_rule(trial, values, rerun)
        return judge_by_rule(trial, values, rerun, witnesses(trial, self.witness, values, self.reference))

    def _rerun_subject(self, draw: Draw, enter: EnterStage, seed: int | None) -> Outcome:
        if self.rerun is None:
            raise Failure(Status.UNSUPPORTED, Stage.FORWARD, "this runtime's random numbers cannot be seeded")
        return self.rerun(draw, enter, seed)

    def _rerun_baseline(self, draw: Draw, enter: EnterStage, seed: int | None) -> Outcome:
        return run_baseline(self.trial, draw, self.baseline, seed)

    def _without_rule(self) -> Verdict:
        if self.trial.draw.op.output != "determined":
            message = f"its random numbers differ from those of {self.baseline.name}, and no rule tells which are right"
            return Verdict.stated(Status.NO_REFERENCE, Stage.REFERENCE, message)
        return self._directly(None)

    def _directly(self, fixed: Tolerance | None) -> Verdict:
        trial = self.trial
        evidence = EagerEvidence(
            trial, self.subject, self.reference, lambda draw: run_baseline(trial, draw, self.baseline)
        )
        return compare_outcomes(trial.draw, self.subject, self.reference, evidence, fixed)


def _is_the_same(actual: Leaf, expected: Leaf) -> bool:
    if isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
        return same_bits(actual, expected)
    # No gradient at all means the same as a gradient of zeros.
    return not any(leaf.any() for leaf in (actual, expected) if isinstance(leaf, np.ndarray))
