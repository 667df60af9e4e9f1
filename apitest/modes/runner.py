"""Running one variation of one case in a mode: all its draws, folded into one result."""

import itertools
import time
from collections.abc import Iterator

from apitest.core.errors import IncompleteError
from apitest.core.modes import mode_of
from apitest.core.outcome import EnterStage, Outcome, describe_error
from apitest.core.program import Program
from apitest.core.result import Fault, Result
from apitest.core.settings import Settings
from apitest.core.status import FINDINGS, GAPS, Stage, Status
from apitest.generate.draw import op_of
from apitest.generate.variations import draws
from apitest.modes.drawing_ahead import Drawn
from apitest.modes.loading import load_check, source_of, with_reduction
from apitest.modes.trial import Trial
from apitest.ops.operand import NoValidValues
from apitest.oracle.verdict import Verdict
from apitest.results.fingerprint import Fingerprint, digest_of

_MOST_OTHER_FINDINGS = 20
_PARTLY_CHECKED = Verdict(Status.PASS, remark="the second derivative is checked, but some further one could not be")
# These run one forward and one backward pass.
_FIRST_ORDER_CHECKS = ("graph", "performance", "memory")


def run_case(
    case: Program, text: str, variation: str, settings: Settings, enter: EnterStage, drawn: Drawn | None = None
) -> Result | None:
    """None if the variation has no draw for this case."""
    if variation.startswith("higher-order") and mode_of(settings.mode).check in _FIRST_ORDER_CHECKS:
        return None
    started = time.perf_counter()
    fingerprint, faults = drawn.fingerprint if drawn else Fingerprint(), list[Fault]()
    verdicts = list(_verdicts(case, text, variation, settings, enter, fingerprint, faults, drawn))
    if not verdicts:
        return None
    verdict = max(verdicts, key=_weight)
    result = Result(
        text, case.api, settings.mode, variation, verdict.status, verdict.stage, verdict.reason, remark=verdict.remark
    )
    others = [f"also {item.message}" for item in verdicts if item is not verdict and item.status in FINDINGS]
    result.detail = "\n".join(filter(None, [verdict.detail, *others[:_MOST_OTHER_FINDINGS]]))
    result.error = max((item.error for item in verdicts if item.error is not None), default=None)
    result.measures = verdict.measures
    if spreads := [item.measures["spread"] for item in verdicts if item.measures and "spread" in item.measures]:
        result.measures = {**(verdict.measures or {}), "spread": max(spreads)}
    result.inputs, result.outputs, result.sketch = fingerprint.inputs, fingerprint.outputs, fingerprint.sketch
    result.returned = fingerprint.returned
    if result.status in FINDINGS:
        result.faults = tuple(faults)
    # Only a finding is run again, which shows whether such values repeat.
    is_run_again = result.status in FINDINGS and _is_defined(case, settings)
    result.withheld = fingerprint.withheld and (fingerprint.withheld if is_run_again else "")
    result.seconds = time.perf_counter() - started
    return result.blamed() if result.reason else result


def _verdicts(
    case: Program,
    text: str,
    variation: str,
    settings: Settings,
    enter: EnterStage,
    fingerprint: Fingerprint,
    faults: list[Fault],
    drawn: Drawn | None,
) -> Iterator[Verdict]:
    check, is_defined = load_check(settings), _is_defined(case, settings)
    source = source_of(case, text, settings, enter)
    remaining = draws(source, variation) if drawn is None else iter([drawn.draw])
    is_supported, has_backward = True, mode_of(settings.mode).has_backward
    # Whether Paddle has refused every higher derivative so far.
    is_refused = False
    # Only the draw that speaks for the variation is reduced.
    reduced_weight = 0.0
    for position in itertools.count():
        enter(Stage.INPUTS)
        try:
            draw = next(remaining, None)
        except NoValidValues as error:
            yield Verdict.stated(Status.INVALID, Stage.INPUTS, str(error))
            return
        except Exception as error:
            yield _own_failure(Status.INPUT_ERROR, Stage.INPUTS, error)
            return
        if draw is None:
            return
        if drawn is None:
            fingerprint.add_inputs(operand.values for operand in draw.operands)
        if not is_supported:
            # The other draws are still digested, to match a build that does support the call.
            faults.append(Fault(position, draw.note, "", Status.UNSUPPORTED.value))
            continue
        trial = Trial(draw if has_backward else draw.without_gradients(), source, settings, enter, variation)
        try:
            verdict, subject = check(trial)
        except IncompleteError:
            raise
        except Exception as error:
            verdict, subject = _own_failure(Status.REFERENCE_ERROR, Stage.COMPARE, error), None
        if subject is not None:
            is_wrong = verdict.status in (Status.MISMATCH, Status.INVALID)
            trusts_outputs = is_defined and (not is_wrong or verdict.stage is Stage.BACKWARD)
            fingerprint.add_outcome(subject, trusts_outputs, trusts_gradients=not is_wrong)
        if draw.form == "steps" and verdict.status in FINDINGS and _weight(verdict) > reduced_weight:
            verdict, reduced_weight = with_reduction(trial, verdict), _weight(verdict)
        if verdict.status is not Status.PASS:
            faults += _faults(position, draw.note, verdict, subject)
        is_supported = (verdict.status, verdict.stage) != (Status.UNSUPPORTED, Stage.FORWARD)
        if draw.order > 1 and verdict.status in (Status.UNSUPPORTED, Status.NO_REFERENCE):
            # The first two draws are the ordinary second derivative. Few operators have all the others.
            is_refused = (is_refused or position == 0) and verdict.status is Status.UNSUPPORTED
            is_supported &= not (is_refused and position == 1)
            verdict = _PARTLY_CHECKED if position and not is_refused else verdict
        else:
            is_refused = False
        # What the build lacks, it lacks for every draw.
        yield verdict.amended(draw=position, note=draw.note, special=draw.special) if is_supported else verdict


def _is_defined(case: Program, settings: Settings) -> bool:
    """Some random APIs ignore the seed. A mode that compares no values would not notice, and would show false drift."""
    output = op_of(case).output
    return output == "determined" or (output == "random" and mode_of(settings.mode).compares)


def _faults(position: int, note: str, verdict: Verdict, subject: Outcome | None) -> Iterator[Fault]:
    if subject is None or not verdict.wrong:
        yield Fault(position, note, "", verdict.status.value)
        return
    for slot, title, status, error, elements in verdict.wrong:
        yield Fault(position, note, title, status.value, error, elements, digest_of(subject.values[slot]))
    if subject.backward_failure:
        yield Fault(position, note, "", subject.backward_failure.status.value)


def _own_failure(status: Status, stage: Stage, error: Exception) -> Verdict:
    return Verdict.stated(Status.OOM if isinstance(error, MemoryError) else status, stage, describe_error(error))


def _weight(verdict: Verdict) -> float:
    """Which draw speaks for the variation. A pass outweighs only a draw whose values both sides reject."""
    if verdict.status in FINDINGS:
        return 4 if verdict.status is Status.IMPRECISE else 5
    if verdict.status in GAPS:
        return 3
    if verdict is _PARTLY_CHECKED:
        # For its remark.
        return 1.5
    return {Status.INVALID: 0, Status.PASS: 1}.get(verdict.status, 2)
