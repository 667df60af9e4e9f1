"""Whether a case is a meaningful call, as its torch rule sees it."""

import signal
from typing import Any

import numpy as np
import torch

# Meta operators import this on first use, which must not count against their time.
import torch._dynamo

from apitest.backends.torch import reference as torch_reference
from apitest.cases.printer import format_case
from apitest.core.program import Call, DtypeSpec, PlaceSpec, TensorSpec, map_leaves
from apitest.generate.draft import Source
from apitest.paddle2torch import convert

# What torch says when an operator needs the values that a meta tensor does not have.
_NEEDS_VALUES = ("meta", "Meta", "data-dependent", "data-independent")
_MOST_CPU_SECONDS = 1.0


def output_elements(case: Call) -> int | None:
    """How many elements the rule returns for real inputs, or None if its forward or backward pass fails."""
    try:
        outcome = torch_reference.run(Source(case, format_case(case), seed=0).draw())
    except Exception:
        return None
    if outcome.backward_failure:
        return None
    return sum(leaf.size for leaf in outcome.outputs if isinstance(leaf, np.ndarray))


def is_valid_unallocated(case: Call) -> bool | None:
    """Runs the rule on torch's meta device. None if it cannot tell without values."""

    def argument(value: Any) -> Any:
        if isinstance(value, TensorSpec):
            return torch.empty(value.shape, dtype=getattr(torch, value.dtype))
        if isinstance(value, PlaceSpec):
            return "meta"
        return value.name if isinstance(value, DtypeSpec) else value

    # A rule that loops over a dimension would take for ever.
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_CPU_SECONDS)
    try:
        with torch.device("meta"):
            args, kwargs = map_leaves((case.args, case.kwargs), argument)
            convert(case.api)(*args, **kwargs)
    except Exception as error:
        return None if any(phrase in str(error) for phrase in _NEEDS_VALUES) else False
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return True


def _give_up(number: int, frame: object) -> None:
    raise TimeoutError
