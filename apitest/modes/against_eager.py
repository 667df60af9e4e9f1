"""Judging any other way to execute a call against eager Paddle.

Equal bits pass at once. Where they differ, the torch rule tells rounding, ties and kinks from error, and says which
side is wrong. Where the rule cannot, because there is none or both sides depart from it, eager float64 runs do.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from apitest.backends.paddle import eager
from apitest.backends.paddle.signatures import lacks_signature
from apitest.backends.torch import reference as torch_reference
from apitest.core.dtypes import same_bits
from apitest.core.outcome import EnterStage, Failure, Leaf, Outcome
from apitest.core.settings import Tolerance
from apitest.core.status import FINDINGS, Stage, Status
from apitest.generate.draw import Draw
from apitest.modes.accuracy import judge_by_rule, judge_shared_refusal
from apitest.modes.eager_evidence import EagerEvidence
from apitest.modes.trial import Trial, verdict_of
from apitest.ops.registry import policy_for
from apitest.ops.rules import InvalidCall
from apitest.oracle.account import preview_inputs
from apitest.oracle.compare import check_contracts, check_form, compare_outcomes, full_account
from apitest.oracle.verdict import Verdict
from apitest.paddle2torch.converter import has_rule

# As `eager.run`: a draw, the stage marker, and a seed in place of the draw's own. Raises `Failure`.
Backend = Callable[[Draw, EnterStage, int | None], Outcome]


@dataclass(frozen=True)
class Baseline:
    """The side that is trusted, and how messages name it."""

    run: Backend = eager.run
    name: str = "eager Paddle"


EAGER = Baseline()


def check(
    trial: Trial, run: Backend, *, has_backward: bool = True, is_seeded: bool = True, baseline: Baseline = EAGER
) -> Verdict:
    """`is_seeded` says whether `run` obeys its seed, without which a distribution cannot be checked."""
    if not has_backward:
        for operand in trial.draw.operands:
            operand.no_grad()
    try:
        reference = run_baseline(trial, trial.draw, baseline)
    except Failure as failure:
        if (
            failure.status is not Status.UNSUPPORTED
            and lacks_signature(trial.draw, failure)
            and _has_meaning(trial.draw)
        ):
            failure.status = Status.UNSUPPORTED
        return _no_verdict(failure, baseline)
    return check_against(trial, run, reference, is_seeded=is_seeded, baseline=baseline)


def run_baseline(trial: Trial, draw: Draw, baseline: Baseline = EAGER, seed: int | None = None) -> Outcome:
    """All in the reference's stage, so that a crash here is not pinned on the subject."""
    return baseline.run(draw, lambda stage: trial.enter(Stage.REFERENCE), seed)


def check_against(
    trial: Trial, run: Backend, reference: Outcome, *, is_seeded: bool = True, baseline: Baseline = EAGER
) -> Verdict:
    """As `check`, given the baseline's outcome."""
    draw = trial.draw
    try:
        subject = trial.subject = run(draw, trial.enter, None)
    except Failure as failure:
        return _judge_refusal(trial, failure)
    trial.enter(Stage.COMPARE)
    verdict = _Comparison(trial, run if is_seeded else None, subject, reference, baseline).verdict()
    if verdict.status is Status.PASS and reference.backward_failure:
        return _no_verdict(reference.backward_failure, baseline)
    if verdict.status is Status.PASS and subject.backward_failure:
        return verdict_of(subject.backward_failure)
    if trial.settings.explain and not verdict.detail:
        verdict.detail = full_account(draw, subject, reference if policy_for(draw.api).output == "determined" else None)
    return verdict


def _has_meaning(draw: Draw) -> bool:
    with suppress(Exception):
        torch_reference.run(draw)
        return True
    return False


def _no_verdict(failure: Failure, baseline: Baseline) -> Verdict:
    """A fault of the baseline's own is for `accuracy` to report."""
    if failure.status is Status.PADDLE_ERROR:
        return Verdict(Status.REFERENCE_ERROR, Stage.REFERENCE, f"{baseline.name} fails: {failure.message}")
    return Verdict(failure.status, failure.stage, f"{baseline.name}: {failure.message}")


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
    return Verdict(Status.PADDLE_ERROR, failure.stage, failure.message, "\n".join(preview_inputs(trial.draw)))


@dataclass
class _Comparison:
    trial: Trial
    rerun: Backend | None
    subject: Outcome
    reference: Outcome
    baseline: Baseline

    def verdict(self) -> Verdict:
        draw = self.trial.draw
        if (broken := check_contracts(draw, self.subject)) and not check_contracts(draw, self.reference):
            return broken
        output = policy_for(draw.api).output
        misshapen = check_form(draw, self.subject, self.reference)
        if not misshapen:
            if output == "uninitialised" or all(map(_is_the_same, self.subject.values, self.reference.values)):
                return Verdict(Status.PASS, error=0.0)
            if (fixed := self.trial.settings.tolerance_for(draw.api)) and output == "determined":
                return self._directly(fixed)
        return self._by_rule(misshapen) or misshapen or self._without_rule()

    def _by_rule(self, misshapen: Verdict | None) -> Verdict | None:
        """None if the rule cannot tell the two sides apart."""
        if not has_rule(self.trial.draw.api):
            return None
        own = self._judged(self.subject, self._rerun_subject)
        if own.status is Status.INVALID or (own.status is Status.UNSUPPORTED and not misshapen):
            return own
        other = self._judged(self.reference, self._rerun_baseline)
        name = self.baseline.name
        if own.status is other.status is Status.PASS:
            return misshapen or own
        if own.status in FINDINGS and other.status is Status.PASS:
            return own
        if own.status is Status.PASS and other.status in FINDINGS:
            return replace(other, message=f"{name} is the wrong side: {other.message}")
        if own.status is Status.MISMATCH and other.status is Status.IMPRECISE:
            return own
        if own.status in FINDINGS and other.status in FINDINGS:
            if not misshapen and policy_for(self.trial.draw.api).output == "random":
                return replace(own, message=f"{name} is wrong too: {own.message}")
            direct = misshapen or self._without_rule()
            if direct.status in FINDINGS:
                direct.message = f"{name} is wrong too, in another way: {direct.message}"
            return direct
        return None

    def _judged(self, outcome: Outcome, rerun: Callable[[Draw, EnterStage, int], Outcome]) -> Verdict:
        """By values alone: contracts and failed backward passes are dealt with elsewhere."""
        trial = replace(self.trial, settings=replace(self.trial.settings, explain=False), rerun=rerun)
        both_have_gradients = self.subject.gradients and self.reference.gradients
        return judge_by_rule(trial, Outcome(outcome.outputs, outcome.gradients if both_have_gradients else []))

    def _rerun_subject(self, draw: Draw, enter: EnterStage, seed: int) -> Outcome:
        if self.rerun is None:
            raise Failure(Status.UNSUPPORTED, Stage.FORWARD, "this runtime's random numbers cannot be seeded")
        return self.rerun(draw, enter, seed)

    def _rerun_baseline(self, draw: Draw, enter: EnterStage, seed: int) -> Outcome:
        return run_baseline(self.trial, draw, self.baseline, seed)

    def _without_rule(self) -> Verdict:
        if policy_for(self.trial.draw.api).output == "random":
            message = f"its random numbers differ from those of {self.baseline.name}, and no rule tells which are right"
            return Verdict(Status.NO_REFERENCE, Stage.REFERENCE, message)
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
