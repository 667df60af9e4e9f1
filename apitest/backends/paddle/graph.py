"""What every graph backend shares: putting a call into a graph, and reading the graph's results."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle

from apitest.backends.paddle import eager
from apitest.backends.paddle.dynamic_shapes import Dynamic, declared_shape
from apitest.backends.paddle.graph_errors import as_failure, unsupported
from apitest.backends.paddle.tensors import to_argument
from apitest.core.dtypes import NUMPY_DTYPES, Array, dtype_name, float_info
from apitest.core.outcome import Failure, Leaf, Outcome, flatten
from apitest.core.program import is_in_place, map_leaves
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand
from apitest.ops.registry import policy_for

NODE_TYPES: Any = (paddle.static.Variable, getattr(paddle.pir, "OpResult", paddle.pir.Value), paddle.pir.Value)
_OLD_DTYPE_NAMES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


class GraphCall(eager.Call, ABC):
    """A call as a graph of the API and, on each of its outputs, a cast.

    A cast picks its kernel by the dtype that the graph declares, so it fails where the API's kernel gives another.
    """

    has_backward = True
    # Whether its random numbers follow Paddle's seed.
    is_seeded = True
    # Whether a further sample of the same draw can use the graph that is already built.
    can_run_again = False

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        """Why this build or machine cannot run the mechanism at all."""
        return None

    def __init__(self, draw: Draw, dynamic: Dynamic = "none") -> None:
        super().__init__(draw)
        if any(operand.sparse_layout for operand in draw.operands) or "sparse" in draw.api:
            raise unsupported("a graph takes and returns no sparse tensors")
        if draw.api == "paddle.Tensor.item":
            raise unsupported("in a graph, `item` is documented to return the tensor itself")
        if draw.kwargs.get("out") is not None:
            raise unsupported("a graph has no `out` parameter")
        self.dynamic = dynamic
        # Whether the API's Python code accepted the graph's placeholders.
        self.is_traced = False
        # Why the outputs cannot be a pass, though they can show a fault that the plain graph does not have.
        self.missing_proof: str | None = None
        # The API's results, with `_Node` for each that the graph computes.
        self._layout: list[Any] = []

    @abstractmethod
    def run_forward(self, seed: int) -> list[Leaf]:
        """The values of what `trace` returns. Raises `unsupported` unless the mechanism computed them."""

    def run_backward(self, outputs: list[Leaf]) -> list[Leaf]:
        return super().backward(outputs)

    def forward(self, seed: int) -> Outcome:
        with as_failure(Stage.FORWARD, self.draw.api):
            values = self.run_forward(seed)
        nodes = [item for item in self._layout if type(item) is _Node]
        for number, (node, value) in enumerate(zip(nodes, values, strict=False), 1):
            if isinstance(value, np.ndarray) and (problem := self._problem(node, value, values)):
                raise Failure(Status.MISMATCH, Stage.FORWARD, f"output{f' {number}' * (len(nodes) > 1)}: {problem}")
        return Outcome(self.arranged(values))

    def backward(self, outputs: list[Leaf]) -> list[Leaf]:
        with as_failure(Stage.BACKWARD, self.draw.api):
            return self.run_backward(outputs)

    @property
    def has_returned_none(self) -> bool:
        return self.is_traced and len(self._layout) == 1 and self._layout[0] is None

    def declared_shape(self, operand: Operand) -> list[int]:
        return declared_shape(self.draw, operand, self.dynamic)

    def trace(self, inputs: Sequence[Any]) -> list[Any]:
        """Adds the call to the current graph, given a node for each operand. Returns the outputs, then their casts."""
        nodes = dict(zip(self.draw.operands, inputs, strict=True))
        args, kwargs = map_leaves(
            (self.draw.args, self.draw.kwargs), lambda item: nodes[item] if type(item) is Operand else to_argument(item)
        )
        written = [node for operand, node in nodes.items() if operand.is_mutated]
        outputs = self.note_results(self._apply(args, kwargs), written, NODE_TYPES)
        self.is_traced = True
        if not outputs:
            raise unsupported("the call returns no tensor, so there is no graph to run")
        return [*outputs, *(further(output) for output in outputs)]

    def note_results(self, result: Any, written: list[Any], tensor_type: Any) -> list[Any]:
        """Lays the results out as eager mode does, and returns those that are tensors."""
        if written and is_in_place(self.draw.api) and not isinstance(result, (tuple, list)):
            # In a graph, an in-place API is documented to return the new value and to leave its argument alone.
            results = [result if isinstance(result, tensor_type) else written[0], *written[1:]]
        elif len(written) == 1 and isinstance(result, tensor_type):
            # So does a call with `inplace=True` or `output=`.
            results = [result, result]
        else:
            results = flatten(result, tensor_type) + written
        outputs: list[Any] = []
        self._layout = []
        for item in results:
            if isinstance(item, tensor_type) and _is_absent(item):
                item = None
            if isinstance(item, tensor_type):
                outputs.append(item)
                item = _Node(len(outputs) - 1, item)
            self._layout.append(item)
        return outputs

    def arranged(self, values: Sequence[Any]) -> list[Any]:
        """The graph's outputs, in their places among the API's other results."""
        return [values[item.position] if type(item) is _Node else item for item in self._layout]

    def _apply(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        namespace, _, name = self.draw.api.rpartition(".")
        if namespace != "paddle.Tensor" or not args or not isinstance(args[0], NODE_TYPES):
            return self.function(*args, **kwargs)
        if name == "__setitem__":
            return paddle.static.setitem(*args, **kwargs)
        if not hasattr(args[0], name):
            raise unsupported(f"a graph's tensors have no method {name}")
        return getattr(args[0], name)(*args[1:], **kwargs)

    def _problem(self, node: "_Node", value: Array, values: list[Leaf]) -> str | None:
        if len(node.shape) != value.ndim or any(
            0 <= declared != actual for declared, actual in zip(node.shape, value.shape, strict=True)
        ):
            return f"the graph declares shape {node.shape}, but computes {list(value.shape)}"
        if node.dtype != dtype_name(value):
            return f"the graph declares dtype {node.dtype}, but computes {dtype_name(value)}"
        cast = values[len(values) // 2 + node.position]
        if policy_for(self.draw.api).output != "uninitialised" and not _is_cast_of(cast, value):
            return "a further operator sees other values than the graph returns"
        return None


class _Node:
    """What a graph declares about one of its outputs."""

    def __init__(self, position: int, value: Any) -> None:
        self.position = position
        self.shape = list(value.shape)
        self.dtype = declared_dtype(value)


def declared_dtype(node: Any) -> str:
    name = str(node.dtype).rpartition(".")[2].lower()
    return _OLD_DTYPE_NAMES.get(name, name)


def further(output: Any) -> Any:
    """The further operator. SOT simulates this function, so it keeps to plain Python."""
    if output.dtype in (paddle.complex64, paddle.complex128):
        cast = paddle.cast(output, "complex128" if output.dtype == paddle.complex64 else "complex64")
    else:
        # Not float64, which many devices lack.
        cast = paddle.cast(output, "bool" if output.dtype == paddle.float32 else "float32")
    cast.stop_gradient = True
    return cast


def _is_absent(node: Any) -> bool:
    """An optional output that the operator leaves out."""
    if isinstance(node, paddle.Tensor):
        return False
    return hasattr(node, "initialized") and not node.initialized()


def _is_cast_of(cast: Leaf, value: Array) -> bool:
    if not isinstance(cast, np.ndarray) or cast.shape != value.shape:
        return False
    tiny = float(float_info("float32").tiny)
    with np.errstate(all="ignore"):
        expected = value.astype(NUMPY_DTYPES[dtype_name(cast)])
        if cast.dtype == bool:
            # A runtime may flush subnormals to zero.
            return bool(((cast == expected) | (np.abs(value) < tiny)).all())
        rtol = 1e-6
        if dtype_name(value) in ("float16", "bfloat16"):
            # A runtime that computes in float32 may hand the cast the value from before its one rounding.
            narrow = float_info(dtype_name(value))
            rtol, tiny = float(narrow.eps) / 2, max(tiny, float(narrow.smallest_subnormal) / 2)
        return bool(np.allclose(cast, expected, rtol=rtol, atol=tiny, equal_nan=True))
