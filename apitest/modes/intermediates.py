"""A second look at steps whose gradient is not the reference's: a value between two of them may explain that."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from apitest.backends.interpreter import outputs_of, reader
from apitest.core.instructions import Instruction
from apitest.core.outcome import Leaf, Outcome
from apitest.generate.draw import Draw
from apitest.modes.following import FollowingRun
from apitest.ops.registry import op_for
from apitest.oracle.arrays import is_within_rounding


def why_no_gradient(draw: Draw, subject: Outcome) -> str | None:
    """Why right kernels may give different gradients for steps that are right in the forward pass."""
    with suppress(Exception):
        run = FollowingRun(replace(draw, order=1, through=None), subject, _require_right)
        slots = run.walk()
        if not all(map(_agree, subject.outputs, map(run.to_leaf, outputs_of(draw, slots, torch.Tensor)))):
            return None
        passed = ((call.api, reader(slot)(slots)) for call in draw.calls for slot, _, _ in call.domains)
        computed = [(api, tensor) for api, tensor in passed if tensor.requires_grad]
        for api, tensor in computed:
            if op_for(api).output == "random" and not tensor.all():
                return f"an earlier step gives {api} zeros, at which its result does not show what it drew"
            if draw.special and ((tensor != 0) & (tensor.abs() < torch.finfo(tensor.dtype).tiny)).any():
                return f"an earlier step gives {api} values that have underflowed"
        run.leaves = [tensor for _, tensor in computed]
        gradients = run.backward(outputs_of(draw, slots, torch.Tensor), subject.outputs)
        if not all(np.isfinite(leaf).all() for leaf in gradients if isinstance(leaf, np.ndarray)):
            return "the gradient between two steps is infinite or NaN, as at a pole"
    return None


def _require_right(call: Instruction, tensors: list[torch.Tensor], position: int, actual: Leaf, own: Leaf) -> None:
    if not _agree(actual, own):
        raise ValueError(f"{call.api} is wrong on its own inputs")


def _agree(actual: Leaf, expected: Leaf) -> bool:
    if isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
        return is_within_rounding(actual, expected)
    return type(actual) is type(expected) and actual == expected
