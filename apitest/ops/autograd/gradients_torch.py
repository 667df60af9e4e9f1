"""Backward passes as steps, and the gradient that a tensor keeps.

These always retain the graph. Paddle may refuse a pass through one that it has freed, but may not get it wrong.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch

from apitest.ops.rule_arguments import Tensor, is_inexact, require
from apitest.ops.rules import MissingReference, choice_rule, rule

Tensors = Tensor | Sequence[Tensor]
Gradients = Tensor | Sequence[Tensor | None] | None


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _roots(tensors: Tensors, gradients: Gradients) -> tuple[list[Tensor], list[Tensor]]:
    """Those of the tensors that have a history, and the gradient that each starts with."""
    outputs = _listed(tensors)
    given = [gradients] if isinstance(gradients, Tensor) else list(gradients or [None] * len(outputs))
    require(outputs, "there is nothing to differentiate")
    require(len(given) == len(outputs), "there is not one gradient for each output")
    require(len(set(outputs)) == len(outputs), "the same output is given twice")
    roots, starts = [], []
    for output, gradient in zip(outputs, given, strict=True):
        start = torch.ones_like(output) if gradient is None else gradient
        require(start.shape == output.shape, "a gradient has another shape than its output")
        require(start.dtype == output.dtype, "a gradient has another dtype than its output")
        if output.requires_grad:
            roots.append(output)
            starts.append(start)
    return roots, starts


@rule("autograd.backward")
def backward(tensors: Tensors, grad_tensors: Gradients = None, retain_graph: bool = False) -> None:
    roots, starts = _roots(tensors, grad_tensors)
    if roots:
        torch.autograd.backward(roots, starts, retain_graph=True)


@rule("Tensor.backward")
def tensor_backward(self: Tensor, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
    backward(self, grad_tensor)


@rule("grad")
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensors | None = None,
) -> list[Tensor | None]:
    require(only_inputs, "only_inputs=False is documented as not supported")
    roots, starts = _roots(outputs, grad_outputs)
    wanted = _listed(inputs)
    require(wanted and all(tensor.requires_grad for tensor in wanted), "each input must have stop_gradient=False")
    require(len(set(wanted)) == len(wanted), "the same input is given twice")
    left_out = [] if no_grad_vars is None else [tensor for tensor in _listed(no_grad_vars) if tensor.requires_grad]
    require(set(left_out).isdisjoint(wanted), "the gradient of an input is both asked for and left out")
    found: Sequence[Tensor | None] = [None] * len(wanted)
    with ExitStack() as hooks:
        for tensor in left_out:
            hooks.enter_context(tensor.register_hook(torch.zeros_like))
        if roots:
            found = torch.autograd.grad(roots, wanted, starts, True, create_graph, allow_unused=True)
    require(allow_unused or all(item is not None for item in found), "the outputs do not depend on one of the inputs")
    # torch may hand back a starting gradient itself, with its history.
    return [item if item is None or create_graph else item.detach() for item in found]


@choice_rule("grad")
def grad_with_zeros_for_none(answer: list[Any], expected: list[Tensor | None]) -> list[Tensor | None]:
    """An unused output of an operator whose other outputs are used may count as reachable."""
    pairs = zip(answer, expected, strict=True)
    return [given if own is None and isinstance(given, Tensor) and not given.any() else own for given, own in pairs]


@rule("Tensor.grad")
def kept_gradient(self: Tensor) -> Tensor | None:
    return self.grad if self.is_leaf or self.retains_grad else None


@rule("Tensor.clear_gradient")
def clear_gradient(self: Tensor, set_to_zero: bool = True) -> None:
    if (gradient := kept_gradient(self)) is not None:
        self.grad = gradient.zero_() if set_to_zero else None


@rule("Tensor.clear_grad")
def clear_grad(self: Tensor) -> None:
    clear_gradient(self)


@rule("Tensor.retain_grads")
def retain_grads(self: Tensor) -> None:
    if self.requires_grad:
        self.retain_grad()


@rule("Tensor.stop_gradient")
def stop_gradient(self: Tensor) -> bool:
    return not self.requires_grad


@rule("Tensor.requires_grad_")
def requires_grad(self: Tensor, requires_grad: bool = True) -> Tensor:
    if requires_grad == self.requires_grad or not is_inexact(self):
        return self
    if vars(self).get("had_history"):
        raise MissingReference("whether a computed tensor gets its history back is not documented")
    if self.is_leaf:
        return self.requires_grad_(requires_grad)
    # `detach_` refuses a view.
    torch._C._swap_tensor_impl(self, self.detach())
    vars(self)["had_history"] = True
    return self


@rule("Tensor.__setattr__")
def set_attribute(self: Tensor, name: str, value: bool) -> None:
    requires_grad(self, not value)
