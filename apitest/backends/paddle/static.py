"""A hand-built Program, run by the Executor."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import paddle

from apitest.backends.paddle import placement
from apitest.backends.paddle.graph import NODE_TYPES, GraphCall, declared_dtype
from apitest.backends.paddle.tensors import to_leaf, to_tensor
from apitest.core.dtypes import NUMPY_DTYPES, Array, dtype_name, is_inexact
from apitest.core.outcome import Leaf
from apitest.core.settings import Settings


class StaticCall(GraphCall):
    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        return "auto_cast, and so --amp, does nothing to a hand-built program" if settings.amp else None

    def run_forward(self, seed: int) -> list[Leaf]:
        self._seed = seed
        self.leaves = list(self.draw.differentiated)
        with self.program() as (_, outputs):
            return self.execute(outputs, self.feed())

    def run_backward(self, outputs: list[Leaf]) -> list[Leaf]:
        """A second program, so that a failure is known to lie in the backward pass."""
        feed = self.feed()
        with self.program() as (inputs, nodes):
            roots: list[Any] = []
            placeholders = []
            used = zip(self.arranged(nodes), outputs[: self.draw.used_outputs], strict=False)
            for position, (node, values) in enumerate(used):
                if not isinstance(node, NODE_TYPES) or not isinstance(values, np.ndarray) or not is_inexact(values):
                    continue
                gradient = self.draw.output_gradient(position, values)
                if not node.stop_gradient:
                    roots.append(distinct(node, [*inputs, *roots]))
                    feed[f"gradient_{position}"] = gradient
                    placeholders.append(paddle.static.data(f"gradient_{position}", node.shape, dtype_name(values)))
            wanted = [node for node, operand in zip(inputs, self.draw.operands, strict=True) if operand.needs_grad]
            gradients = paddle.static.gradients(roots, wanted, placeholders) if roots else [None] * len(wanted)
            present = [gradient for gradient in gradients if gradient is not None]
            fetched = iter(self.execute(present, feed) if present else [])
            return [None if gradient is None else next(fetched) for gradient in gradients]

    def feed(self) -> dict[str, Array]:
        return {f"input_{number}": operand.values for number, operand in enumerate(self.draw.operands)}

    @contextmanager
    def program(self) -> Iterator[tuple[list[Any], list[Any]]]:
        """Makes a new program of the call the default one, and gives its inputs and its outputs."""
        with static_mode(), paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
            inputs = []
            for name, operand in zip(self.feed(), self.draw.operands, strict=True):
                inputs.append(paddle.static.data(name, self.declared_shape(operand), operand.dtype))
                inputs[-1].stop_gradient = not operand.needs_grad
            yield inputs, self.trace(inputs)

    def execute(self, nodes: list[Any], feed: dict[str, Array]) -> list[Leaf]:
        executor = paddle.static.Executor(placement.current_place())
        with paddle.base.dygraph.guard(placement.current_place()):
            tensors = {name: to_tensor(values) for name, values in feed.items()}
            fed = {name: tensor.value().get_tensor() for name, tensor in tensors.items()}
            placement.seed(self._seed)
        if (startup := paddle.static.default_startup_program()).global_block().ops:
            executor.run(startup)
        try:
            fetched = executor.run(feed=fed, fetch_list=nodes, return_numpy=False)
        finally:
            # Its interpreter must not outlive the scope.
            executor._executor_cache.clear()
        with paddle.base.dygraph.guard(placement.current_place()):
            return [_fetched_leaf(item, node) for item, node in zip(fetched, nodes, strict=True)]


@contextmanager
def static_mode() -> Iterator[None]:
    """With a scope and names of its own, so that nothing outlives it."""
    default_place = paddle.framework._current_expected_place()
    scope = paddle.static.Scope()
    paddle.enable_static()
    try:
        with paddle.static.scope_guard(scope), paddle.utils.unique_name.guard():
            yield
    finally:
        paddle.disable_static(default_place)
        # Paddle keeps every scope, and the tensors in it, in a pool of its own.
        scope._remove_from_pool()


def distinct(node: Any, others: list[Any]) -> Any:
    """A copy of the node if it is one of `others`."""
    is_same = getattr(node, "is_same", lambda other: node is other)
    return paddle.assign(node) if any(map(is_same, others)) else node


def _fetched_leaf(dense: Any, node: Any) -> Leaf:
    if dense._is_initialized():
        return to_leaf(paddle.Tensor(dense))
    # Paddle allocates nothing for an empty tensor, nor for a gradient that it left out.
    shape = dense.shape()
    is_empty = 0 in shape and min(shape) >= 0 and len(shape) == len(node.shape)
    return np.zeros(shape, NUMPY_DTYPES[declared_dtype(node)]) if is_empty else None
