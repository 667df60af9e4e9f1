"""Choosing a few cases of an API that between them show the most of it."""

import heapq
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from apitest.core.program import Program, TensorSpec


def most_varied(cases: Sequence[Program], count: int) -> list[Program]:
    return list(cases if len(cases) <= count else itertools.islice(varied_first(cases), count))


def varied_first(cases: Sequence[Program]) -> Iterator[Program]:
    """Greedily, each time the case with the most features not yet seen; among equals the smallest, then the first."""
    features = {number: set(_features(case)) for number, case in enumerate(cases)}
    sizes = [case.elements for case in cases]
    while features:
        # Once every feature is covered, another round covers them again.
        covered: set[Hashable] = set()
        queue = [(-len(own), sizes[number], number) for number, own in features.items()]
        heapq.heapify(queue)
        while queue:
            bound, elements, number = heapq.heappop(queue)
            gain = len(features[number] - covered)
            if gain == -bound:
                covered |= features.pop(number)
                yield cases[number]
            elif gain:
                heapq.heappush(queue, (-gain, elements, number))


def _features(case: Program) -> Iterator[Hashable]:
    last = case.calls[-1]
    yield len(last.args), tuple(sorted(last.kwargs))
    yield from (call.api for call in case.calls[:-1])
    yield tuple(dict.fromkeys(tensor.dtype for tensor in case.tensors))
    yield "same shapes", len({tensor.shape for tensor in case.tensors}) < 2
    yield "size", case.elements.bit_length() // 3
    for name, value in (*enumerate(last.args), *last.kwargs.items()):
        if name != "name":
            yield from ((name, trait) for trait in _traits(value))


def _traits(value: Any) -> Iterator[Hashable]:
    if isinstance(value, TensorSpec):
        yield from (value.dtype, len(value.shape), ("strided", value.strides is not None), ("one", 1 in value.shape))
        yield "empty axes", tuple(axis for axis, length in enumerate(value.shape) if length == 0)
    elif isinstance(value, (list, tuple, slice)):
        items = (value.start, value.stop, value.step) if isinstance(value, slice) else value
        yield type(value).__name__, min(len(items), 4)
        for position, item in enumerate(items[:4]):
            yield from ((position, trait) for trait in _traits(item))
    elif isinstance(value, float):
        yield "float", value > 0, value == 0, (value * 1024).is_integer()
    elif type(value) is int:
        yield "int", max(-1, min(value, 2))
    else:
        yield repr(value)
