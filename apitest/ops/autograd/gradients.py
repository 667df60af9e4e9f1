"""Backward passes as steps, and the gradient that a tensor keeps."""

from typing import Any

from apitest.core.instructions import Instruction
from apitest.core.program import find_all
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

# Each with the position of its `retain_graph`.
TAKE_GRADIENTS = {"paddle.Tensor.backward": 2, "paddle.autograd.backward": 2, "paddle.grad": 3}

_EAGER_ONLY = "it is documented for eager mode only"

op("Tensor.backward", "autograd.backward", "grad", "Tensor.grad", "Tensor.retain_grads", no_graph=_EAGER_ONLY)
op("Tensor.clear_grad", "Tensor.clear_gradient", no_graph=_EAGER_ONLY)


@constraint("Tensor.backward", "autograd.backward")
def backward(tensors: Any = None, grad_tensor: Any = None, *, grad_tensors: Any = None) -> None:
    for gradient in find_all((grad_tensor, grad_tensors), Operand):
        gradient.no_grad()


@constraint("Tensor.requires_grad_", is_view=True)
def requires_grad(self: Operand) -> None:
    # Despite its name it writes no values, so a leaf stays a leaf.
    self.is_mutated = False


def frees_graph(call: Instruction) -> bool:
    if (position := TAKE_GRADIENTS.get(call.api)) is None:
        return False
    given = dict(zip(("retain_graph", "create_graph"), call.args[position:], strict=False)) | call.kwargs
    return not (given.get("create_graph") if given.get("retain_graph") is None else given["retain_graph"])
