"""Running one variation of one case in a mode: all its draws, folded into one result."""

import time
from collections.abc import Iterator

from apitest.cases.model import Case
from apitest.errors import IncompleteError
from apitest.inputs.draw import make_draw
from apitest.inputs.operand import NoValidValues
from apitest.inputs.registry import policy_for
from apitest.inputs.variations import draws
from apitest.modes.loading import load_mode
from apitest.modes.trial import Trial
from apitest.oracle.verdict import Verdict
from apitest.outcome import EnterStage, describe_error
from apitest.results.fingerprint import Fingerprint
from apitest.results.result import Result
from apitest.settings import Settings, traits_of
from apitest.status import FINDINGS, GAPS, Stage, Status

_MOST_OTHER_FINDINGS = 20


def run_case(case: Case, text: str, variation: str, settings: Settings, enter: EnterStage) -> Result | None:
    """None if the variation has no draw for this case."""
    started = time.perf_counter()
    fingerprint = Fingerprint()
    verdicts = list(_verdicts(case, text, variation, settings, enter, fingerprint))
    if not verdicts:
        return None
    verdict = max(verdicts, key=_weight)
    result = Result(text, case.api, settings.mode, variation, verdict.status, verdict.stage, verdict.message)
    others = [f"also {item.message}" for item in verdicts if item is not verdict and item.status in FINDINGS]
    result.detail = "\n".join(filter(None, [verdict.detail, *others[:_MOST_OTHER_FINDINGS]]))
    result.error = max((item.error for item in verdicts if item.error is not None), default=None)
    result.measures = verdict.measures
    if spreads := [item.measures["spread"] for item in verdicts if item.measures and "spread" in item.measures]:
        result.measures = {**(verdict.measures or {}), "spread": max(spreads)}
    result.inputs, result.outputs, result.sketch = fingerprint.inputs, fingerprint.outputs, fingerprint.sketch
    result.returned = fingerprint.returned
    result.seconds = time.perf_counter() - started
    return result


def _verdicts(
    case: Case, text: str, variation: str, settings: Settings, enter: EnterStage, fingerprint: Fingerprint
) -> Iterator[Verdict]:
    check = load_mode(settings.mode)
    output = policy_for(case.api).output
    # Some random APIs ignore the seed. A mode that compares no values would not notice, and would show false drift.
    is_defined = output == "determined" or (output == "random" and traits_of(settings.mode).compares)
    remaining = draws(case, text, settings.seed, variation)
    is_supported = True
    while True:
        enter(Stage.INPUTS)
        try:
            draw = next(remaining, None)
        except NoValidValues as error:
            yield Verdict(Status.INVALID, Stage.INPUTS, str(error))
            return
        except Exception as error:
            yield _own_failure(Status.INPUT_ERROR, Stage.INPUTS, error)
            return
        if draw is None:
            return
        fingerprint.add_inputs(operand.values for operand in draw.operands)
        if not is_supported:
            # The other draws are still digested, to match a build that does support the call.
            continue
        trial = Trial(
            draw,
            settings,
            enter,
            lambda number: make_draw(case, text, settings.seed, f"other {number}"),
            text,
            variation,
        )
        try:
            verdict = check(trial)
        except IncompleteError:
            raise
        except Exception as error:
            verdict = _own_failure(Status.REFERENCE_ERROR, Stage.COMPARE, error)
        if trial.subject is not None:
            is_wrong = verdict.status in (Status.MISMATCH, Status.INVALID)
            trusts_outputs = is_defined and (not is_wrong or verdict.stage is Stage.BACKWARD)
            fingerprint.add_outcome(trial.subject, trusts_outputs, trusts_gradients=not is_wrong)
        is_supported = (verdict.status, verdict.stage) != (Status.UNSUPPORTED, Stage.FORWARD)
        if draw.note and is_supported and verdict.status is not Status.PASS:
            verdict.message = f"{draw.note}: {verdict.message}"
        yield verdict


def _own_failure(status: Status, stage: Stage, error: Exception) -> Verdict:
    return Verdict(Status.OOM if isinstance(error, MemoryError) else status, stage, describe_error(error))


def _weight(verdict: Verdict) -> int:
    """Which draw speaks for the variation. A pass outweighs only a draw whose values both sides reject."""
    if verdict.status in FINDINGS:
        return 4 if verdict.status is Status.IMPRECISE else 5
    if verdict.status in GAPS:
        return 3
    return {Status.INVALID: 0, Status.PASS: 1}.get(verdict.status, 2)
