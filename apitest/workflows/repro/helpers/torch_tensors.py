"""Between torch's tensors and NumPy."""

import re
from typing import Any

import numpy as np
import torch

from apitest.core.dtypes import Array
from apitest.workflows.repro.helpers import uses


def torch_backward(outputs: list[Any], gradients: list[Array | None]) -> None:
    for output, values in zip(outputs, gradients, strict=False):
        if values is not None and isinstance(output, torch.Tensor) and output.requires_grad:
            output.backward(torch.tensor(values).to(output.dtype), retain_graph=True)


def torch_gradient_of(tensor: torch.Tensor) -> Any:
    return from_torch(torch.zeros_like(tensor) if tensor.grad is None else tensor.grad)


def torch_cotangent(values: Array, like: torch.Tensor, needs_grad: bool) -> torch.Tensor:
    return torch.tensor(values).to(like.dtype).requires_grad_(needs_grad)


def torch_derivative_of(derivative: torch.Tensor | None, expected: tuple[tuple[int, ...], str]) -> Any:
    return np.zeros(expected[0]) if derivative is None else from_torch(derivative)


def from_torch(value: Any) -> Any:
    if uses("narrow") and isinstance(value, torch.Tensor) and re.search("bfloat16|float8", str(value.dtype)):
        value = value.float()
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else value


def to_torch(values: list[Any]) -> list[Any]:
    return [torch.tensor(value) if isinstance(value, np.ndarray) else value for value in values]


def shaped_like(result: Any, leaves: list[Any]) -> Any:
    return leaves if isinstance(result, (list, tuple)) else leaves[0]
