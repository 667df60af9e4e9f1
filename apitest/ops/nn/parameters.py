"""`paddle.nn.utils`."""

from typing import Any

from apitest.ops.input_arguments import operands_in
from apitest.ops.registry import constraint, op

_CLIPPERS = ("nn.utils.clip_grad_norm_", "nn.utils.clip_grad_value_")

op(
    "nn.utils.parameters_to_vector",
    "nn.utils.vector_to_parameters",
    *_CLIPPERS,
    no_backward="it works on parameters outside autograd",
)


@constraint("nn.utils.vector_to_parameters")
def vector_to_parameters(vec: Any, parameters: Any) -> None:
    for parameter in operands_in(parameters):
        parameter.mutated()


@constraint(*_CLIPPERS)
def clipped(parameters: Any) -> None:
    # Despite their names, they write only to gradients.
    for parameter in operands_in(parameters):
        parameter.is_mutated = False
