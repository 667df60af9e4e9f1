"""Segment ids, and the ends of the edges along which messages pass."""

from typing import Any

import numpy as np

from apitest.ops.indexing.gather_scatter import axis_length, keep_ordered
from apitest.ops.input_arguments import pin
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

_SEGMENT_APIS = [
    f"{home}.segment_{name}" for home in ("geometric", "incubate") for name in ("sum", "mean", "max", "min")
]

op(
    *(api for api in _SEGMENT_APIS if api.endswith(("max", "min"))),
    no_special={"nan": "the documents do not say whether a NaN is kept or skipped"},
)


@constraint(*_SEGMENT_APIS)
def segment(data: Operand, segment_ids: Operand) -> None:
    """Sorted ids, with segments of several rows and, from three rows on, one of none."""
    ids = np.sort(segment_ids.rng.integers(0, segment_ids.size // 3 + 1, segment_ids.size))
    if ids.size >= 3:
        ids[ids.size * 2 // 3 :] += 2
    segment_ids.set(ids)


@constraint("geometric.send_u_recv")
def send_u_recv(
    x: Operand, src_index: Operand, dst_index: Operand, reduce_op: str = "sum", out_size: Any = None
) -> None:
    nodes = axis_length(x, 0)
    count = pin(out_size, nodes + 2) or 0
    src_index.indices(nodes)
    dst_index.indices(count if count > 0 else nodes)
    keep_ordered(reduce_op, x)


@constraint("incubate.graph_send_recv")
def graph_send_recv(
    x: Operand, src_index: Operand, dst_index: Operand, pool_type: str = "sum", out_size: Any = None
) -> None:
    send_u_recv(x, src_index, dst_index, pool_type, out_size)


@constraint("geometric.send_ue_recv")
def send_ue_recv(
    x: Operand,
    y: Operand,
    src_index: Operand,
    dst_index: Operand,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: Any = None,
) -> None:
    send_u_recv(x, src_index, dst_index, reduce_op, out_size)
    if message_op == "div":
        y.nonzero()
    keep_ordered(reduce_op, y)
    if reduce_op in ("max", "min") and y.special == "inf":
        # Two infinities could make a NaN for the maximum to meet.
        y.fix()


@constraint("geometric.send_uv")
def send_uv(x: Operand, y: Operand, src_index: Operand, dst_index: Operand, message_op: str = "add") -> None:
    src_index.indices(axis_length(x, 0))
    dst_index.indices(axis_length(y, 0))
    if message_op == "div":
        y.nonzero()
