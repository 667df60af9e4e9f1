"""Graphs in CSC form, and the sampled neighbours that are renumbered."""

from typing import Any

import numpy as np

from apitest.core.dtypes import Array
from apitest.ops.input_arguments import operands_in
from apitest.ops.operand import NoValidValues, Operand
from apitest.ops.registry import constraint, op

op(
    "geometric.sample_neighbors",
    "geometric.weighted_sample_neighbors",
    "incubate.graph_sample_neighbors",
    "incubate.graph_khop_sampler",
    output="random",
)


def _split(rng: np.random.Generator, total: int, parts: int) -> Array:
    if total and not parts:
        raise NoValidValues("there are edges but no nodes")
    return np.bincount(rng.integers(0, max(parts, 1), total), minlength=parts)


def _choose_graph(row: Operand, colptr: Operand, input_nodes: Operand, eids: Any) -> Array:
    """Returns the degrees. The first input node has a third of the edges, so that there is something to choose."""
    nodes = colptr.size - 1
    if nodes < 1:
        raise NoValidValues("the graph has no nodes")
    input_nodes.indices(nodes, distinct=input_nodes.size <= nodes)
    degrees = _split(row.rng, row.size - row.size // 3, nodes)
    degrees[input_nodes.values.flat[0] if input_nodes.size else 0] += row.size // 3
    colptr.set(np.concatenate([[0], np.cumsum(degrees)]))
    row.indices(nodes)
    for ids in operands_in(eids):
        ids.indices(ids.size, distinct=True)
    return degrees


@constraint("geometric.sample_neighbors")
def sample_neighbors(
    row: Operand,
    colptr: Operand,
    input_nodes: Operand,
    sample_size: int = -1,
    eids: Any = None,
    return_eids: bool = False,
    perm_buffer: Any = None,
) -> None:
    graph_sample_neighbors(row, colptr, input_nodes, eids, perm_buffer)


@constraint("incubate.graph_sample_neighbors")
def graph_sample_neighbors(
    row: Operand, colptr: Operand, input_nodes: Operand, eids: Any = None, perm_buffer: Any = None
) -> None:
    _choose_graph(row, colptr, input_nodes, eids)
    for buffer in operands_in(perm_buffer):
        buffer.set(np.arange(buffer.size))


@constraint("geometric.weighted_sample_neighbors")
def weighted_sample_neighbors(
    row: Operand, colptr: Operand, edge_weight: Operand, input_nodes: Operand, sample_size: int = -1, eids: Any = None
) -> None:
    _choose_graph(row, colptr, input_nodes, eids)
    edge_weight.positive().no_grad()


@constraint("incubate.graph_khop_sampler")
def graph_khop_sampler(
    row: Operand, colptr: Operand, input_nodes: Operand, sample_sizes: Any, sorted_eids: Any = None
) -> None:
    """The outputs' shapes follow from the nodes reached, so a node with spare edges has them all from one node."""
    degrees = _choose_graph(row, colptr, input_nodes, sorted_eids)
    fewest = min(sample_sizes, default=0)
    neighbors = row.values.reshape(-1)
    first_edges = np.repeat(colptr.values.reshape(-1)[:-1], degrees)
    row.set(np.where(np.repeat(degrees > fewest, degrees), neighbors[first_edges], neighbors))


@constraint("geometric.reindex_graph", "geometric.reindex_heter_graph", "incubate.graph_reindex")
def reindex_graph(x: Operand, neighbors: Any, count: Any, value_buffer: Any = None, index_buffer: Any = None) -> None:
    buffers = operands_in(value_buffer, index_buffer)
    # A buffer has a slot for each node of the whole graph.
    nodes = min((buffer.size for buffer in buffers), default=3 * x.size)
    x.indices(nodes, distinct=True)
    for sources, counts in zip(operands_in(neighbors), operands_in(count), strict=False):
        sources.indices(nodes)
        counts.set(_split(x.rng, sources.size, counts.size))
    for buffer in buffers:
        buffer.set(-1)
