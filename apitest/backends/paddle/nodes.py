"""The outputs of a graph, and what it declares about them. Reproducers hold a copy of these functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

from apitest.core.dtypes import Array

# Adds operators to the current graph, given a node for each input, and returns its outputs.
Graph = Callable[[list[Any]], list[Any]]
# The shape of each input, with -1 for an open length; its dtype; and whether it needs a gradient.
Specs = list[tuple[list[int], str, bool]]

NODE_TYPES: Any = (paddle.static.Variable, getattr(paddle.pir, "OpResult", paddle.pir.Value), paddle.pir.Value)
_TENSOR_TYPES: Any = (*NODE_TYPES, paddle.Tensor)
_OLD_DTYPE_NAMES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}
# Half of a step, as a share of the value and among the subnormals.
_ROUNDING = {"float16": (2.0**-11, 2.0**-25), "bfloat16": (2.0**-8, 2.0**-134)}


def declared_dtype(node: Any) -> str:
    name = str(node.dtype).rpartition(".")[2].lower()
    return _OLD_DTYPE_NAMES.get(name, name)


def nodes_in(results: list[Any], layout: list[Any]) -> list[Any]:
    """The results that the graph computes. `layout` gets the dtype and shape of each, and every other result."""
    nodes = []
    layout.clear()
    for item in results:
        # An operator may leave out an optional output.
        if isinstance(item, NODE_TYPES) and hasattr(item, "initialized") and not item.initialized():
            layout.append(None)
        elif isinstance(item, _TENSOR_TYPES):
            layout.append((declared_dtype(item), list(item.shape)))
            nodes.append(item)
        else:
            layout.append(item)
    return nodes


def arranged(values: list[Any], layout: list[Any]) -> list[Any]:
    """A value for each node, in its place among the other results."""
    remaining = iter(values)
    return [next(remaining) if isinstance(item, tuple) else item for item in layout]


def further(output: Any) -> Any:
    """A cast picks its kernel by the dtype that the graph declares, so it fails if the API's kernel gives another."""
    if output.dtype in (paddle.complex64, paddle.complex128):
        cast = paddle.cast(output, "complex128" if output.dtype == paddle.complex64 else "complex64")
    else:
        # Not float64, which many devices lack.
        cast = paddle.cast(output, "bool" if output.dtype == paddle.float32 else "float32")
    cast.stop_gradient = True
    return cast


def fits(shape: tuple[int, ...], declared: list[int]) -> bool:
    return len(shape) == len(declared) and all(d < 0 or d == n for d, n in zip(declared, shape, strict=True))


def is_cast_of(cast: Any, value: Array, dtype: str) -> bool:
    if not isinstance(cast, np.ndarray) or cast.shape != value.shape:
        return False
    # A runtime may flush subnormals to zero.
    tiny = float(np.finfo(np.float32).tiny)
    with np.errstate(all="ignore"):
        expected = value.astype(cast.dtype)
        if cast.dtype == bool:
            return bool(((cast == expected) | (np.abs(value) < tiny)).all())
        # One that computes in float32 may hand the cast the value from before its one rounding.
        rtol, atol = _ROUNDING.get(dtype, (1e-6, 0.0))
        return bool(np.allclose(cast, expected, rtol=rtol, atol=max(atol, tiny), equal_nan=True))


def distinct(node: Any, others: list[Any]) -> Any:
    """A copy of the node if it is one of `others`."""
    is_same = getattr(node, "is_same", lambda other: node is other)
    return paddle.assign(node) if any(map(is_same, others)) else node
