"""What several runs of one case show about how far its result can be compared with another's."""

from collections.abc import Sequence
from dataclasses import replace

from apitest.core.result import Result


def is_same_outcome(first: Result, second: Result) -> bool:
    return _outcome(first) == _outcome(second) and first.reason == second.reason


def with_repeats(result: Result, alike: Sequence[Result], refilled: Sequence[Result] = ()) -> Result:
    """Keeps of a finding's wrong values only what every run agrees on.

    `alike` are further runs under the same conditions. In those of `refilled`, fresh memory held other bytes, and
    without one nothing counts as repeating.
    """
    others = [*alike, *refilled]
    is_erratic = any(other.is_erratic or _outcome(other) != _outcome(result) for other in (result, *alike))
    is_tried = bool(refilled) and not is_erratic
    faults = result.faults and tuple(
        fault._replace(repeats=is_tried and all(fault in (other.faults or ()) for other in others))
        for fault in result.faults
    )
    is_same = is_tried and all(_outcome(other) == _outcome(result) for other in others)
    is_digested = result.withheld is None and not is_erratic
    withheld = result.withheld if is_same or is_digested or result.outputs is None else ""
    return replace(result, faults=faults, withheld=withheld, is_erratic=is_erratic, confirmed=True)


def _outcome(result: Result) -> tuple[object, ...]:
    return result.status, result.stage, result.outputs, result.withheld, result.faults
