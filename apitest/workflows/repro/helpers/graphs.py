"""Running a script's `program` through a backend's own `build`. It returns a list of results."""

from collections.abc import Callable
from typing import Any

import paddle

from apitest.backends.paddle.nodes import NODE_TYPES, Specs, arranged, fits, further, is_cast_of, nodes_in
from apitest.backends.paddle.sot import casts_of
from apitest.backends.paddle.static import build_gradients
from apitest.core.dtypes import Array
from apitest.core.outcome import flatten
from apitest.workflows.repro.helpers import uses
from apitest.workflows.repro.helpers.tensors import form, gradient_of, to_numpy, to_tensor

Function = Callable[..., Any]

# A backward pass reads the program of a `to_static` function, and does not keep it alive.
BUILT: list[Function] = []


def flat_results(results: list[Any], tensor_type: Any) -> list[Any]:
    return [leaf for result in results for leaf in flatten(result, tensor_type)]


def as_declared(values: list[Any], layout: list[Any]) -> list[Any]:
    """The outputs, which must be what the graph declares, and what the casts after them saw."""
    declared = [item for item in layout if isinstance(item, tuple)]
    for (dtype, shape), value in zip(declared, values, strict=False):
        is_declared = form(value).startswith(f"{dtype}[") and fits(value.shape, shape)
        assert is_declared, f"the graph declares {dtype}{shape}, but computes {form(value)}"
    if uses("casts") and uses("determined"):
        for (dtype, _), value, cast in zip(declared, values, values[len(declared) :], strict=False):
            assert is_cast_of(to_numpy(cast), to_numpy(value), dtype), "a further operator sees other values"
    return arranged(values, layout)


def in_graph(build: Function, program: Function, specs: Specs, inputs: list[Any]) -> list[Any]:
    layout: list[Any] = []

    def graph(nodes: list[Any]) -> list[Any]:
        outputs = nodes_in(flat_results(program(*nodes), NODE_TYPES), layout)
        if uses("casts"):
            outputs += list(map(further, outputs))
        return outputs

    BUILT.append(build(graph, specs))
    return as_declared(list(BUILT[-1](inputs)), layout)


def in_sot(build: Function, program: Function, specs: Specs, inputs: list[Any]) -> list[Any]:
    def graph(tensors: list[Any]) -> tuple[list[Any], list[Any]]:
        results = program(*tensors)
        return results, casts_of(results)

    layout: list[Any] = []
    results, casts = build(graph, specs)(inputs)
    return as_declared(nodes_in(flat_results(results, paddle.Tensor), layout) + casts, layout)


def fed(tensors: list[Any]) -> list[Any]:
    """Copies, since a program may write to what it is fed."""
    return [to_tensor(to_numpy(tensor), form(tensor).partition("[")[0]) for tensor in tensors]


def program_gradients(
    build: Function,
    program: Function,
    specs: Specs,
    inputs: list[Any],
    outputs: list[Any],
    drawn: list[Array | None],
    *parameters: Any,
) -> list[Any]:
    pairs = list(zip(drawn, outputs, strict=False))
    dtypes = [None if values is None else form(output).partition("[")[0] for values, output in pairs]
    given = [None if values is None else to_tensor(values, form(output).partition("[")[0]) for values, output in pairs]
    run = build_gradients(build, lambda nodes: flat_results(program(*nodes), NODE_TYPES), specs, dtypes)
    leaves = [tensor for tensor in inputs if not tensor.stop_gradient]
    found = [item if isinstance(item, paddle.Tensor) else None for item in run([*fed(inputs), *given])]
    return list(map(gradient_of, [*leaves, *parameters], found))
