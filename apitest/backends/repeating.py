"""One call made many times in Paddle or in torch, with all but the call itself done beforehand."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import paddle
import torch

from apitest.backends.interpreter import Framework, operations, outputs_of, store, walk
from apitest.backends.paddle import eager, placement
from apitest.backends.paddle import tensors as paddle_tensors
from apitest.backends.torch import reference as torch_reference
from apitest.core.dtypes import Array
from apitest.core.outcome import Leaf
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand
from apitest.ops.sparse.layouts_torch import unpack

Step = Callable[[], Any]


class Repeater(ABC):
    def __init__(self, draw: Draw, framework: Framework, to_leaf: Callable[[Any], Leaf]) -> None:
        self._draw, self._tensor_type, self._to_leaf = draw, framework.tensor_type, to_leaf
        self._program = operations(draw, framework)
        self._gradients: dict[tuple[Any, ...], list[Any]] = {}

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def _inputs(self) -> list[Any]: ...

    @abstractmethod
    def _gradient(self, values: Array, output: Any) -> Any:
        """None for an output that takes no gradient."""

    @abstractmethod
    def _backward_from(self, roots: list[Any], gradients: list[Any]) -> Step: ...

    def forward(self) -> tuple[Step, Callable[[Any], Step | None]]:
        """The program on fresh arguments, and what gives the backward pass for its result, if there is one."""
        inputs = self._inputs()
        if not self._draw.is_one_call:
            return partial(walk, self._program, inputs), self._backward
        # Here the interpreter's own time would be a good part of a small call's.
        function, args, kwargs, written, new_value = self._program[0]

        def backward(result: Any) -> Step | None:
            slots = list(inputs)
            store(result, written, new_value, slots)
            return self._backward(slots)

        return partial(function, *args(inputs), **kwargs(inputs)), backward

    def _backward(self, slots: list[Any]) -> Step | None:
        if not self._draw.differentiated:
            return None
        outputs = outputs_of(self._draw, slots, self._tensor_type)
        shapes = tuple(tuple(item.shape) if isinstance(item, self._tensor_type) else None for item in outputs)
        if shapes not in self._gradients:
            drawn = self._draw.output_gradients(list(map(self._to_leaf, outputs)))
            self._gradients[shapes] = [
                None if values is None or shape is None else self._gradient(values, output)
                for values, output, shape in zip(drawn, outputs, shapes, strict=False)
            ]
        pairs = zip(outputs, self._gradients[shapes], strict=False)
        distinct = {id(output): (output, gradient) for output, gradient in pairs if gradient is not None}
        return self._backward_from(*map(list, zip(*distinct.values(), strict=True))) if distinct else None


def run_once(repeater: Repeater) -> None:
    run_prepared(repeater, *repeater.forward())


def run_prepared(repeater: Repeater, forward: Step, backward_for: Callable[[Any], Step | None]) -> None:
    result = forward()
    if backward := backward_for(result):
        backward()
    repeater.synchronize()


class PaddleRepeater(Repeater):
    def __init__(self, draw: Draw) -> None:
        super().__init__(draw, eager.Paddle(), paddle_tensors.to_leaf)
        shared = [item for item in draw.operands if item.size and not (item.is_mutated or item.sparse_layout)]
        self._shared = {operand: paddle_tensors.operand_to_tensor(operand) for operand in shared}

    def synchronize(self) -> None:
        placement.synchronize()

    def _inputs(self) -> list[Any]:
        return list(map(self._input, self._draw.operands))

    def _input(self, operand: Operand) -> Any:
        # A new leaf each time, or the backward pass would also add to the last gradient.
        shared = self._shared.get(operand)
        tensor = paddle_tensors.operand_to_tensor(operand) if shared is None else shared.detach()
        if operand.needs_grad:
            tensor.stop_gradient = False
        return tensor.clone() if operand.needs_grad and operand.is_mutated else tensor

    def _gradient(self, values: Array, output: Any) -> Any:
        return None if output.stop_gradient else paddle_tensors.to_gradient(values, output)

    def _backward_from(self, roots: list[Any], gradients: list[Any]) -> Step:
        return partial(paddle.autograd.backward, roots, gradients)


class TorchRepeater(Repeater):
    """The API's rule, whose own Python counts as torch's time."""

    def __init__(self, draw: Draw) -> None:
        super().__init__(draw, torch_reference.Torch(), torch_reference.to_leaf)
        self._run = torch_reference.Run(draw)

    def synchronize(self) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    def _inputs(self) -> list[Any]:
        return self._run.inputs()

    def _gradient(self, values: Array, output: Any) -> Any:
        return torch_reference.to_tensor(values).to(output.device, output.dtype) if output.requires_grad else None

    def _backward_from(self, roots: list[Any], gradients: list[Any]) -> Step:
        return partial(torch.autograd.grad, list(map(unpack, roots)), self._run.leaves, gradients, allow_unused=True)
