"""One call made many times in Paddle or in torch, with its arguments and objects made beforehand."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import paddle
import torch

from apitest.backends.interpreter import Framework, Operation, operation, operations, outputs_of, store, walk
from apitest.backends.object_calls import (
    READ_STATE,
    early_calls,
    gives_state,
    giving,
    is_set_up,
    layer_member,
    walk_early,
)
from apitest.backends.paddle import eager, placement
from apitest.backends.paddle import tensors as paddle_tensors
from apitest.backends.paddle.objects import as_parameter
from apitest.backends.torch import reference as torch_reference
from apitest.cases.builtins import CASE_BUILTINS
from apitest.cases.classes import kind_of
from apitest.core.dtypes import Array
from apitest.core.instructions import Instruction, Slot
from apitest.core.outcome import Leaf
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand
from apitest.ops.sparse.layouts_torch import unpack

Step = Callable[[], Any]


class Repeater(ABC):
    def __init__(self, draw: Draw, framework: Framework, to_leaf: Callable[[Any], Leaf]) -> None:
        self._draw, self._tensor_type, self._to_leaf = draw, framework.tensor_type, to_leaf
        self._program = operations(draw, framework)
        self._early = {call.result: operation(call, framework) for call in early_calls(draw, self._is_preparation)}
        self._first_epochs: dict[Slot, dict[str, Any]] = {}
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
            return partial(walk, self._prepared(inputs), inputs), self._backward
        # Here the interpreter's own time would be a good part of a small call's.
        function, args, kwargs, written, new_value = self._program[0]

        def backward(result: Any) -> Step | None:
            slots = list(inputs)
            store(result, written, new_value, slots)
            return self._backward(slots)

        return partial(function, *args(inputs), **kwargs(inputs)), backward

    def _is_preparation(self, call: Instruction) -> bool:
        if is_set_up(call) or kind_of(call.api) or gives_state(call) or call.api == READ_STATE:
            return True
        # The round trip is our own check, and no part of the layer's work.
        return self._draw.form == "layer" and layer_member(call).endswith("state_dict")

    def _prepared(self, inputs: list[Any]) -> list[Operation]:
        """As in a training loop, layers and optimizers are made once. Each repeat finds them ready to begin."""
        if not self._early:
            return self._program
        calls, made = self._draw.calls, walk_early(self._draw, self._early, inputs)
        program = [
            (giving(made[call.result.number]), *own[1:]) if call.result in self._early else own
            for call, own in zip(calls, self._program, strict=True)
        ]
        lasting = [(call, given) for call, given in zip(calls, program, strict=True) if _lasts(call)]
        # If a later step makes or wraps one, they must all be new.
        if all(call.result in self._early for call, _ in lasting):
            for call, given in lasting:
                self._early[call.result] = given
                self._reset(call, made[call.result.number])
        return program

    def _reset(self, call: Instruction, made: Any) -> None:
        if kind_of(call.api) == "layer":
            made.train()
        elif kind_of(call.api) == "scheduler":
            vars(made).update(self._first_epochs.setdefault(call.result, dict(vars(made))))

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


def _lasts(call: Instruction) -> bool:
    """An iterator is used up, and a distribution holds a history that the backward pass frees."""
    if call.api.endswith(".LBFGS"):
        # Its history would grow for a hundred steps, as a leak does.
        return False
    return (is_set_up(call) and call.api not in CASE_BUILTINS) or kind_of(call.api) in ("optimizer", "scheduler")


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
        # Kept, since making one leaks a few objects, among which a leak of the work itself would be lost.
        self._parameters = {
            item: as_parameter(paddle_tensors.operand_to_tensor(item)) for item in draw.operands if item.is_parameter
        }

    def synchronize(self) -> None:
        placement.synchronize()

    def _inputs(self) -> list[Any]:
        if self._early:
            # Paddle counts the uses of each name for good, and each new object's name is the stem of further ones.
            paddle.utils.unique_name.switch()
        return list(map(self._input, self._draw.operands))

    def _reset(self, call: Instruction, made: Any) -> None:
        super()._reset(call, made)
        for parameter in made.parameters() if kind_of(call.api) == "layer" else ():
            parameter.clear_gradient(False)

    def _input(self, operand: Operand) -> Any:
        if (parameter := self._parameters.get(operand)) is not None:
            parameter.clear_gradient(False)
            if operand.is_mutated:
                parameter.detach().copy_(paddle_tensors.operand_to_tensor(operand), True)
            parameter.stop_gradient = not operand.needs_grad
            return parameter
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
        for operand, tensor in self._run.tensors.items():
            if operand.is_parameter and operand.is_mutated:
                tensor.data.copy_(torch_reference.to_tensor(operand.values))
        return self._run.inputs()

    def _gradient(self, values: Array, output: Any) -> Any:
        return torch_reference.to_tensor(values).to(output.device, output.dtype) if output.requires_grad else None

    def _backward_from(self, roots: list[Any], gradients: list[Any]) -> Step:
        return partial(torch.autograd.grad, list(map(unpack, roots)), self._run.leaves, gradients, allow_unused=True)
