"""Which dimensions a graph leaves open. It imports no framework, so that reproducers can share it."""

from typing import Literal

from apitest.backends.graph_layers import fed_operands
from apitest.backends.object_calls import set_up_operands
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand

# None; the first axis of the first tensor and of those with its shape; or all.
Dynamic = Literal["none", "batch", "all"]


def input_specs(draw: Draw, dynamic: Dynamic) -> list[tuple[list[int], str, bool]]:
    return [(declared_shape(draw, item, dynamic), item.dtype, item.needs_grad) for item in fed_operands(draw)]


def data_operands(draw: Draw) -> list[Operand]:
    """Those that may have a batch axis: weights have none."""
    fixed = set_up_operands(draw)
    return [operand for operand in draw.operands if operand not in fixed and not operand.spec.persistable]


def declared_shape(draw: Draw, operand: Operand, dynamic: Dynamic) -> list[int]:
    shape = list(operand.shape)
    # The length of a tensor of sizes or axes sets the rank of the result, which a graph must know.
    if dynamic == "none" or not shape or (operand.is_fixed and operand.ndim == 1 and not operand.needs_grad):
        return shape
    if operand not in (data := data_operands(draw)):
        return shape
    batch_axes = [0] if operand.shape == data[0].shape else []
    open_axes = set(range(len(shape)) if dynamic == "all" else batch_axes) - operand.rank_axes
    return [-1 if axis in open_axes else length for axis, length in enumerate(shape)]
