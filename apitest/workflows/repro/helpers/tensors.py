"""Between Paddle's tensors and NumPy. Scripts do without ml_dtypes, and hold its dtypes as float32."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import paddle

from apitest.backends.paddle import gradients
from apitest.backends.paddle.tensors import scatter_entries, scatter_rows, to_gradient
from apitest.core.dtypes import Array
from apitest.ops.builtins import read_state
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


def load(layer: Any, name: str, values: Array, dtype: str = "", stop_gradient: bool = False) -> Any:
    """Copies the values into one of the layer's parameters or buffers, and gives that."""
    own: Any = None
    given = to_tensor(values, dtype)
    with suppress(AttributeError, LookupError):
        own = read_state(layer, name)
    if uses("names"):
        paddle.base.unique_name.dygraph_parameter_name_checker._name_set.clear()
    assert form(own) == form(given), f"{name}: got {form(own)}, expected {form(given)}"
    own.set_value(given)
    if stop_gradient:
        own.stop_gradient = True
    return own


def gradient_for(values: Array, output: Any) -> Any:
    if uses("sparse") and output.is_sparse():
        return to_gradient(values, output)
    gradient = to_tensor(values, form(output).partition("[")[0])
    if uses("state"):
        gradient = gradient._copy_to(output.place, True)
    return gradient


def backward(outputs: list[Any], drawn: list[Array | None]) -> None:
    if uses("out"):
        outputs = [output.clone() if gradients.has_history(output) else output for output in outputs]
    pairs = zip(drawn, outputs, strict=False)
    used = [(values, output) for values, output in pairs if values is not None and gradients.has_history(output)]
    gradients.backward([output for _, output in used], [gradient_for(*pair) for pair in used])


def root_of(output: Any) -> Any:
    """An output that is an input is copied, or its derivative would test only `paddle.grad`."""
    if not gradients.has_history(output):
        return None
    if uses("out"):
        return output.clone()
    return output.clone() if output.is_leaf else output


def cotangent(values: Array, like: Any, needs_grad: bool) -> Any:
    tensor = gradient_for(values, like) if isinstance(like, paddle.Tensor) else to_tensor(values)
    tensor.stop_gradient = not needs_grad
    return tensor


def derivative_of(derivative: Any, expected: tuple[tuple[int, ...], str]) -> Any:
    """None means the same as zeros."""
    shape, dtype = expected
    if derivative is None or not (0 in derivative.shape or derivative._is_initialized()):
        return np.zeros(shape)
    check_forms([derivative], f"{dtype}{list(shape)}")
    return to_numpy(derivative)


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
