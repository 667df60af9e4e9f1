"""Inputs for the normalisations."""

from typing import Any

from apitest.inputs.families.activations import functional
from apitest.inputs.operand import Operand
from apitest.inputs.registry import constraint


@constraint(*functional("layer_norm", "group_norm", "rms_norm"), "layer_norm", "group_norm")
def standardised(x: Operand) -> None:
    # In float32 the variance is small enough for a wrong epsilon to show. In float64 it shows anyway, and the variance
    # is large enough that an epsilon rounded to float32 is left to the `special` draws, instead of showing by chance.
    reach = 16.0 if x.dtype == "float64" else 0.75
    x.uniform(-reach, 1.25 * reach)


@constraint(*functional("batch_norm"))
def batch_norm(x: Operand, running_mean: Any = None, running_var: Any = None) -> None:
    standardised(x)
    if isinstance(running_mean, Operand):
        running_mean.no_grad().mutated()
    if isinstance(running_var, Operand):
        least = 4.0 if x.dtype == "float64" else 0.1
        running_var.positive(least, 8 * least).no_grad().mutated()


@constraint(*functional("instance_norm"))
def instance_norm(x: Operand) -> None:
    standardised(x)


@constraint(*functional("local_response_norm"))
def local_response_norm(x: Operand) -> None:
    # With the default alpha of 1e-4, smaller values would leave the divisor at nearly 1.
    x.uniform(-20, 20)
