"""One call made many times in Paddle or in torch, with all but the call itself done beforehand."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np
import paddle
import torch

from apitest.backends.paddle import eager, placement
from apitest.backends.paddle import tensors as paddle_tensors
from apitest.backends.torch import reference as torch_reference
from apitest.core.dtypes import is_inexact
from apitest.core.outcome import flatten
from apitest.core.program import map_leaves
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand
from apitest.ops.sparse.layouts import unpack
from apitest.paddle2torch.converter import convert

Step = Callable[[], Any]


class Repeater(Protocol):
    def forward(self) -> tuple[Step, Callable[[Any], Step | None]]:
        """The call on fresh arguments, and what gives the backward pass for its result, if there is one."""

    def synchronize(self) -> None: ...


def run_once(repeater: Repeater) -> None:
    run_prepared(repeater, *repeater.forward())


def run_prepared(repeater: Repeater, forward: Step, backward_for: Callable[[Any], Step | None]) -> None:
    result = forward()
    if backward := backward_for(result):
        backward()
    repeater.synchronize()


class PaddleRepeater:
    def __init__(self, draw: Draw) -> None:
        self._draw = draw
        self._function = eager.resolve(draw.api)
        shared = [item for item in draw.operands if item.size and not (item.is_mutated or item.sparse_layout)]
        self._shared = {operand: paddle_tensors.operand_to_tensor(operand) for operand in shared}
        self._gradients: dict[tuple[int, tuple[int, ...]], Any] = {}

    def forward(self) -> tuple[Step, Callable[[Any], Step | None]]:
        written: list[Any] = []

        def argument(value: Any) -> Any:
            if type(value) is not Operand:
                return paddle_tensors.to_argument(value)
            # A new leaf each time, or the backward pass would also add to the last gradient.
            tensor = self._shared[value].detach() if value in self._shared else paddle_tensors.operand_to_tensor(value)
            if value.needs_grad:
                tensor.stop_gradient = False
            if value.is_mutated:
                tensor = tensor.clone() if value.needs_grad else tensor
                written.append(tensor)
            return tensor

        args, kwargs = map_leaves((self._draw.args, self._draw.kwargs), argument)
        return partial(self._function, *args, **kwargs), lambda result: self._backward(result, written)

    def _backward(self, result: Any, written: list[Any]) -> Step | None:
        roots, gradients = [], []
        for position, tensor in _outputs(self._draw, result, written, paddle.Tensor):
            if not tensor.stop_gradient and (gradient := self._gradient(position, tensor)) is not None:
                roots.append(tensor)
                gradients.append(gradient)
        return partial(paddle.autograd.backward, roots, gradients) if roots else None

    def _gradient(self, position: int, tensor: Any) -> Any:
        key = (position, tuple(tensor.shape))
        if key not in self._gradients:
            values = paddle_tensors.to_leaf(tensor)
            self._gradients[key] = None
            if isinstance(values, np.ndarray) and is_inexact(values):
                self._gradients[key] = paddle_tensors.to_gradient(self._draw.output_gradient(position, values), tensor)
        return self._gradients[key]

    def synchronize(self) -> None:
        placement.synchronize()


class TorchRepeater:
    """The API's rule, whose own Python counts as torch's time."""

    def __init__(self, draw: Draw) -> None:
        self._draw = draw
        self._function = convert(draw.api)
        self._call = torch_reference.Call(draw)
        self._leaves = [self._call.tensors[operand] for operand in draw.differentiated]
        self._gradients: dict[tuple[int, tuple[int, ...]], torch.Tensor] = {}

    def forward(self) -> tuple[Step, Callable[[Any], Step | None]]:
        args, kwargs = self._call.arguments()
        written = self._call.written
        return partial(self._function, *args, **kwargs), lambda result: self._backward(result, written)

    def _backward(self, result: Any, written: list[Any]) -> Step | None:
        roots, gradients = [], []
        for position, tensor in _outputs(self._draw, result, written, torch.Tensor):
            if tensor.requires_grad:
                roots.append(unpack(tensor))
                gradients.append(self._gradient(position, tensor))
        return partial(torch.autograd.grad, roots, self._leaves, gradients, allow_unused=True) if roots else None

    def _gradient(self, position: int, tensor: torch.Tensor) -> torch.Tensor:
        key = (position, tuple(tensor.shape))
        if key not in self._gradients:
            values = self._draw.output_gradient_like(position, np.asarray(torch_reference.to_leaf(tensor)))
            self._gradients[key] = torch_reference.to_tensor(values).to(tensor.device, tensor.dtype)
        return self._gradients[key]

    def synchronize(self) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()


def _outputs(draw: Draw, result: Any, written: list[Any], kind: type) -> list[tuple[int, Any]]:
    """The distinct tensors from which the backward pass starts, with their positions."""
    if not draw.differentiated:
        return []
    returned = flatten(result, kind)
    leaves = returned if any(isinstance(leaf, kind) for leaf in returned) else written
    distinct = {id(leaf): (position, leaf) for position, leaf in enumerate(leaves[: draw.used_outputs])}
    return [(position, leaf) for position, leaf in distinct.values() if isinstance(leaf, kind)]
