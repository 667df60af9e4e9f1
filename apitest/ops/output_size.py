"""How large a call's outputs are, as far as its text tells."""

from contextlib import suppress
from typing import Any

from apitest.core.dtypes import NUMPY_DTYPES
from apitest.core.program import Call
from apitest.ops.input_arguments import plain_dtype
from apitest.ops.registry import op_for

# No machine holds so many elements. A count stops here, since a line can ask for one that no float holds either.
COUNTLESS = 2**64


def output_bytes(call: Call) -> int:
    count = _output_elements(call)
    return count * max((NUMPY_DTYPES[dtype].itemsize for dtype in _output_dtypes(call, count)), default=4)


def converted_bytes(call: Call) -> int:
    """Of the copies in a wider dtype that both frameworks make of the inputs before they compute."""
    dtype = op_for(call.api).converts_to(call)
    return NUMPY_DTYPES[dtype].itemsize * call.elements if dtype else 0


def shape_elements(call: Call) -> int | None:
    """The size of the output, for an API whose shape argument sets it."""
    position = op_for(call.api).shape_position
    if position is None:
        return None
    shape, product = argument(call, position, "shape", "size"), 1
    for size in shape if isinstance(shape, (list, tuple)) else [shape]:
        if isinstance(size, int) and size >= 0:
            product = min(product * size, COUNTLESS)
    return product


def largest_input(call: Call) -> int:
    return max((tensor.size for tensor in call.tensors), default=0)


def argument(call: Call, position: int, *keywords: str) -> Any:
    if position < len(call.args):
        return call.args[position]
    return next((call.kwargs[keyword] for keyword in keywords if keyword in call.kwargs), None)


def named_dtypes(call: Call) -> list[str]:
    values = map(plain_dtype, (*call.args, *call.kwargs.values()))
    return [value for value in values if isinstance(value, str) and value in NUMPY_DTYPES]


def _output_elements(call: Call) -> int:
    if count := op_for(call.api).output_elements:
        # Shapes that do not fit one another make the call invalid, whatever it would have needed.
        with suppress(ValueError, IndexError):
            return count(call)
    largest = shape_elements(call) or largest_input(call)
    return max(largest, call.elements) if call.args and isinstance(call.args[0], (list, tuple)) else largest


def _output_dtypes(call: Call, count: int) -> list[str]:
    """The output has one of these."""
    op = op_for(call.api)
    if named := named_dtypes(call):
        return named
    if dtype := (op.output_dtype(call) if callable(op.output_dtype) else op.output_dtype) or op.converts_to(call):
        return [dtype]
    # A much smaller tensor is an index or a size, whose dtype is not the output's.
    data = [tensor for tensor in call.tensors if tensor.size * 8 >= count] or call.tensors[:1]
    return [tensor.dtype for tensor in data]
