"""The size and the dtype of a reduction."""

import math

from apitest.core.program import Call
from apitest.ops.output_size import argument, named_dtypes


def reduced_elements(call: Call) -> int:
    """For an API whose second parameter is the axis."""
    shape, axis = call.tensors[0].shape, argument(call, 1, "axis", "dim")
    axes = axis if isinstance(axis, (list, tuple)) else [] if axis is None else [axis]
    if not all(isinstance(item, int) for item in axes):
        return math.prod(shape) // 2
    reduced = {range(len(shape))[item] for item in axes} or range(len(shape))
    return math.prod(size for index, size in enumerate(shape) if index not in reduced)


def sum_dtype(call: Call) -> str:
    dtypes = [tensor.dtype for tensor in call.tensors[:1]]
    return "int64" if dtypes in (["bool"], ["int32"]) and named_dtypes(call) in ([], ["int64"]) else ""
