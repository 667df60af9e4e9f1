"""Token ids, sequence lengths and beam parents."""

import math
from typing import Any

from apitest.ops.indexing.gather_scatter import OUT_OF_RANGE, axis_length, step_outside
from apitest.ops.input_arguments import pin
from apitest.ops.open_answers import Unlisted
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

# For a number of classes or a length that is a tensor, or is left to be inferred.
_FREE_LENGTH = 7

op("nn.functional.embedding", "nn.functional.one_hot", extra_special=(OUT_OF_RANGE,))
op("nn.functional.sequence_mask", no_backward="a mask is a step function of the lengths")


@constraint("nn.functional.embedding")
def embedding(
    x: Operand, weight: Operand, padding_idx: int | None = None, max_norm: float | None = None, norm_type: float = 2.0
) -> None:
    count = axis_length(weight, 0)
    x.indices(count)
    if weight.spec.persistable and weight.spec.range is None:
        # A row is looked up and not summed, so its size must not fall with the size of the table.
        weight.uniform(-2, 2)
    if padding_idx is not None and x.size > 1:
        # In a large table, chance alone would never look the padding up.
        ids = x.values.copy()
        ids.flat[0] = padding_idx % count
        x.set(ids)
    if max_norm:
        weight.mutated()
        if math.isinf(norm_type):
            weight.leave_open(Unlisted("nothing says how a NaN ranks in the norm that scales its row"), "nan")
            if weight.special == "nan":
                weight.fix()
    if step_outside(x, count):
        # Should the lookup be let through, its backward pass would write outside the gradient.
        weight.no_grad()


@constraint("nn.functional.one_hot")
def one_hot(x: Operand, num_classes: Any = -1) -> None:
    count = pin(num_classes, _FREE_LENGTH)
    x.indices(_FREE_LENGTH if count < 0 else count)
    if count >= 0:
        step_outside(x, count)


@constraint("nn.functional.sequence_mask")
def sequence_mask(x: Operand, maxlen: Any = None) -> None:
    length = pin(maxlen, _FREE_LENGTH)
    is_inferred = length is None or length < 0
    x.integers(int(is_inferred), (_FREE_LENGTH if is_inferred else length) + 1).fix()


@constraint("nn.functional.gather_tree")
def gather_tree(ids: Operand, parents: Operand) -> None:
    parents.indices(axis_length(parents, -1))
