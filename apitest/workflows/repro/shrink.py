"""Making a case smaller for as long as it fails in the same way."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from apitest.cases.printer import format_case
from apitest.cases.resizing import guess_links, resize
from apitest.core.program import Call, Program, TensorSpec, map_leaves
from apitest.core.reason import Kind, Reason
from apitest.core.result import Result
from apitest.core.status import Stage, Status
from apitest.engine.resource_estimate import elements_of
from apitest.results.causes import generalised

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
    wanted, deadline = _signature(found), time.monotonic() + seconds
    tried = {format_case(case)}
    while True:
        for candidate in _smaller(case):
            text = format_case(candidate)
            if text in tried or _cost(candidate) >= _cost(case):
                continue
            if time.monotonic() > deadline:
                return found, False
            tried.add(text)
            result = run(candidate)
            if result and _signature(result) == wanted:
                case, found = candidate, result
                break
        else:
            return found, True


def _signature(result: Result) -> tuple[Status, Stage, Reason | None]:
    """What stays the same when a case fails in the same way at another size."""
    reason = result.reason
    if reason and reason.kind is Kind.DISTRIBUTION:
        # Which statistic shows it is chance.
        reason = replace(reason, text="")
    return result.status, result.stage, reason and generalised(replace(reason, is_partly_counted=False))


def _cost(case: Program) -> tuple[int, int]:
    """An empty tensor's other axes count too."""
    padded = sum(math.prod(max(size, 1) for size in tensor.shape) for tensor in case.tensors)
    return max(padded, elements_of(case)), len(format_case(case))


def _smaller(case: Program) -> Iterator[Program]:
    """The boldest first. Most are invalid calls, which then fail in another way."""
    yield from (_with_tensors(case, partial(_capped, largest)) for largest in (1, 2, 3, 4, 8))
    # The likeliest link of every dimension comes before the second likeliest of any.
    for link in filter(None, itertools.chain(*itertools.zip_longest(*guess_links(case)))):
        yield from (resize(case, link, new_size) for new_size in _NEW_SIZES)
    rank = max((len(tensor.shape) for tensor in case.tensors), default=0)
    for axis in range(min(rank, _MOST_AXES_TRIED)):
        yield from (_with_tensors(case, partial(_without_axis, dropped)) for dropped in (axis, -1 - axis))
    if isinstance(case, Call):
        yield from _with_fewer_arguments(case)


def _with_fewer_arguments(case: Call) -> Iterator[Program]:
    for name in case.kwargs:
        yield replace(case, kwargs={key: value for key, value in case.kwargs.items() if key != name})
    if case.args:
        yield replace(case, args=case.args[:-1])
    for position, value in enumerate(case.args):
        for shorter in _shorter(value):
            yield replace(case, args=(*case.args[:position], shorter, *case.args[position + 1 :]))
    for name, value in case.kwargs.items():
        yield from (replace(case, kwargs={**case.kwargs, name: shorter}) for shorter in _shorter(value))


def _shorter(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)) and len(value) > 1:
        half = len(value) // 2
        yield from (value[:half], value[half:], value[1:], value[:-1])
    elif isinstance(value, TensorSpec):
        yield TensorSpec(value.shape, value.dtype)
        yield replace(value, place=None)


def _with_tensors(case: Program, reshape: Callable[[tuple[int, ...]], tuple[int, ...]]) -> Program:
    def change(value: Any) -> Any:
        if not isinstance(value, TensorSpec) or (shape := reshape(value.shape)) == value.shape:
            return value
        is_strided = value.is_contiguous is False or value.strides is not None
        return TensorSpec(shape, value.dtype, is_contiguous=False if is_strided else None)

    changed: Program = map_leaves(case, change)
    return changed


def _capped(largest: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(min(size, largest) for size in shape)


def _without_axis(axis: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) < 2 or not -len(shape) <= axis < len(shape):
        return shape
    return tuple(size for position, size in enumerate(shape) if position != axis % len(shape))
