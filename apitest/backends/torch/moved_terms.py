"""Moving values inside a float64 run, to see how large the terms are that cancel there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from apitest.backends.torch.dispatching import OperatorMode
from apitest.core.dtypes import Array

# Both are far above float64's rounding, and too small to show a curve.
TERM_STEPS = (2.0**-40, 2.0**-32)
_ADDITIONS = (torch.ops.aten.add.Tensor, torch.ops.aten.sub.Tensor)


class MovedTerms(OperatorMode):
    """Where terms cancel, the result moves by `step` times their size.

    A backward pass has the terms of each addition moved. In a forward pass those may be exact, like a maximum that is
    subtracted, so there only the means are moved, which every kernel rounds.
    """

    def __init__(self, step: float, is_backward: bool) -> None:
        super().__init__()
        self._step, self._is_backward = step, is_backward

    def run(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if self._is_backward and func in _ADDITIONS and all(map(_is_wide, args[:2])):
            args = (args[0] * (1 + self._step / 2), args[1] * (1 - self._step / 2), *args[2:])
        result = func(*args, **kwargs)
        is_mean = not self._is_backward and func is torch.ops.aten.mean.dim and _is_wide(result)
        return result * (1 + self._step) if is_mean else result


def size_from_moves(exact: Array, near: Array, far: Array) -> Array:
    """From a result, and what it became with each of `TERM_STEPS`."""
    by_near, by_far = (np.abs(moved - exact) / step for moved, step in zip((near, far), TERM_STEPS, strict=True))
    # A jump is as high for either step, and says nothing about a size.
    return np.where(by_near <= 2 * by_far, np.minimum(by_near, by_far), 0.0)


def _is_wide(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in (torch.float64, torch.complex128)
