"""Paddle in eager mode, forward and backward."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import paddle

from apitest.backends.paddle import fallback, mixed_precision, placement
from apitest.backends.paddle.errors import classify
from apitest.backends.paddle.tensors import operand_to_tensor, to_argument, to_gradient, to_leaf, to_tensor
from apitest.backends.poison import poison_fresh_memory, unpoisoned
from apitest.cases.catalog import is_paddle_function, load_namespace
from apitest.cases.names import PLUGIN_APIS
from apitest.core.dtypes import is_inexact, same_bits
from apitest.core.outcome import EnterStage, Failure, Leaf, Outcome, flatten
from apitest.core.program import is_in_place, map_leaves
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand


def resolve(api: str) -> Callable[..., Any]:
    if registered := PLUGIN_APIS.get(api):
        return registered
    namespace, _, name = api.rpartition(".")
    try:
        function: Callable[..., Any] = getattr(load_namespace(namespace), name)
    except (ImportError, AttributeError):
        raise Failure(Status.UNSUPPORTED, Stage.FORWARD, f"this build has no {api}") from None
    if not is_paddle_function(function):
        raise Failure(Status.INVALID, Stage.FORWARD, f"{api} is not one of Paddle's functions")
    return function


def run(
    draw: Draw, enter: EnterStage, seed: int | None = None, make_call: "Callable[[Draw], Call] | None" = None
) -> Outcome:
    """Raises `Failure` if the forward pass does. `seed` replaces the draw's own seed for Paddle's generator."""
    enter(Stage.FORWARD)
    poison_fresh_memory(True)
    try:
        try:
            call = (make_call or Call)(draw)
            outcome = call.forward((draw.key if seed is None else seed) % 2**31)
            if placement.is_on_device():
                _note_use_of_device(call)
        except (Exception, SystemExit) as error:
            raise classify(error, Stage.FORWARD) from None
        if call.leaves:
            enter(Stage.BACKWARD)
            try:
                outcome.gradients = call.backward(outcome.outputs)
            except (Exception, SystemExit) as error:
                outcome.backward_failure = classify(error, Stage.BACKWARD)
        outcome.damaged = call.damaged_operands()
        return outcome
    finally:
        poison_fresh_memory(False)
        _restore_global_state()


def _note_use_of_device(call: "Call") -> None:
    # A kernel's error surfaces only here, if it had no output to copy back.
    placement.synchronize()
    fallback.note_outputs([item for item in call.results if isinstance(item, paddle.Tensor)])
    call.draw.lowered_to = mixed_precision.lowered_to()


def _restore_global_state() -> None:
    if not paddle.in_dynamic_mode():
        paddle.disable_static()
    if not paddle.is_grad_enabled():
        paddle.set_grad_enabled(True)
    if paddle.get_default_dtype() != "float32":
        paddle.set_default_dtype("float32")


class Call:
    """One call on fresh tensors. Other backends override `forward` and `backward`."""

    def __init__(self, draw: Draw) -> None:
        self.draw = draw
        self.function = resolve(draw.api)
        self.leaves: list[Any] = []
        self.passed: dict[Operand, Any] = {}
        self.storages: dict[Operand, Any] = {}
        self.results: list[Any] = []

    def forward(self, seed: int) -> Outcome:
        draw = self.draw
        args, kwargs = map_leaves((draw.args, draw.kwargs), self.argument)
        placement.seed(seed)
        result = self.function(*args, **kwargs)
        written = [tensor for operand, tensor in self.passed.items() if operand.is_mutated]
        returned: Literal["argument", "none", "other"] | None = None
        if written and is_in_place(draw.api) and not isinstance(result, (tuple, list)):
            returned = "none" if result is None else "argument" if _is_alias(result, written[0]) else "other"
            self.results = written
        else:
            self.results = flatten(result, paddle.Tensor) + written
        return Outcome([to_leaf(item, shared=not self.leaves) for item in self.results], returned=returned)

    def argument(self, value: Any) -> Any:
        if type(value) is not Operand:
            return to_argument(value)
        try:
            if value.view is not None and value.is_mutated:
                self.storages[value] = to_tensor(value.view.storage)
            tensor = unpoisoned(value.size, operand_to_tensor, value, self.storages.get(value))
        except Exception as error:
            # Whatever went wrong, it is not the fault of the API under test.
            failure = classify(error, Stage.INPUTS)
            if failure.status is Status.PADDLE_ERROR:
                failure.status = Status.INPUT_ERROR
            raise failure from None
        if value.needs_grad:
            tensor.stop_gradient = False
            self.leaves.append(tensor)
            if value.is_mutated:
                # Autograd forbids writing to a leaf.
                tensor = tensor.clone()
        self.passed[value] = tensor
        return tensor

    def backward(self, outputs: list[Leaf]) -> list[Leaf]:
        roots: list[Any] = []
        gradients = []
        for position, (tensor, values) in enumerate(zip(self.results, outputs[: self.draw.used_outputs], strict=False)):
            if not isinstance(values, np.ndarray) or not is_inexact(values):
                continue
            gradient = unpoisoned(values.size, self.draw.output_gradient, position, values)
            if isinstance(tensor, paddle.Tensor) and not tensor.stop_gradient:
                # Paddle refuses the same tensor twice among the roots.
                is_repeated = "out" in self.draw.kwargs or any(tensor is root for root in roots)
                roots.append(tensor.clone() if is_repeated else tensor)
                gradients.append(unpoisoned(values.size, to_gradient, gradient, tensor))
        if roots:
            paddle.autograd.backward(roots, gradients)
        return [to_leaf(leaf.grad, shared=True) for leaf in self.leaves]

    def damaged_operands(self) -> list[str]:
        changed = [
            self.draw.label(operand)
            for operand, tensor in self.passed.items()
            if not operand.is_mutated and operand.size and not same_bits(to_leaf(tensor, shared=True), operand.values)
        ]
        for operand, storage in self.storages.items():
            after, view = to_leaf(storage), operand.view
            # An API that gives its argument a new shape may lay it out anew.
            if (
                view is not None
                and isinstance(after, np.ndarray)
                and tuple(self.passed[operand].shape) == operand.shape
            ):
                view.window(after, operand.shape)[...] = operand.values
                if not same_bits(after, view.storage):
                    changed.append(f"the storage around {self.draw.label(operand)}")
        return changed


def _is_alias(result: Any, argument: Any) -> bool:
    if result is argument:
        return True
    return isinstance(result, paddle.Tensor) and bool(result._is_shared_buffer_with(argument))
