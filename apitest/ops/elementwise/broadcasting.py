"""The size and the dtype of an elementwise function of several operands."""

import math

import numpy as np

from apitest.core.program import INEXACT_DTYPES, Call
from apitest.ops.registry import op


def broadcasts(*names: str) -> None:
    op(*names, output_elements=broadcast_elements, converts_to=promoted_dtype)


def broadcast_elements(call: Call) -> int:
    return math.prod(np.broadcast_shapes(*(tensor.shape for tensor in call.tensors)))


def promoted_dtype(call: Call) -> str:
    """The dtype to which a Python number takes integers and bools."""
    kinds = set(map(type, (*call.args, *call.kwargs.values())))
    if float in kinds:
        return quotient_dtype(call)
    return "int64" if int in kinds and {tensor.dtype for tensor in call.tensors} == {"bool"} else ""


def quotient_dtype(call: Call) -> str:
    is_exact = call.tensors and all(tensor.dtype not in INEXACT_DTYPES for tensor in call.tensors)
    return "float32" if is_exact else ""
