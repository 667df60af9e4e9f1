"""A hand-built Program, run by the Executor."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import paddle

from apitest.backends.interpreter import Function
from apitest.backends.object_calls import state_of
from apitest.backends.paddle import placement
from apitest.backends.paddle.graph import GraphRun
from apitest.backends.paddle.graph_errors import unsupported
from apitest.backends.paddle.nodes import NODE_TYPES, Graph, Specs, arranged, declared_dtype, distinct
from apitest.backends.paddle.objects import state_named
from apitest.backends.paddle.placement import current_place
from apitest.backends.paddle.tensors import to_leaf, to_tensor
from apitest.cases.classes import WRAPPERS
from apitest.core.dtypes import Array, dtype_name
from apitest.core.instructions import Instruction
from apitest.core.outcome import Leaf
from apitest.core.settings import Settings
from apitest.ops.builtins import LOAD_STATE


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


@contextmanager
def new_program(specs: Specs) -> Iterator[list[Any]]:
    """Makes a new program the default one, and gives a placeholder for each input."""
    with static_mode(), paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        inputs = []
        for number, (shape, dtype, needs_grad) in enumerate(specs):
            inputs.append(paddle.static.data(f"input_{number}", shape, dtype))
            inputs[-1].stop_gradient = not needs_grad
        yield inputs


def load_variables(layer: Any, state: Mapping[str, tuple[Array, bool]]) -> None:
    """Gives each parameter and buffer its values, for after the startup program, and whether it needs a gradient."""
    program, own = paddle.static.default_main_program(), state_named(layer, state)
    for name, (_, needs_grad) in state.items():
        if not needs_grad:
            own[name].stop_gradient = True
    program.loaded = [*loaded_variables(), *((own[name], *state[name]) for name in state)]


def new_weight(values: Array) -> Any:
    """A parameter that holds these values after the startup program."""
    zero = paddle.nn.initializer.Constant()
    weight = paddle.static.create_parameter(list(values.shape), values.dtype.name, default_initializer=zero)
    weight.stop_gradient = True
    paddle.static.default_main_program().loaded = [*loaded_variables(), (weight, values, False)]
    return weight


def loaded_variables() -> list[tuple[Any, Array, bool]]:
    return getattr(paddle.static.default_main_program(), "loaded", [])


def started_executor() -> Any:
    executor = paddle.static.Executor(current_place())
    if paddle.static.default_startup_program().global_block().ops:
        executor.run(paddle.static.default_startup_program())
    for variable, values, _ in loaded_variables():
        paddle.static.global_scope().var(variable.name).get_tensor().set(values, current_place())
    return executor


def build(graph: Graph, specs: Specs) -> Graph:
    with new_program(specs) as placeholders:
        nodes = graph(placeholders)
        programs = paddle.static.default_main_program(), paddle.static.default_startup_program()

    def run(inputs: list[Any]) -> list[Any]:
        feed = {f"input_{number}": tensor.value().get_tensor() for number, tensor in enumerate(inputs)}
        with static_mode(), paddle.static.program_guard(*programs):
            executor = started_executor()
            try:
                fetched = executor.run(feed=feed, fetch_list=nodes, return_numpy=False)
            finally:
                # Its interpreter must not outlive the scope.
                executor._executor_cache.clear()
        return [_fetched_value(dense, node) for dense, node in zip(fetched, nodes, strict=True)]

    return run


def _fetched_value(dense: Any, node: Any) -> Any:
    if dense._is_initialized():
        return paddle.Tensor(dense)
    # Paddle allocates nothing for an empty tensor, nor for a gradient that it left out.
    shape = dense.shape()
    is_empty = 0 in shape and min(shape) >= 0 and len(shape) == len(node.shape)
    return np.zeros(shape, declared_dtype(node)) if is_empty else None


def build_gradients(
    build: Callable[[Graph, Specs], Graph], graph: Graph, specs: Specs, dtypes: list[str | None]
) -> Graph:
    """A second program, so that a failure is known to lie in the backward pass.

    It takes the inputs, and then a gradient for each output, of the given dtype or None. It gives the gradients of
    the inputs, and then those of the parameters in the order in which they were loaded.
    """
    fed: list[int] = []
    found: list[Any] = []

    def gradients(inputs: list[Any]) -> list[Any]:
        roots: list[Any] = []
        placeholders = []
        for position, (node, dtype) in enumerate(zip(graph(inputs), dtypes, strict=False)):
            if dtype and isinstance(node, NODE_TYPES) and not node.stop_gradient:
                roots.append(distinct(node, [*inputs, *roots]))
                placeholders.append(paddle.static.data(f"input_{len(specs) + len(fed)}", node.shape, dtype))
                fed.append(len(specs) + position)
        wanted = [node for node, (_, _, needs_grad) in zip(inputs, specs, strict=True) if needs_grad]
        wanted += [variable for variable, _, needs_grad in loaded_variables() if needs_grad]
        found.extend(paddle.static.gradients(roots, wanted, placeholders) if roots else [None] * len(wanted))
        return [node for node in found if node is not None]

    execute = build(gradients, specs)

    def run(given: list[Any]) -> list[Any]:
        has_any = any(node is not None for node in found)
        values = iter(execute([*given[: len(specs)], *(given[position] for position in fed)]) if has_any else [])
        return [None if node is None else next(values) for node in found]

    return run


class Run(GraphRun):
    build = staticmethod(build)

    @classmethod
    def why_unavailable(cls, settings: Settings) -> str | None:
        return "auto_cast, and so --amp, does nothing to a hand-built program" if settings.amp else None

    def run_forward(self, seed: int) -> list[Leaf]:
        self._seed = seed
        self.leaves = list(self.draw.differentiated)
        return self._execute(self.build(self.graph, self.specs), [])

    def run_backward(self, gradients: list[Array | None]) -> list[Leaf]:
        dtypes = [None if values is None else dtype_name(values) for values in gradients]
        run = build_gradients(self.build, lambda inputs: arranged(self.graph(inputs), self.layout), self.specs, dtypes)
        order = [operand for operand in (*self.fed, *state_of(self.draw)) if operand.needs_grad]
        found = dict(zip(order, self._execute(run, gradients), strict=True))
        return [found[operand] for operand in self.draw.differentiated]

    def function(self, call: Instruction) -> Function:
        if call.api in WRAPPERS:
            raise unsupported(f"{call.api} computes from a layer's present weights, which it has only in eager mode")
        if call.api != LOAD_STATE:
            return super().function(call)
        operands = {name: self.draw.operands[slot.number] for name, slot in call.args[1].items()}
        state = {name: (_as_stored(operand.values), operand.needs_grad) for name, operand in operands.items()}
        return lambda layer, _: load_variables(layer, state)

    def _execute(self, run: Graph, gradients: list[Array | None]) -> list[Leaf]:
        arrays = [*(operand.values for operand in self.fed), *gradients]
        tensors = [None if values is None else to_tensor(values) for values in arrays]
        placement.seed(self._seed)
        return [to_leaf(value) for value in run(tensors)]


def _as_stored(values: Array) -> Array:
    return values.view(np.uint16) if dtype_name(values) == "bfloat16" else values
