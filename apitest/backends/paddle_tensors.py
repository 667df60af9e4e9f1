"""Moving values between NumPy and Paddle, bit for bit."""

import builtins
from typing import Any

import numpy as np
import paddle
from paddle.base import core

from apitest.cases.model import DtypeSpec, PlaceSpec
from apitest.dtypes import BIT_CARRIERS, NUMPY_DTYPES, Array, dtype_name
from apitest.inputs.operand import Operand
from apitest.outcome import Failure, Leaf
from apitest.status import Stage, Status

_DTYPE_NAMES = {getattr(paddle, name): name for name in NUMPY_DTYPES if hasattr(paddle, name)}
_DTYPE_NAMES[paddle.bfloat16] = "bfloat16"
_VAR_TYPES = {
    "float16": "FP16",
    "bfloat16": "BF16",
    "float32": "FP32",
    "float64": "FP64",
    "float8_e4m3fn": "FP8_E4M3FN",
    "float8_e5m2": "FP8_E5M2",
}
_PLACE = paddle.CPUPlace()


def to_tensor(values: Array) -> Any:
    name = dtype_name(values)
    if name == "bfloat16":
        values = values.view(np.uint16)
    elif name in BIT_CARRIERS:
        return to_tensor(values.view(BIT_CARRIERS[name])).view(_lookup(paddle, name))
    elif name in ("uint16", "uint32", "uint64") and _DTYPE_NAMES.get(_lookup(paddle, name)) != name:
        raise Failure(Status.UNSUPPORTED, Stage.FORWARD, f"this build has no dtype {name}")
    return paddle.Tensor(value=values, place=_PLACE, persistable=False, zero_copy=False, stop_gradient=True)


def operand_to_tensor(operand: Operand) -> Any:
    if operand.sparse_layout == "coo":
        return to_tensor(operand.values).to_sparse_coo(operand.sparse_dim)
    if operand.sparse_layout == "csr":
        return to_tensor(operand.values).to_sparse_csr()
    view = operand.view
    if view is None:
        return to_tensor(operand.values)
    offset = view.offset * view.storage.itemsize
    return paddle.as_strided(to_tensor(view.storage), list(operand.shape), list(view.strides), offset)


def to_argument(value: Any) -> Any:
    """Paddle's own object for a dtype or a place. Anything else is unchanged."""
    if type(value) is PlaceSpec:
        # The place in a trace is where the call once ran; it now runs on the device under test.
        return _PLACE
    if type(value) is not DtypeSpec:
        return value
    if value.form == "builtin":
        return getattr(builtins, value.name)
    if value.form == "numpy":
        return NUMPY_DTYPES[value.name].type
    if value.form == "VarType":
        return _lookup(core.VarDesc.VarType, _VAR_TYPES.get(value.name, value.name.upper()))
    return _lookup(paddle, value.name)


def to_leaf(value: Any) -> Leaf:
    if not isinstance(value, paddle.Tensor):
        leaf: Leaf = value
        return leaf
    if not value.is_dense():
        if value.is_selected_rows():
            return _scatter_rows(value.value().get_selected_rows())
        if value.is_sparse():
            value = value.to_dense()
    if not value._is_initialized():
        # Paddle allocates nothing for an empty tensor, nor for an optional output that it left out.
        shape = value.shape
        is_empty = 0 in shape and min(shape) >= 0 and value.dtype in _DTYPE_NAMES
        return np.zeros(shape, NUMPY_DTYPES[_DTYPE_NAMES[value.dtype]]) if is_empty else None
    array: Array = value.numpy()
    name = _DTYPE_NAMES.get(value.dtype)
    return array.view(NUMPY_DTYPES[name]) if name in BIT_CARRIERS else array


def _scatter_rows(selected: Any) -> Array:
    rows = np.array(selected.get_tensor())
    dense = np.zeros((selected.height(), *rows.shape[1:]), rows.dtype)
    np.add.at(dense, selected.rows(), rows)
    return dense


def _lookup(owner: Any, dtype: str) -> Any:
    if not hasattr(owner, dtype):
        raise Failure(Status.UNSUPPORTED, Stage.FORWARD, f"this build has no dtype {dtype}")
    return getattr(owner, dtype)
