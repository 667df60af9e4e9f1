"""What the torch rule says about a draw, and how far a correct result may be from that."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from apitest.backends.interpreter import outputs_of
from apitest.backends.torch import reference as torch_reference
from apitest.core.dtypes import NUMPY_DTYPES, Array, is_inexact, widen
from apitest.core.program import find_all, owner_of
from apitest.generate.draw import Draw
from apitest.modes.evidence import TorchEvidence
from apitest.modes.trial import Trial
from apitest.ops.operand import Operand, Origin, draw_uniform
from apitest.oracle.compare import terms_for
from apitest.oracle.tolerance import typical_size
from apitest.paddle2torch.converter import choice_rule_for, convert

# Beyond this many elements, a margin stands in for the many further runs of the rule.
_MOST_REFINED, _MARGIN = 2_000_000, 4.0


@dataclass(frozen=True)
class Closeness:
    rtol: float = 0.0
    # Infinite if some element may have any value.
    atol: float = 0.0


class Reference:
    """Raises whatever the rule raises."""

    tensor_type = torch.Tensor

    def __init__(self, trial: Trial, has_backward: bool) -> None:
        self.trial, self.draw = trial, trial.draw
        draw = self.draw
        self.native = torch_reference.run(replace(draw, used_outputs=0))
        untouched = torch.Generator().manual_seed(draw.key).get_state()
        has_drawn = not torch.equal(torch.default_generator.get_state(), untouched)
        # A layer may draw numbers for a call of which only the shape is observed.
        self.is_random = has_drawn and (draw.is_one_call or draw.op.output != "determined")
        self.follows_choices = any(choice_rule_for(call.api) for call in draw.calls)
        self.outputs = self.native.outputs
        steps = [] if draw.is_one_call else draw.calls
        self.steps_with_choices = [
            call for call in steps if (owner_of(call.api) or not call.written) and choice_rule_for(call.api)
        ]
        # For each output, the gradient that the subject got, and how it was drawn.
        self.output_gradients: list[tuple[Array, Origin] | None] = []
        if has_backward:
            rng = np.random.default_rng()
            rng.bit_generator.state = draw.gradient_state
            for form in draw.gradient_forms(self.outputs):
                origin = Origin(rng.bit_generator.state, -1, 1)
                self.output_gradients.append(form and (draw_uniform(rng, *form, -1.0, 1.0), origin))
        else:
            self.trial = trial._replace(draw=replace(draw, used_outputs=0))
        self._has_backward = has_backward
        if has_backward or self.follows_choices:
            self.native = torch_reference.run(self.trial.draw, self.native)
        self._evidence = TorchEvidence(self.trial, self.native, self.native)
        self._fixed = trial.settings.tolerance_for(draw.api)

    @cached_property
    def slots(self) -> list[int]:
        """The outputs and gradients that have values to compare."""
        if not self.follows_choices and (self.is_random or self.draw.op.output == "uninitialised"):
            return []
        gradients = [leaf for leaf in self.native.gradients if isinstance(leaf, np.ndarray)]
        # Where a choice rule cannot recover the noise, the gradients are only a sample.
        is_sampled = self.is_random and not any(leaf.any() for leaf in gradients)
        count = len(self.native.values) if self._has_backward and not is_sampled else len(self.outputs)
        return [slot for slot in range(count) if (leaf := self.array(slot)) is not None and leaf.size]

    @cached_property
    def returns_one_tensor(self) -> bool:
        """As against a list of one, or a number."""

        if not self.draw.is_one_call or len(self.outputs) != 1:
            return False
        with suppress(Exception):
            return isinstance(self.computed[self.draw.result.number], torch.Tensor)
        return False

    @cached_property
    def computed(self) -> list[Any]:
        """What each slot holds after a forward pass."""
        return torch_reference.Run(self.draw).walk()

    @cached_property
    def have_history(self) -> list[bool]:
        """For each output, whether a gradient flows back from it."""
        return [getattr(item, "requires_grad", False) for item in outputs_of(self.draw, self.computed, torch.Tensor)]

    @cached_property
    def is_wide(self) -> bool:
        """Whether the rule's float64 run is the truth."""
        exact = (self._evidence.exact(slot) for slot in self.slots if self.native.values[slot] is not None)
        return bool(self.slots) and not self._fixed and all(leaf is not None for leaf in exact)

    def truth(self, slot: int) -> Array:
        native = self.array(slot)
        assert native is not None
        exact = self._evidence.exact(slot) if self.is_wide else None
        return native if exact is None else exact

    def is_finite(self, slot: int) -> bool:
        with np.errstate(all="ignore"):
            return bool(np.isfinite(self.truth(slot).astype(np.asarray(self.array(slot)).dtype)).all())

    def closeness(self, slot: int) -> Closeness:
        """Never stricter than the oracle for any element, so a build that passes the run passes the script."""
        native, truth = np.asarray(self.array(slot)), self.truth(slot)
        if self._fixed:
            return Closeness(self._fixed.rtol, self._fixed.atol) if is_inexact(native) else Closeness()
        with np.errstate(all="ignore"):
            if not is_inexact(native):
                return Closeness(0.0, float(np.abs(widen(native) - widen(truth)).max()))
            judged = np.isfinite(truth)
            bound, size = self._bound(slot, native, widen(truth))[judged], np.abs(widen(truth))[judged]
            if not bound.size:
                return Closeness()
            is_large = (size >= typical_size(size)) & (size > 0) & (bound < size)
            rtol = _rounded_up(float(np.max(bound[is_large] / size[is_large], initial=0.0)))
            return Closeness(rtol, _rounded_up(float(np.max(bound - rtol * size))))

    def _bound(self, slot: int, native: Array, truth: Array) -> Array:
        subject = replace(self.native, lowered_to=self.trial.settings.amp)
        terms = terms_for(self.draw, subject, slot, native, self._evidence, None)
        allowance = terms.allowance(truth, native)
        is_large = max(truth.size, *(operand.size for operand in self.draw.operands), 0) > _MOST_REFINED
        for step, _ in enumerate(allowance.refinements(self._evidence, slot)):
            if is_large and step:
                break
        bound = allowance.bound(terms.precision) * (_MARGIN if is_large else 1)
        if terms.is_gradient:
            # At a kink, anything between the one-sided gradients is right.
            gaps = [np.abs(side - truth) for side in (widen(native), *allowance.one_sided)]
            bound = bound + np.nan_to_num(np.stack(gaps), nan=0, posinf=0).max(axis=0)
        overflows = ~np.isfinite(widen(native)) & np.isfinite(widen(truth.astype(native.dtype)))
        return np.where(overflows & (not terms.is_special), math.inf, bound)

    def array(self, slot: int) -> Array | None:
        leaf = self.native.values[slot]
        if leaf is None and slot >= len(self.outputs):
            shape, dtype = self.draw.derivative_forms(self.outputs)[slot - len(self.outputs)]
            return np.zeros(shape, NUMPY_DTYPES[dtype])
        return leaf if isinstance(leaf, np.ndarray) else None


def parameter_names(draw: Draw) -> dict[Operand, str]:
    """For one call, the rule's name for each operand."""
    converted = convert(draw.api)
    args, kwargs = converted.for_rule(*draw.arguments)
    names: dict[Operand, str] = {}
    with suppress(TypeError):
        for name, value in converted.rule_signature.bind(*args, **kwargs).arguments.items():
            found = find_all(value, Operand)
            names |= {operand: f"{name}{number if len(found) > 1 else ''}" for number, operand in enumerate(found, 1)}
    return names


def _rounded_up(number: float) -> float:
    """To one significant digit."""
    if not 0 < number < math.inf:
        return 0.0 if number <= 0 else math.inf
    digit, _, exponent = f"{number:.3e}".partition("e")
    return float(f"{int(float(digit)) + 1}e{exponent}")
