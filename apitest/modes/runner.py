"""Running one variation of one case in a mode: all its draws, folded into one result."""

import itertools
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from apitest.core.errors import IncompleteError
from apitest.core.modes import mode_of
from apitest.core.outcome import EnterStage, Leaf, describe_error
from apitest.core.program import Program
from apitest.core.result import Result, weight_of
from apitest.core.settings import Settings
from apitest.core.status import FINDINGS, Stage, Status
from apitest.generate.draw import op_of
from apitest.generate.variations import draws
from apitest.modes.draw_log import DrawLog
from apitest.modes.drawing_ahead import Drawn
from apitest.modes.loading import check_of_broken_calls, load_check, source_of, with_reduction
from apitest.modes.reuse import NOTHING_REUSABLE, Passes, Reusable
from apitest.modes.sandbox import SANDBOX
from apitest.modes.trial import NOT_COUNTED, Trial
from apitest.ops.operand import NoValidValues
from apitest.oracle.verdict import Verdict
from apitest.results.fingerprint import Fingerprint

_MOST_OTHER_FINDINGS = 20
_PARTLY_CHECKED = Verdict(Status.PASS, remark="the second derivative is checked, but some further one could not be")
_LACKING = Verdict(Status.UNSUPPORTED, Stage.FORWARD)
_GIVEN_UP = Verdict.stated(Status.SKIPPED, Stage.NONE, "not run, since so many draws before it crashed or hung")
# These run one forward and one backward pass.
_FIRST_ORDER_CHECKS = ("graph", "performance", "memory")


class Survival(NamedTuple):
    """What lets the other draws run after one has killed its worker."""

    # Is told the position of each draw after the first, so that a death can be pinned on it.
    begin_draw: Callable[[int], None] = lambda position: None
    # The endings of the draws that are not to be run again, each with its position in its reason.
    deaths: Sequence[Verdict] = ()
    # Whether the draws after the last of those are given up.
    gives_up: bool = False

    def ending_of(self, position: int) -> Verdict | None:
        endings = {death.reason.draw or 0: death for death in self.deaths if death.reason}
        return endings.get(position) or (_GIVEN_UP if self.gives_up and position > max(endings) else None)


_IN_ONE_PROCESS = Survival()


def run_case(
    case: Program,
    text: str,
    variation: str,
    settings: Settings,
    enter: EnterStage,
    drawn: Drawn | None = None,
    survival: Survival = _IN_ONE_PROCESS,
    reusable: Reusable = NOTHING_REUSABLE,
) -> Result | None:
    """None if the variation has no draw for this case."""
    if variation.startswith("higher-order") and mode_of(settings.mode).check in _FIRST_ORDER_CHECKS:
        return None
    # It takes the rule to tell that a call has no meaning, and eager Paddle to put margins round the inputs.
    if variation.startswith("invalid") and settings.mode != "accuracy":
        return None
    started = time.perf_counter()
    fingerprint = drawn.fingerprint if drawn else Fingerprint()
    log = DrawLog(variation, fingerprint)
    can_reuse = settings.mode == "accuracy" and not variation.startswith("invalid")
    passes = Passes(reusable, text, variation, settings, fingerprint) if can_reuse else None
    with SANDBOX.kept():
        found = _verdicts(case, text, variation, settings, enter, log, drawn, survival, passes)
        verdicts = [verdict for verdict in found if verdict is not NOT_COUNTED]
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
    result.returned, result.draws = fingerprint.returned, tuple(log.draws) or None
    if passes:
        result.passes, result.agreed = passes.packed or None, passes.agreed
    if result.status in FINDINGS:
        result.faults = tuple(log.faults)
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
    log: DrawLog,
    drawn: Drawn | None,
    survival: Survival,
    passes: Passes | None,
) -> Iterator[Verdict]:
    check, is_defined = load_check(settings), _is_defined(case, settings)
    if variation.startswith("invalid"):
        check = check_of_broken_calls(text, settings, enter)
    source = source_of(case, text, settings, enter)
    remaining = draws(source, variation) if drawn is None else iter([drawn.draw])
    is_supported, has_backward, fingerprint = True, mode_of(settings.mode).has_backward, log.fingerprint
    # Whether Paddle has refused every higher derivative so far.
    is_refused = False
    # Only the draw that speaks for the variation is reduced.
    reduced_weight = 0.0
    other_results: dict[Hashable, list[list[Leaf]]] = {}
    for position in itertools.count():
        if position:
            survival.begin_draw(position)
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
            log.add_faults(position, draw.note, _LACKING)
            log.add_draw(draw, _LACKING)
            continue
        if survival.deaths and (ending := survival.ending_of(position)):
            ending = ending.amended(draw=position, note=draw.note, special=draw.special)
            log.add_faults(position, draw.note, ending)
            log.add_draw(draw, ending)
            yield ending
            continue
        used = draw if has_backward else draw.without_gradients()
        trial = Trial(used, source, settings, enter, variation, passes=passes, other_results=other_results)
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
            verdict, reduced_weight = with_reduction(trial._replace(passes=None), verdict), _weight(verdict)
        if verdict.status is not Status.PASS:
            log.add_faults(position, draw.note, verdict, subject)
        is_supported = (verdict.status, verdict.stage) != (Status.UNSUPPORTED, Stage.FORWARD)
        if draw.order > 1 and verdict.status in (Status.UNSUPPORTED, Status.NO_REFERENCE):
            # The first two draws are the ordinary second derivative. Few operators have all the others.
            is_refused = (is_refused or position == 0) and verdict.status is Status.UNSUPPORTED
            is_supported &= not (is_refused and position == 1)
            verdict = _PARTLY_CHECKED if position and not is_refused else verdict
        else:
            is_refused = False
        # What the build lacks, it lacks for every draw.
        if is_supported and verdict.reason:
            verdict = verdict.amended(draw=position, note=draw.note, special=draw.special)
        log.add_draw(draw, verdict)
        yield verdict


def _is_defined(case: Program, settings: Settings) -> bool:
    """Some random APIs ignore the seed. A mode that compares no values would not notice, and would show false drift."""
    output = op_of(case).output
    return output == "determined" or (output == "random" and mode_of(settings.mode).compares)


def _own_failure(status: Status, stage: Stage, error: Exception) -> Verdict:
    return Verdict.stated(Status.OOM if isinstance(error, MemoryError) else status, stage, describe_error(error))


def _weight(verdict: Verdict) -> float:
    # More than another pass, for its remark.
    return 1.5 if verdict is _PARTLY_CHECKED else weight_of(verdict.status, verdict.reason)
