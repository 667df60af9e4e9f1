"""Valid subscripts: positions inside their axes, masks that select as much as is assigned, and no double writes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from apitest.core.dtypes import Array
from apitest.core.program import map_leaves
from apitest.ops.input_arguments import operands_in, pin
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint


@dataclass
class _ArrayIndex:
    """An array in a subscript, as a tensor or as lists, with the lengths of the axes that it indexes."""

    source: Any
    lengths: tuple[int, ...]
    is_mask: bool

    @property
    def is_free(self) -> bool:
        return isinstance(self.source, Operand)

    def positions(self) -> tuple[Array, ...]:
        values = _values_of(self.source)
        return np.atleast_1d(values).nonzero() if self.is_mask else (values.astype(np.int64),)


@constraint("Tensor.__getitem__", is_view=True)
def getitem(x: Operand, item: Any) -> None:
    if not isinstance(item, int) and operands_in(item):
        choose_subscript(x, item)


@constraint("Tensor.__setitem__", returns="none")
def setitem(x: Operand, item: Any, value: Any) -> None:
    keep_castable(value, x)
    choose_subscript(x, item, value, distinct=True)


def keep_castable(value: Any, x: Operand) -> None:
    """A float that an integer dtype cannot hold has no defined cast to it."""
    if isinstance(value, Operand) and value.is_inexact and not x.is_inexact and x.dtype != "bool":
        low = 0 if x.dtype.startswith("uint") else -100
        value.uniform(low, 100).within(low, 100)


def make_ties_harmless(value: Operand, axes: Sequence[int]) -> None:
    """Where writes must collide and no winner is promised, they all write the same, and have no defined gradient."""
    first = tuple(slice(1) if axis in axes else slice(None) for axis in range(value.ndim))
    value.set(np.broadcast_to(value.values[first], value.shape)).no_grad()


def choose_mask(mask: Operand, count: int) -> None:
    chosen = np.zeros(mask.size, bool)
    chosen[: max(count, 0)] = True
    mask.rng.shuffle(chosen)
    mask.set(chosen)


def choose_subscript(x: Operand, item: Any, value: Any = None, *, distinct: bool = False) -> None:
    """Fills the tensors in `x[item]` so that `value` can be assigned. With `distinct`, writes avoid colliding."""
    arrays, axes_after = _walk(x, item, value)
    if not arrays:
        return
    is_assigned = isinstance(value, Operand)
    _choose_positions([array for array in arrays if array.is_free and not array.is_mask], distinct and is_assigned)
    masks = [array.source for array in arrays if array.is_free and array.is_mask]
    if masks:
        # A mask acts as vectors of positions, which must broadcast with the other arrays and with the value.
        lengths = [array.positions()[0].shape[-1] for array in arrays if not (array.is_free and array.is_mask)]
        if is_assigned and value.ndim > axes_after:
            lengths.append(value.shape[-1 - axes_after])
        count = next((length for length in lengths if length != 1), (min(mask.size for mask in masks) + 1) // 2)
        for mask in masks:
            choose_mask(mask, count if count <= mask.size else 1)
    if distinct and is_assigned and (rank := _rank_if_colliding(arrays)):
        make_ties_harmless(value, range(value.ndim - axes_after - rank, value.ndim - axes_after))


def _values_of(source: Any) -> Array:
    return np.asarray(map_leaves(source, lambda leaf: leaf.values if isinstance(leaf, Operand) else leaf))


def _mask_rank(part: Any) -> int | None:
    depth = 0
    while isinstance(part, (list, tuple)) and part:
        part, depth = part[0], depth + 1
    if isinstance(part, Operand) and part.dtype == "bool":
        return depth + part.ndim
    return depth if isinstance(part, bool) else None


def _axes_used(part: Any) -> int:
    rank = _mask_rank(part)
    return rank if rank is not None else 0 if part is None or part is Ellipsis else 1


def _walk(x: Operand, item: Any, value: Any) -> tuple[list[_ArrayIndex], int]:
    """Fills the tensors that stand for single numbers. Returns the arrays, and how many result axes follow theirs."""
    parts = list(item) if isinstance(item, tuple) else [item]
    unindexed = x.ndim - sum(map(_axes_used, parts))
    if unindexed < 0:
        return [], 0
    ellipsis = next((place for place, part in enumerate(parts) if part is Ellipsis), len(parts))
    parts[ellipsis : ellipsis + 1] = [slice(None)] * unindexed
    # What is left once the integers are applied: an array, or an axis of the result.
    remaining: list[Any] = []
    axis = 0
    for part in parts:
        lengths = x.shape[axis : axis + _axes_used(part)]
        axis += len(lengths)
        if part is None or isinstance(part, slice):
            remaining.append((part, lengths))
        elif _mask_rank(part) is not None:
            remaining.append(_ArrayIndex(part, lengths or (1,), True))
        elif isinstance(part, Operand) and part.ndim:
            remaining.append(_ArrayIndex(part, lengths, False))
        else:
            for operand in operands_in(part):
                operand.indices(lengths[0], negative=True)
            if isinstance(part, (list, tuple)):
                remaining.append(_ArrayIndex(part, lengths, False))
    places = [place for place, entry in enumerate(remaining) if isinstance(entry, _ArrayIndex)]
    kept = [entry for entry in remaining if not isinstance(entry, _ArrayIndex)]
    assigned = value.shape[::-1] if isinstance(value, Operand) and not places else ()
    for place, (part, lengths) in enumerate(reversed(kept)):
        if operands_in(part):
            _choose_slice(part, lengths[0], assigned[place] if place < len(assigned) and assigned[place] != 1 else None)
    is_adjacent = bool(places) and places[-1] - places[0] < len(places)
    return [remaining[place] for place in places], len(kept) - (places[0] if is_adjacent else 0)


def _choose_slice(part: slice, length: int, count: int | None = None) -> None:
    """Fills the tensors among a slice's bounds so that it selects `count` positions, or else half of the axis."""
    step = pin(part.step, 2 if count is None else 1) or 1
    if not isinstance(step, int):
        return
    direction = 1 if step > 0 else -1
    span = (length + 1) // 2 if count is None else (count - 1) * abs(step) + 1
    start, stop = (None if isinstance(bound, Operand) else bound for bound in (part.start, part.stop))
    first, end, _ = slice(start, stop, step).indices(length)
    if isinstance(part.start, Operand):
        spare = max(abs(end - first) - span, 0)
        first += direction * (spare // 2 if isinstance(part.stop, Operand) else spare)
        pin(part.start, first)
    end = first + direction * span
    pin(part.stop, end if end >= 0 else -length - 1)


def _choose_positions(arrays: list[_ArrayIndex], distinct: bool) -> None:
    if distinct and arrays:
        # The largest arrays tell the writes apart between them, where their axes have room for it.
        shape = max((array.source.shape for array in arrays), key=math.prod)
        joint = [array for array in arrays if array.source.shape == shape]
        lengths = [array.lengths[0] for array in joint]
        if 0 < math.prod(shape) <= math.prod(lengths):
            rng = joint[0].source.rng
            chosen = np.unravel_index(rng.choice(math.prod(lengths), math.prod(shape), replace=False), lengths)
            for array, positions, length in zip(joint, chosen, lengths, strict=True):
                array.source.set(positions - length * rng.integers(0, 2, positions.shape)).no_grad()
    for array in arrays:
        index, length = array.source, array.lengths[0]
        if not index.is_fixed:
            index.indices(length, distinct=distinct and index.size <= length, negative=True)


def _rank_if_colliding(arrays: list[_ArrayIndex]) -> int:
    """How many axes the arrays give the result if they name a position twice, and otherwise 0."""
    try:
        positions = np.broadcast_arrays(*(vector for array in arrays for vector in array.positions()))
        flat = np.ravel_multi_index(positions, [length for array in arrays for length in array.lengths], mode="wrap")
    except ValueError:
        # The subscript has no meaning, and the rule will say why.
        return 0
    return flat.ndim if np.unique(flat).size < flat.size else 0
