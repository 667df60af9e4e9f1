"""One of the passes of a higher derivative in torch."""

from collections.abc import Sequence
from typing import Any

import torch


def grad(outputs: Sequence[Any], cotangents: list[Any], inputs: list[Any], create_graph: bool) -> list[Any]:
    pairs = zip(outputs, cotangents, strict=False)
    used = [(root, given) for root, given in pairs if given is not None and root is not None and root.requires_grad]
    if not used:
        return [None] * len(inputs)
    roots, starts = zip(*used, strict=True)
    return list(torch.autograd.grad(roots, inputs, starts, create_graph=create_graph, allow_unused=True))
