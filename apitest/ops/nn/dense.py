"""Inputs for fully connected layers, distances between rows, and label smoothing."""

from typing import Any

from apitest.ops.nn.activations import functional
from apitest.ops.normalization.normalization import keep_direction_clear, leave_maximum_open
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op


def distribution(operand: Operand, axis: int = -1) -> Operand:
    """Positive values that sum to 1 along the axis."""
    values = operand.rng.uniform(0.1, 1.0, operand.shape)
    if -operand.ndim <= axis < operand.ndim:
        values = values / values.sum(axis, keepdims=True)
    return operand.replace(values).within(0, 1)


@constraint(*functional("label_smooth"))
def label_smooth(label: Operand, prior_dist: Any = None) -> None:
    distribution(label)
    if isinstance(prior_dist, Operand):
        distribution(prior_dist).no_grad()


@constraint(*functional("pairwise_distance"))
def pairwise_distance(x: Operand, y: Operand, p: float = 2.0) -> None:
    leave_maximum_open(p, x, y)


@constraint(*functional("cosine_similarity"))
def cosine_similarity(x1: Operand, x2: Operand, axis: int = 1) -> None:
    keep_direction_clear(x1, axis)
    keep_direction_clear(x2, axis)


op(*functional("bilinear"), no_special={"inf": "whether infinities cancel depends on which product comes first"})
op(*functional("cosine_similarity"), no_special={"inf": "the cosine of an infinite vector is inf / inf"})
