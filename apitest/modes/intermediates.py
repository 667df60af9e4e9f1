"""Values between two steps that right kernels treat differently, so that all after them may differ too."""

from contextlib import suppress

import numpy as np
import torch

from apitest.backends.interpreter import outputs_of, reader
from apitest.backends.torch.reference import Run
from apitest.core.dtypes import dtype_name, float_info, is_inexact, widen
from apitest.core.outcome import Leaf, Outcome
from apitest.core.status import Stage
from apitest.generate.draw import Draw
from apitest.ops.registry import op_for


def why_steps_may_differ(draw: Draw, subject: Outcome, stage: Stage) -> str | None:
    """For steps whose values in that pass are not the reference's."""
    passed = [(call.api, slot) for call in draw.calls for slot, _, _ in call.domains]
    with suppress(Exception):
        run = Run(draw, subject)
        slots = run.walk()
        if draw.special:
            wide = Run(draw, subject, wide=True).walk()
            for api, slot in passed:
                native, exact = (run.to_leaf(reader(slot)(values)) for values in (slots, wide))
                if any(_is_out_of_range(leaf, native) for leaf in (exact, *subject.intermediates.get(slot.number, ()))):
                    return f"an earlier step gives {api} values beyond the range of their dtype"
        if stage is Stage.BACKWARD:
            computed = [(api, tensor) for api, slot in passed if (tensor := reader(slot)(slots)).requires_grad]
            for api, tensor in computed:
                if op_for(api).output == "random" and not tensor.all():
                    return f"an earlier step gives {api} zeros, at which its result does not show what it drew"
            run.leaves = [tensor for _, tensor in computed]
            gradients = run.backward(outputs_of(draw, slots, torch.Tensor), subject.outputs)
            if not all(np.isfinite(leaf).all() for leaf in gradients if isinstance(leaf, np.ndarray)):
                return "the gradient between two steps is infinite or NaN, as at a pole"
    return None


def _is_out_of_range(values: Leaf, native: Leaf) -> bool:
    if not (isinstance(values, np.ndarray) and isinstance(native, np.ndarray) and is_inexact(native)):
        return False
    size, limits = np.abs(widen(values)), float_info(dtype_name(native))
    return bool((((size > 0) & (size < float(limits.tiny))) | ((size > float(limits.max)) & np.isfinite(size))).any())
