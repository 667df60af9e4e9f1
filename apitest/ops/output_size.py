"""How large a call's outputs are, as far as its text tells."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from apitest.core.dtypes import NUMPY_DTYPES
from apitest.core.program import INEXACT_DTYPES, Call, DtypeSpec, TensorSpec
from apitest.ops.registry import policy_for

# No machine holds so many elements. A count stops here, since a line can ask for one that no float holds either.
COUNTLESS = 2**64

_COMPARISON = r"eq|ne|lt|le|gt|ge|(not_|less_|greater_)?equal|(less|greater)(_than)?"
_DIVISION = r"r?(true)?div|(true_)?divide"
_BROADCASTS = re.compile(
    rf"r?(add|sub|mul|floordiv|mod|pow|and|or|xor)|subtract|multiply|floor_divide|remainder|where|{_DIVISION}"
    rf"|f?(max|min)imum|fmax|fmin|atan2|hypot|lerp|copysign|heaviside|logaddexp|(logical|bitwise)_\w+|{_COMPARISON}"
)
_GIVES_BOOL = re.compile(rf"{_COMPARISON}|logical_\w+|is\w+|all|any")
# Their second parameter is the axis.
_REDUCES = re.compile(r"(nan)?(sum|mean|median)|a?(max|min)|arg(max|min)|all|any|prod|std|var|logsumexp|count_nonzero")
_SHRINKS = re.compile(r"norm|dot")
_ITEM_SIZES_OF_CASTS = {"half": 2, "short": 2, "float": 4, "int": 4, "long": 8, "double": 8, "cfloat": 8, "cdouble": 16}
# The inputs of `nonzero` are drawn with about this share of non-zero values.
_NONZERO_SHARE = 0.6


def output_bytes(case: Call) -> int:
    count = _output_elements(case, _name(case))
    return count * _output_item_size(case, _name(case), count)


def converted_bytes(case: Call) -> int:
    """Of the copies in a wider dtype that both frameworks make of the inputs before they compute."""
    name = _name(case)
    if name == "count_nonzero" or (name in ("sum", "nansum") and _sums_as_int64(case)):
        return 8 * case.elements
    if _BROADCASTS.fullmatch(name) and (size := _promoted_item_size(case, name)):
        return size * case.elements
    return 0


def shape_elements(case: Call) -> int | None:
    """The size of the output, for an API whose shape argument sets it."""
    position = policy_for(case.api).shape_position
    if position is None:
        return None
    shape = _argument(case, position, "shape", "size")
    sizes = shape if isinstance(shape, (list, tuple)) else [shape]
    return _product(size for size in sizes if isinstance(size, int) and size >= 0)


def _product(sizes: Iterable[int]) -> int:
    product = 1
    for size in sizes:
        product = min(product * size, COUNTLESS)
    return product


def _name(case: Call) -> str:
    return case.api.rpartition(".")[2].strip("_")


def _argument(case: Call, position: int, *keywords: str) -> Any:
    if position < len(case.args):
        return case.args[position]
    return next((case.kwargs[keyword] for keyword in keywords if keyword in case.kwargs), None)


def _output_elements(case: Call, name: str) -> int:
    shapes = [tensor.shape for tensor in case.tensors]
    largest = shape_elements(case) or max((tensor.size for tensor in case.tensors), default=0)
    # Shapes that do not fit one another make the call invalid, whatever it would have needed.
    with suppress(ValueError, IndexError):
        if _lists_positions(case, name):
            return int(_NONZERO_SHARE * min(largest, COUNTLESS) * len(shapes[0]))
        if _BROADCASTS.fullmatch(name):
            return math.prod(np.broadcast_shapes(*shapes))
        if _REDUCES.fullmatch(name):
            return _reduced_elements(shapes[0], _argument(case, 1, "axis", "dim"))
        if name in ("matmul", "mm", "bmm"):
            return _product_elements(case, shapes[0], shapes[1])
        if name in ("outer", "kron"):
            return math.prod(shapes[0] + shapes[1])
    if _SHRINKS.fullmatch(name):
        return largest // 2
    return max(largest, case.elements) if case.args and isinstance(case.args[0], (list, tuple)) else largest


def _lists_positions(case: Call, name: str) -> bool:
    return name in ("nonzero", "argwhere") or (name == "where" and len(case.args) + len(case.kwargs) == 1)


def _reduced_elements(shape: tuple[int, ...], axis: Any) -> int:
    axes = axis if isinstance(axis, (list, tuple)) else [] if axis is None else [axis]
    if not all(isinstance(item, int) for item in axes):
        return math.prod(shape) // 2
    reduced = {range(len(shape))[item] for item in axes} or range(len(shape))
    return math.prod(size for index, size in enumerate(shape) if index not in reduced)


def _product_elements(case: Call, x: tuple[int, ...], y: tuple[int, ...]) -> int:
    rows = x[-1 if _argument(case, 2, "transpose_x") is True else -2] if len(x) > 1 else 1
    columns = y[-2 if _argument(case, 3, "transpose_y") is True else -1] if len(y) > 1 else 1
    return math.prod(np.broadcast_shapes(x[:-2], y[:-2])) * rows * columns


def _output_item_size(case: Call, name: str, count: int) -> int:
    if _GIVES_BOOL.fullmatch(name):
        return 1
    if named := _named_dtypes(case):
        return max(NUMPY_DTYPES[dtype].itemsize for dtype in named)
    if _lists_positions(case, name) or name in ("argmax", "argmin", "count_nonzero"):
        return 8
    if name in ("sum", "nansum") and _sums_as_int64(case):
        return 8
    if size := _promoted_item_size(case, name) if _BROADCASTS.fullmatch(name) else _ITEM_SIZES_OF_CASTS.get(name):
        return size
    if name in NUMPY_DTYPES:
        return NUMPY_DTYPES[name].itemsize
    # A much smaller tensor is an index or a size, whose dtype is not the output's.
    data = [tensor for tensor in case.tensors if tensor.size * 8 >= count] or case.tensors[:1]
    return max(map(_item_size, data), default=4)


def _item_size(tensor: TensorSpec) -> int:
    return NUMPY_DTYPES[tensor.dtype].itemsize


def _named_dtypes(case: Call) -> list[str]:
    values = [value.name if isinstance(value, DtypeSpec) else value for value in (*case.args, *case.kwargs.values())]
    return [value for value in values if isinstance(value, str) and value in NUMPY_DTYPES]


def _sums_as_int64(case: Call) -> bool:
    dtypes = [tensor.dtype for tensor in case.tensors[:1]]
    return dtypes in (["bool"], ["int32"]) and _named_dtypes(case) in ([], ["int64"])


def _promoted_item_size(case: Call, name: str) -> int | None:
    """Of the dtype to which a division or a Python number takes integers and bools. None if they stay as they are."""
    dtypes = {tensor.dtype for tensor in case.tensors}
    kinds = set(map(type, (*case.args, *case.kwargs.values())))
    if not dtypes or dtypes & INEXACT_DTYPES:
        return None
    if float in kinds or re.fullmatch(_DIVISION, name):
        return 4
    return 8 if int in kinds and dtypes == {"bool"} else None
