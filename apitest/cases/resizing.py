"""Resizing a dimension of a case together with those that may be linked to it. Nothing here knows which really are."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from apitest.core.program import Program, TensorSpec, map_leaves

P = TypeVar("P", bound=Program)

_MOST_ANCHORS = 8
_MOST_ALTERNATIVES = 24


@dataclass(frozen=True)
class Link:
    """Sizes that change together. Tensors and integer literals are each numbered in the order of the text."""

    dimensions: frozenset[tuple[int, int]]
    literals: frozenset[int] = frozenset()


def resize(case: P, link: Link, new_size: Callable[[int], int]) -> P:
    tensors, literals = itertools.count(), itertools.count()

    def change(value: Any) -> Any:
        if type(value) is int:
            return new_size(value) if next(literals) in link.literals else value
        if not isinstance(value, TensorSpec):
            return value
        number = next(tensors)
        shape = tuple(new_size(n) if (number, axis) in link.dimensions else n for axis, n in enumerate(value.shape))
        return value if shape == value.shape else reshaped(value, shape)

    resized: P = map_leaves(case, change)
    return resized


def reshaped(tensor: TensorSpec, shape: tuple[int, ...]) -> TensorSpec:
    """Without the strides and values, which fit only its own shape."""
    return replace(tensor, shape=shape, is_contiguous=None, strides=None, values=None)


def guess_links(case: Program) -> Iterator[list[Link]]:
    """For each dimension in turn, the ways in which it might be linked, the likeliest first."""
    literals: list[int] = []
    map_leaves(case, lambda value: literals.append(value) if type(value) is int else None)
    shapes = [tensor.shape for tensor in case.tensors]
    if not shapes:
        # The sizes of a new tensor.
        sizes = [number for number, value in enumerate(literals) if value > 0]
        yield from ([Link(frozenset(), frozenset({number}))] for number in sizes[:_MOST_ANCHORS])
        return
    anchors = [(tensor, axis) for tensor, shape in enumerate(shapes) for axis, size in enumerate(shape) if size]
    for anchor in anchors[:_MOST_ANCHORS]:
        size = shapes[anchor[0]][anchor[1]]
        multiples = [number for number, value in enumerate(literals) if value > 0 and value % size == 0]
        equal = frozenset(number for number in multiples if literals[number] == size)
        choices = [frozenset(), *(frozenset({number}) for number in multiples[:6]), equal]
        groups = list(dict.fromkeys(_dimension_groups(shapes, anchor)))
        links = dict.fromkeys(Link(group, chosen) for chosen in choices for group in groups)
        yield list(links)[:_MOST_ALTERNATIVES]


def object_links(case: Program) -> Iterator[Link]:
    """A constructor's sizes, of which no tensor need show one: each with all that equals it, and then alone."""
    literals: list[int] = []
    map_leaves(case, lambda value: literals.append(value) if type(value) is int else None)
    axes = [((t, a), size) for t, tensor in enumerate(case.tensors) for a, size in enumerate(tensor.shape)]
    for size in sorted({value for value in literals if value > 1}, reverse=True)[:_MOST_ANCHORS]:
        equal = [number for number, value in enumerate(literals) if value == size][:_MOST_ALTERNATIVES]
        dimensions = frozenset(place for place, length in axes if length == size)
        for chosen in (equal, *([number] for number in equal)):
            yield from (Link(linked, frozenset(chosen)) for linked in (dimensions, frozenset()))


def _dimension_groups(shapes: list[tuple[int, ...]], anchor: tuple[int, int]) -> Iterator[frozenset[tuple[int, int]]]:
    tensor, axis = anchor
    size, from_end = shapes[tensor][axis], axis - len(shapes[tensor])
    equal = [(t, a) for t, shape in enumerate(shapes) for a, length in enumerate(shape) if length == size]
    # As broadcasting lines axes up, as a batch does, and as a weight or a product does.
    yield frozenset((t, a) for t, a in equal if a - len(shapes[t]) == from_end)
    yield frozenset((t, a) for t, a in equal if a == axis)
    yield frozenset((t, a) for t, a in equal if t != tensor or a == axis)
    yield frozenset({anchor})
    yield from (frozenset({anchor, other}) for other in equal[:6])
    yield frozenset(equal)
