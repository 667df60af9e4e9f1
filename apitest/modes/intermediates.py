"""A second look at steps whose result is not the reference's: a value between two of them may explain that."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from apitest.backends.interpreter import Function, outputs_of, reader
from apitest.backends.torch.reference import Run, to_tensor
from apitest.core.dtypes import same_bits
from apitest.core.instructions import Instruction
from apitest.core.outcome import Leaf, Outcome, flatten
from apitest.generate.draw import Draw
from apitest.ops.autograd.views import is_view_or_copy
from apitest.ops.registry import op_for
from apitest.oracle.arrays import is_within_rounding


def is_each_step_right(draw: Draw, subject: Outcome) -> bool:
    """Whether each one is, to rounding, on the values that Paddle gave it; and so are the gradients.

    A comparison, a sort or an underflow can turn the last bit of an earlier step into any difference at all.
    """
    may_be_views = draw.writes_through_view and any(is_view_or_copy(call.api) for call in draw.calls)
    return _is_right(_OnPaddlesValues, draw, subject) or (may_be_views and _is_right(_WithViews, draw, subject))


def _is_right(make_run: type[Run], draw: Draw, subject: Outcome) -> bool:
    with suppress(Exception):
        reference = make_run(draw, subject).outcome(lambda stage: nullcontext())
        gradients = zip(subject.gradients, reference.gradients if subject.gradients else [], strict=True)
        outputs = zip(subject.outputs, reference.outputs, strict=True)
        return all(_agree(*pair) for pair in outputs) and all(_agree_as_gradients(*pair) for pair in gradients)
    return False


def why_no_gradient(draw: Draw, subject: Outcome) -> str | None:
    """Why right kernels may give different gradients for steps that are right in the forward pass."""
    with suppress(Exception):
        run = _OnPaddlesValues(replace(draw, order=1, through=None), subject)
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


class _OnPaddlesValues(Run):
    """Raises at the first step that is wrong. The result of each other one takes Paddle's bits."""

    def function(self, call: Instruction) -> Function:
        assert self.answer is not None
        if op_for(call.api).is_opaque:
            return super().function(call)
        step, given = super().function(call), self.answer.intermediates[call.result.number]

        def following(*args: Any, **kwargs: Any) -> Any:
            result = step(*args, **kwargs)
            for own, values in zip(flatten(result, torch.Tensor), given, strict=True):
                if not _agree(values, leaf := self.to_leaf(own)):
                    raise ValueError(f"{call.api} is wrong on its own inputs")
                if isinstance(own, torch.Tensor) and isinstance(values, np.ndarray) and not same_bits(leaf, values):
                    own.data.copy_(to_tensor(values))
            return result

        return following


class _WithViews(_OnPaddlesValues):
    """Gives a view wherever Paddle's documents leave it free to."""

    def copies(self, call: Instruction) -> bool:
        return super().copies(call) and not is_view_or_copy(call.api)


def _agree(actual: Leaf, expected: Leaf) -> bool:
    if isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
        return is_within_rounding(actual, expected)
    return type(actual) is type(expected) and actual == expected


def _agree_as_gradients(actual: Leaf, expected: Leaf) -> bool:
    if actual is None or expected is None:
        return not any(leaf.any() for leaf in (actual, expected) if isinstance(leaf, np.ndarray))
    return _agree(actual, expected)
