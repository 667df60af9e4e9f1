"""How large the tensors are that the distributions of a case compute, as far as its text tells."""

import itertools
import math
from typing import Any

from apitest.core.program import Call, Program, owner_of
from apitest.ops.output_size import COUNTLESS, argument

_HOME = "paddle.distribution."
# The parameters up to which a sampler or a sum over the support counts.
_COUNTED = {"Binomial": "total_count", "Multinomial": "total_count", "Poisson": "rate"}


def implied_elements(case: Program) -> int:
    """An upper estimate: the largest sample shape, times what one draw or one sum over the support takes."""
    calls = [call for call in case.calls if call.api.startswith(_HOME)]
    if not calls:
        return 0
    axes = itertools.zip_longest(*(tensor.shape[::-1] for call in calls for tensor in call.tensors), fillvalue=1)
    batch = max(math.prod(map(max, axes)), *(_length(value) for call in calls for value in _parameters(call)), 1)
    enumerates = any(call.api.endswith((".entropy", ".kl_divergence")) for call in calls)
    factor = max(_factor(call, enumerates) for call in calls)
    return min(max(map(_draws, calls)) * batch * factor, COUNTLESS)


def _parameters(call: Call) -> list[Any]:
    return [] if owner_of(call.api) or call.api.endswith("Transform") else [*call.args, *call.kwargs.values()]


def _length(value: Any) -> int:
    return sum(map(_length, value)) if isinstance(value, (list, tuple)) else 1


def _factor(call: Call, enumerates: bool) -> int:
    name = call.api.removeprefix(_HOME)
    if name == "LKJCholesky":
        return _count(argument(call, 0, "dim")) ** 2
    if name in _COUNTED and (enumerates or name == "Multinomial"):
        return _count(argument(call, 0, _COUNTED[name]))
    return 1


def _draws(call: Call) -> int:
    shape = argument(call, 1, "shape", "sample_shape") if call.api.endswith((".sample", ".rsample")) else None
    return math.prod(map(_count, shape)) if isinstance(shape, (list, tuple)) else 1


def _count(value: Any) -> int:
    return int(min(value, COUNTLESS)) if isinstance(value, (int, float)) and value >= 1 else 1
