"""Making a case smaller for as long as it fails in the same way."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from apitest.cases.parser import ParseError, parse_case
from apitest.cases.printer import format_case
from apitest.cases.resizing import guess_links, object_links, reshaped, resize
from apitest.core.orders import DERIVATIVE_PREFIXES
from apitest.core.program import Call, Program, Steps, TensorSpec, find_all, map_leaves
from apitest.core.reason import Kind, Reason
from apitest.core.result import Result
from apitest.core.status import Stage, Status
from apitest.engine.resource_estimate import elements_of
from apitest.generate.forms.expansion import form_of
from apitest.results.causes import generalised, reduced_result
from apitest.results.subjects import subject_of, without_names
from apitest.workflows.repro.simpler import with_fewer_arguments, with_fewer_steps, with_simpler_steps

_MOST_AXES_TRIED = 8
_NEW_SIZES: tuple[Callable[[int], int], ...] = (
    lambda size: 1,
    lambda size: min(size, 2),
    lambda size: (size + 1) // 2,
    lambda size: max(size * 7 // 8, 1),
)


def shrink(
    case: Program, found: Result, run: Callable[[Program], Result | None], seconds: float
) -> tuple[Result, bool]:
    """The result of the smallest case reached, and whether no smaller one is left to try."""
    is_of_steps = form_of(case) == "steps"
    wanted = {_signature(result, is_of_steps) for result in (found, reduced_result(found))}
    tried, deadline = {format_case(case)}, time.monotonic() + seconds
    while True:
        for candidate in itertools.chain(_reduced(found), _smaller(case)):
            text = format_case(candidate)
            if text in tried or _cost(candidate) >= _cost(case):
                continue
            if time.monotonic() > deadline:
                return found, False
            tried.add(text)
            result = run(candidate)
            if result and _signature(result, is_of_steps) in wanted:
                case, found = candidate, result
                break
        else:
            return found, True


def _reduced(result: Result) -> Iterator[Program]:
    """The run has found the fewest steps already, on values that a case of its own draws anew."""
    if result.reduction:
        with suppress(ParseError):
            yield parse_case(result.reduction.case)


def _signature(result: Result, is_of_steps: bool) -> tuple[str, Status, Stage, Reason | None]:
    """What stays the same when a case fails in the same way at another size, or with fewer steps."""
    reason = result.reason and without_names(result, result.reason)
    if reason and reason.kind is Kind.DISTRIBUTION:
        # Which statistic shows it is chance.
        reason = replace(reason, text="")
    if reason and is_of_steps:
        # With fewer steps, the wrong value has another place among the outputs.
        prefix = next(filter(reason.observation.startswith, DERIVATIVE_PREFIXES.values()), "")
        reason = replace(reason, observation=prefix)
    reason = reason and generalised(replace(reason, is_partly_counted=False))
    return "" if is_of_steps else subject_of(result).family, result.status, result.stage, reason


def _cost(case: Program) -> tuple[int, int, int, int]:
    """An empty tensor's other axes count too."""
    padded = sum(math.prod(max(size, 1) for size in tensor.shape) for tensor in case.tensors)
    if isinstance(case, Call):
        return 1, max(padded, elements_of(case)), len(format_case(case)), 0
    sizes = sum(abs(value) for step in case.steps for value in find_all(step.value, int))
    return len(case.calls), padded + elements_of(case), len(format_case(case)), sizes


def _smaller(case: Program) -> Iterator[Program]:
    """The boldest first. Most are invalid calls, which then fail in another way."""
    if isinstance(case, Steps):
        yield from with_fewer_steps(case)
        # Options tie sizes to one another, so they go first.
        yield from with_simpler_steps(case)
    yield from (_with_tensors(case, partial(_capped, largest)) for largest in (1, 2, 3, 4, 8))
    # The likeliest link of every dimension comes before the second likeliest of any.
    for link in filter(None, itertools.chain(*itertools.zip_longest(*guess_links(case)))):
        yield from (resize(case, link, new_size) for new_size in _NEW_SIZES)
    rank = max((len(tensor.shape) for tensor in case.tensors), default=0)
    for axis in range(min(rank, _MOST_AXES_TRIED)):
        yield from (_with_tensors(case, partial(_without_axis, dropped)) for dropped in (axis, -1 - axis))
    if isinstance(case, Call):
        yield from with_fewer_arguments(case)
        return
    for link in object_links(case):
        yield from (resize(case, link, new_size) for new_size in _NEW_SIZES)


def _with_tensors(case: Program, reshape: Callable[[tuple[int, ...]], tuple[int, ...]]) -> Program:
    def change(value: Any) -> Any:
        if not isinstance(value, TensorSpec) or (shape := reshape(value.shape)) == value.shape:
            return value
        is_strided = value.is_contiguous is False or value.strides is not None
        return replace(reshaped(value, shape), place=None, is_contiguous=False if is_strided else None)

    changed: Program = map_leaves(case, change)
    return changed


def _capped(largest: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(min(size, largest) for size in shape)


def _without_axis(axis: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) < 2 or not -len(shape) <= axis < len(shape):
        return shape
    return tuple(size for position, size in enumerate(shape) if position != axis % len(shape))
