"""`paddle.nn.utils`."""

from typing import Any

from apitest.ops.input_arguments import operands_in
from apitest.ops.registry import constraint, op

op(
    "nn.utils.parameters_to_vector",
    "nn.utils.vector_to_parameters",
    no_backward="it works on parameters outside autograd",
)


@constraint("nn.utils.vector_to_parameters")
def vector_to_parameters(vec: Any, parameters: Any) -> None:
    for parameter in operands_in(parameters):
        parameter.mutated()


@constraint("nn.utils.clip_grad_norm_", "nn.utils.clip_grad_value_")
def clipped(parameters: Any) -> None:
    for parameter in operands_in(parameters):
        # Despite their names, they write only to gradients. An optimizer may have written to a parameter, though.
        parameter.is_mutated &= parameter.is_parameter
        # A tensor that no earlier step has used has no gradient to clip, and gets none through this call.
        if parameter.origin is None:
            parameter.no_grad()
