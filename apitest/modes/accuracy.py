"""Eager Paddle against its torch rule: outputs, their form, and gradients."""

from dataclasses import replace

from apitest.backends.paddle import eager
from apitest.backends.paddle.signatures import lacks_signature, takes_number_as_name
from apitest.backends.torch import reference as torch_reference
from apitest.core.outcome import Failure, Outcome, describe_error, is_out_of_memory
from apitest.core.program import find_all
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.modes import paddle_only
from apitest.modes.evidence import TorchEvidence
from apitest.modes.sampling import check_random
from apitest.modes.trial import Trial, verdict_of
from apitest.ops.operand import Operand
from apitest.ops.registry import policy_for
from apitest.ops.rules import InvalidCall, PromisedError, WrongAnswer
from apitest.oracle.account import preview, preview_inputs
from apitest.oracle.compare import check_contracts, check_form, compare_outcomes, full_account
from apitest.oracle.verdict import Verdict
from apitest.paddle2torch.converter import choice_rule_for, convert, has_rule, load_rules

load_rules()


def check(trial: Trial) -> Verdict:
    draw = trial.draw
    if not has_rule(draw.api):
        verdict = paddle_only.check(trial)
        if verdict.status is Status.PASS:
            return Verdict(
                Status.NO_REFERENCE, Stage.REFERENCE, f"there is no torch rule for {draw.api}", verdict.detail
            )
        return verdict
    try:
        subject = trial.subject = eager.run(draw, trial.enter)
    except Failure as failure:
        return _judge_refusal(trial, failure)
    verdict = judge_by_rule(trial, subject)
    if verdict.status is Status.MISMATCH and _ignores_last_argument(draw):
        message = f"this build's signature has no place for the last argument, {draw.args[-1]}, and takes it as a name"
        return Verdict(Status.UNSUPPORTED, Stage.FORWARD, message)
    return verdict


def judge_by_rule(trial: Trial, subject: Outcome) -> Verdict:
    """The verdict on an outcome of any backend, for an API that has a torch rule."""
    draw = trial.draw
    trial.enter(Stage.REFERENCE)
    try:
        reference = torch_reference.run(draw, subject.outputs)
    except WrongAnswer as error:
        shown = [*preview_inputs(draw), *(preview("actual", leaf) for leaf in subject.outputs[:4])]
        return Verdict(Status.MISMATCH, Stage.FORWARD, str(error), "\n".join(shown))
    except PromisedError as error:
        message = f"no exception was raised, though {error}"
        return Verdict(Status.MISMATCH, Stage.FORWARD, message, "\n".join(preview_inputs(draw)))
    except InvalidCall as error:
        return Verdict(Status.INVALID, Stage.REFERENCE, str(error))
    except Exception as error:
        return _reference_failure(error)

    trial.enter(Stage.COMPARE)
    verdict = (
        check_form(draw, subject, reference) or check_contracts(draw, subject) or _judge(trial, subject, reference)
    )
    if verdict.status is Status.PASS and (failure_after := subject.backward_failure or reference.backward_failure):
        verdict = verdict_of(failure_after)
        return replace(verdict, status=Status.OOM) if is_out_of_memory(failure_after) else verdict
    if trial.settings.explain and not verdict.detail:
        is_comparable = policy_for(draw.api).output == "determined" or choice_rule_for(draw.api)
        verdict.detail = full_account(draw, subject, reference if is_comparable else None)
    return verdict


def _judge(trial: Trial, subject: Outcome, reference: Outcome) -> Verdict:
    api = trial.draw.api
    output = policy_for(api).output
    if output == "random" and (verdict := check_random(trial, subject, reference)):
        return verdict
    if output != "determined" and choice_rule_for(api) is None:
        return Verdict(Status.PASS)
    evidence = TorchEvidence(trial, subject, reference)
    return compare_outcomes(trial.draw, subject, reference, evidence, trial.settings.tolerance_for(api))


def _judge_refusal(trial: Trial, failure: Failure) -> Verdict:
    """Paddle raised. That is a finding only if the reference accepts the call."""
    if failure.status in (Status.UNSUPPORTED, Status.OOM, Status.INPUT_ERROR):
        return verdict_of(failure)
    trial.enter(Stage.REFERENCE)
    try:
        reference = torch_reference.run(trial.draw)
    except InvalidCall as error:
        return judge_shared_refusal(trial, failure, error)
    except Exception as error:
        own = _reference_failure(error)
        if own.status is Status.OOM or isinstance(error, (NameError, NotImplementedError)):
            return own
        return Verdict(Status.INVALID, Stage.FORWARD, failure.message, f"reference: {describe_error(error)}")
    # The rule has the newest signature, so a form that only the rule accepts is one that this build lacks.
    if lacks_signature(trial.draw, failure):
        return Verdict(Status.UNSUPPORTED, Stage.FORWARD, failure.message)
    if _would_resize_a_view(trial.draw, reference):
        message = "`out` is a view of another shape than the result"
        return Verdict(Status.INVALID, Stage.FORWARD, message, f"Paddle: {failure.message}")
    return Verdict(Status.PADDLE_ERROR, failure.stage, failure.message, "\n".join(preview_inputs(trial.draw)))


def judge_shared_refusal(trial: Trial, failure: Failure, error: InvalidCall) -> Verdict:
    """Paddle raised, and the rule says that it should."""
    if isinstance(error, PromisedError) and trial.draw.special:
        # The draw was made to see whether Paddle raises, and it did.
        return Verdict(Status.PASS)
    return Verdict(Status.INVALID, Stage.FORWARD, str(error), f"Paddle: {failure.message}")


def _ignores_last_argument(draw: Draw) -> bool:
    """Whether the build does, though it has a meaning in the rule's signature."""
    return takes_number_as_name(draw) and convert(draw.api).for_rule(draw.args, {})[0] != draw.args[:-1]


def _would_resize_a_view(draw: Draw, reference: Outcome) -> bool:
    pairs = zip(find_all(draw.kwargs.get("out"), Operand), reference.outputs, strict=False)
    return any(out.view is not None and out.shape != getattr(leaf, "shape", out.shape) for out, leaf in pairs)


def _reference_failure(error: Exception) -> Verdict:
    status = Status.OOM if is_out_of_memory(error) else Status.REFERENCE_ERROR
    return Verdict(status, Stage.REFERENCE, describe_error(error))
