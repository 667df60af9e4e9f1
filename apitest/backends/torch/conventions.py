"""Running torch's hinges and maxima by other conventions, which are as valid as its own."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from apitest.backends.torch.dispatching import OperatorMode

# What float64's rounding leaves of a sum of ordinary terms that is exactly 0.
_AT_THE_KINK = 1e-14
_aten = torch.ops.aten
# For each operator, and for each order of a norm, a value that it never picks over another.
_IGNORED = {_aten.relu.default: 0.0, _aten.amax.default: -math.inf, _aten.amin.default: math.inf}
_IGNORED_BY_NORM = {math.inf: 0.0, -math.inf: math.inf}


class TippedHinges(TorchFunctionMode):
    """At its kink, `relu` has the slope 1 if `rises`, and else 0."""

    def __init__(self, rises: bool) -> None:
        super().__init__()
        self._least = -_AT_THE_KINK if rises else _AT_THE_KINK
        self.has_met_a_kink = False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is not torch.relu:
            return func(*args, **(kwargs or {}))
        self.has_met_a_kink |= bool((args[0].abs() <= _AT_THE_KINK).any())
        return torch.where(args[0] < self._least, 0, args[0])


class SkippedNans(OperatorMode):
    """A hinge, a maximum and a minimum pass over a NaN."""

    def run(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        is_norm = func is _aten.linalg_vector_norm.default and len(args) > 1
        ignored = _IGNORED_BY_NORM.get(args[1]) if is_norm else _IGNORED.get(func)
        if ignored is not None and args[0].is_floating_point():
            args = (args[0].masked_fill(args[0].isnan(), ignored), *args[1:])
        return func(*args, **kwargs)
