"""Whether a case is a meaningful call, as its torch rule sees it."""

from typing import Any

import numpy as np
import torch

from apitest.backends import torch_reference
from apitest.cases.model import Case, DtypeSpec, PlaceSpec, TensorSpec, map_leaves
from apitest.cases.printer import format_case
from apitest.inputs.draw import make_draw
from apitest.paddle2torch import convert

# What torch says when an operator needs the values that a meta tensor does not have.
_NEEDS_VALUES = ("meta", "Meta", "data-dependent", "data-independent")


def output_elements(case: Case) -> int | None:
    """How many elements the rule returns for real inputs, or None if its forward or backward pass fails."""
    try:
        outcome = torch_reference.run(make_draw(case, format_case(case), seed=0))
    except Exception:
        return None
    if outcome.backward_failure:
        return None
    return sum(leaf.size for leaf in outcome.outputs if isinstance(leaf, np.ndarray))


def is_valid_unallocated(case: Case) -> bool | None:
    """Runs the rule on torch's meta device. None if it cannot tell without values."""

    def argument(value: Any) -> Any:
        if isinstance(value, TensorSpec):
            return torch.empty(value.shape, dtype=getattr(torch, value.dtype))
        if isinstance(value, PlaceSpec):
            return "meta"
        return value.name if isinstance(value, DtypeSpec) else value

    try:
        with torch.device("meta"):
            args, kwargs = map_leaves((case.args, case.kwargs), argument)
            convert(case.api)(*args, **kwargs)
    except Exception as error:
        return None if any(phrase in str(error) for phrase in _NEEDS_VALUES) else False
    return True
