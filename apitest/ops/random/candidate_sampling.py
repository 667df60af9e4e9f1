"""Random choices among classes and tokens."""

from typing import Any

import numpy as np

from apitest.ops.input_arguments import operands_in
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

op("nn.functional.gumbel_softmax", "nn.functional.class_center_sample", "top_p_sampling", output="random")
op("top_p_sampling", no_backward="a choice of token has no gradient")


@constraint("nn.functional.class_center_sample")
def class_center_sample(label: Operand, num_classes: int, num_samples: int) -> None:
    """The shape decides, rather than chance, whether the labels leave any centers to be sampled."""
    label.indices(num_classes)
    count = num_samples + 1 if label.size >= 2 * num_samples else num_samples // 2
    if label.size:
        classes = label.rng.choice(num_classes, min(max(count, 1), num_classes), replace=False)
        label.set(label.rng.permutation(np.resize(classes, label.size)))


@constraint("top_p_sampling")
def top_p_sampling(x: Operand, ps: Operand, threshold: Any = None) -> None:
    weights = np.exp(2 * x.values.astype(np.float64))
    x.set(weights / weights.sum(axis=-1, keepdims=True))
    ps.uniform(0.3, 0.9)
    for operand in operands_in(threshold):
        operand.uniform(0, 1 / max(x.shape[-1], 1))
