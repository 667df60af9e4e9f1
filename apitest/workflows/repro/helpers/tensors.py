"""Between Paddle's tensors and NumPy. Scripts do without ml_dtypes, and hold its dtypes as float32."""

import re
from typing import Any

import numpy as np
import paddle

from apitest.backends.paddle.tensors import scatter_entries, scatter_rows, to_gradient
from apitest.core.dtypes import Array
from apitest.workflows.repro.helpers import uses
from apitest.workflows.repro.helpers.assertions import check
from apitest.workflows.repro.helpers.values import laid_out

# A script sets it as it starts.
PLACE: Any


def current_place() -> Any:
    return PLACE  # noqa: F821


def to_tensor(values: Array, dtype: str = "") -> Any:
    if uses("narrow"):
        if dtype == "bfloat16":
            bits = values.view("uint32")
            return paddle.to_tensor(np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) >> 16, "uint16"))
        if "float8" in dtype:
            return paddle.to_tensor(values).astype(dtype)
    return paddle.to_tensor(values.astype(dtype or values.dtype))


def gradient_for(values: Array, output: Any) -> Any:
    if uses("sparse") and output.is_sparse():
        return to_gradient(values, output)
    gradient = to_tensor(values, form(output).partition("[")[0])
    if uses("state"):
        gradient = gradient._copy_to(output.place, True)
    return gradient


def form(value: Any) -> str:
    if uses("objects"):
        is_dense = isinstance(value, paddle.Tensor) and value.is_dense()
        if is_dense and not value._is_initialized() and 0 not in value.shape:
            return "None"
        if not hasattr(value, "shape"):
            return str(value)
    return f"{str(value.dtype).removeprefix('paddle.')}{list(value.shape)}"


def check_forms(values: list[Any], *expected: str) -> None:
    actual, wanted = list(map(form, values)), list(expected)
    if uses("amp"):
        actual, wanted = ([re.sub("b?float16", "float32", text) for text in side] for side in (actual, wanted))
    assert actual == wanted, f"got {actual}, expected {wanted}"


def to_numpy(value: Any) -> Any:
    if uses("objects") and ("[" not in form(value) or isinstance(value, str)):
        return None
    if not isinstance(value, paddle.Tensor):
        return value
    if uses("empty") and 0 in value.shape:
        return np.zeros(value.shape)
    if uses("rows") and value.is_selected_rows():
        return scatter_rows(value.value().get_selected_rows())
    if uses("sparse") and value.is_sparse():
        dense = scatter_entries(value) if value._is_initialized() and value.nnz() else np.zeros(value.shape)
        assert isinstance(dense, np.ndarray), dense
        return dense
    if uses("narrow"):
        if value.dtype == paddle.bfloat16:
            return np.asarray(value.numpy().astype("uint32") << 16, "uint32").view("float32")
        if "float8" in str(value.dtype):
            return value.astype("float32").numpy()
    return value.numpy()


def gradient_of(tensor: Any, gradient: Any) -> Any:
    """No gradient means the same as one of zeros."""
    if uses("rows") and gradient is not None and gradient.is_selected_rows():
        return to_numpy(gradient)
    if gradient is None or not (0 in gradient.shape or gradient._is_initialized()):
        return np.zeros(tensor.shape)
    check_forms([gradient], form(tensor))
    return to_numpy(gradient)


def check_gaps(storage: Any, values: Array, size: int, strides: list[int], offset: int) -> None:
    after, item = to_numpy(storage), values.itemsize
    np.ndarray(values.shape, values.dtype, after, offset * item, [step * item for step in strides])[...] = values
    check("the storage around a view", after, laid_out(values, size, strides, offset))
