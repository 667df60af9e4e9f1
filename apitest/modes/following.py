"""The torch rules on the values that Paddle gave each step, so that no step inherits the error of another."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch

from apitest.backends.interpreter import Function
from apitest.backends.torch.reference import Nudge, Run, to_tensor
from apitest.core.dtypes import is_inexact, same_bits
from apitest.core.instructions import Instruction
from apitest.core.outcome import Leaf, Outcome, flatten
from apitest.generate.draw import Draw
from apitest.ops.autograd.views import is_view_or_copy
from apitest.ops.registry import op_for

# Is shown a call, its tensors, and each of its results: the position, Paddle's values and the rule's.
Observer = Callable[[Instruction, list[torch.Tensor], int, Leaf, Leaf], None]


class FollowingRun(Run):
    """The result of each step that `answer` holds is shown to the observer, and then takes Paddle's bits."""

    def __init__(
        self, draw: Draw, answer: Outcome, observe: Observer, wide: bool = False, nudge: Nudge | None = None
    ) -> None:
        super().__init__(draw, answer, wide, nudge)
        self._observe, self._given = observe, answer.intermediates
        # Whether it gives a view wherever Paddle's documents leave it free to.
        self.prefers_views = False
        self.around: Callable[[Instruction], Any] = lambda call: nullcontext()

    def copies(self, call: Instruction) -> bool:
        return super().copies(call) and not (self.prefers_views and is_view_or_copy(call.api))

    def function(self, call: Instruction) -> Function:
        step, given = super().function(call), self._given.get(call.result.number)
        if op_for(call.api).is_opaque:
            return step

        def following(*args: Any, **kwargs: Any) -> Any:
            with self.around(call):
                result = step(*args, **kwargs)
            if given is not None:
                tensors = [item for item in (*args, *kwargs.values()) if isinstance(item, torch.Tensor)]
                for position, (own, values) in enumerate(zip(flatten(result, torch.Tensor), given, strict=True)):
                    self._observe(call, tensors, position, values, leaf := self.to_leaf(own))
                    self._take(own, leaf, values)
            return result

        return following

    def _take(self, own: Any, leaf: Leaf, values: Leaf) -> None:
        if not isinstance(own, torch.Tensor) or not isinstance(values, np.ndarray) or same_bits(leaf, values):
            return
        # An expanded tensor cannot be written to, and only repeats what it has taken already.
        if own.layout == torch.strided and 0 not in own.stride():
            own.data.copy_(to_tensor(self._widened(values) if self.nudge and is_inexact(values) else values))
