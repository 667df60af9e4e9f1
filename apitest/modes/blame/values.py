"""What a program's steps computed in eager Paddle, for the inputs of a part of it."""

from contextlib import suppress
from functools import partial
from typing import Any

import paddle

from apitest.backends.interpreter import operations, walk
from apitest.backends.paddle import eager
from apitest.backends.paddle.tensors import to_leaf
from apitest.core.outcome import Failure, Leaf
from apitest.generate.draw import Draw
from apitest.ops.registry import op_for


def values_before(draw: Draw, number: int) -> dict[int, Any]:
    """By slot, as each was when it was set. The call that sets this slot is not run, since it may crash."""
    values: dict[int, Any] = {}
    with suppress(Failure):
        eager.run(draw, lambda stage: None, None, partial(_Recording, values, number))
    return values


class _Recording(eager.Run):
    def __init__(self, values: dict[int, Any], end: int, draw: Draw) -> None:
        super().__init__(draw)
        self._values, self._end = values, end

    def forward(self, seed: int) -> list[Leaf]:
        slots = self.inputs()
        self.seed(seed)
        for call, operation in zip(self.draw.calls, operations(self.draw, self), strict=True):
            if (first := call.result.number) >= self._end:
                break
            walk([operation], slots)
            self.intermediates.clear()
            if not op_for(call.api).is_opaque:
                self._values |= {number: _copied(slots[number]) for number in range(first, len(slots))}
        # There is no backward pass to run.
        self.leaves = []
        return []


def _copied(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_copied, value))
    return to_leaf(value) if isinstance(value, paddle.Tensor) else value
