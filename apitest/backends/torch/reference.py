"""A call's torch rule, forward and backward, in the call's own dtypes or in float64."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

# `autograd.grad` imports this on first use, which would cost every fresh worker half a second.
import torch.fx.experimental.symbolic_shapes
from torch.autograd.graph import _engine_run_backward

from apitest.core.dtypes import BIT_CARRIERS, NUMPY_DTYPES, Array, dtype_name, is_inexact, widen
from apitest.core.errors import IncompleteError
from apitest.core.outcome import Failure, Leaf, Outcome, describe_error, flatten
from apitest.core.program import DtypeSpec, PlaceSpec, is_in_place, map_leaves
from apitest.core.settings import AMP_DTYPES, Settings
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand
from apitest.ops.registry import policy_for
from apitest.ops.rules import InvalidCall
from apitest.ops.sparse.layouts import pack, unpack
from apitest.paddle2torch.converter import choice_rule_for, convert

Nudge = Callable[[Array], Array]

_NARROW_FLOATS = ("float8_e4m3fn", "float8_e5m2", "float16", "bfloat16")
WIDER_DTYPES = dict.fromkeys((*_NARROW_FLOATS, "float32"), "float64") | {"complex64": "complex128"}
# The dtypes among which mixed precision casts.
_MIXED = ("float32", *AMP_DTYPES)
_CARRIED = {getattr(torch, name): (name, getattr(torch, carrier)) for name, carrier in BIT_CARRIERS.items()}


@dataclass
class _Setup:
    device: str = "cpu"
    # The low-precision dtype of a run under mixed precision.
    amp: str | None = None


_setup = _Setup()


def configure(settings: Settings) -> None:
    _setup.amp = settings.amp
    if settings.reference_device == "cpu":
        return
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda or torch.version.hip else "was built without CUDA"
        raise IncompleteError(f"--reference-device gpu cannot work: torch {torch.__version__} {cause}")
    _setup.device = "cuda"
    # Rules make tensors without naming a device.
    torch.set_default_device("cuda")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True


def autocast() -> AbstractContextManager[Any]:
    """torch's own mixed precision, in a run that asks for it."""
    return torch.autocast(_setup.device, getattr(torch, _setup.amp)) if _setup.amp else nullcontext()


def to_tensor(values: Array) -> torch.Tensor:
    name = dtype_name(values)
    if name in BIT_CARRIERS:
        tensor = torch.from_numpy(values.view(BIT_CARRIERS[name])).view(getattr(torch, name))
    else:
        tensor = torch.from_numpy(values)
    return tensor if _setup.device == "cpu" else tensor.to(_setup.device)


def to_leaf(value: Any) -> Leaf:
    if not isinstance(value, torch.Tensor):
        leaf: Leaf = value
        return leaf
    value = unpack(value)
    if value.dtype in _CARRIED:
        name, carrier = _CARRIED[value.dtype]
        return value.detach().view(carrier).numpy(force=True).view(NUMPY_DTYPES[name])
    return value.numpy(force=True)


def run(
    draw: Draw,
    answer: list[Leaf] | None = None,
    *,
    wide: bool = False,
    nudge: Nudge | None = None,
    seed: int | None = None,
    watch: Callable[[Stage], AbstractContextManager[Any]] = lambda stage: nullcontext(),
) -> Outcome:
    """Raises whatever the rule's forward pass raises.

    `answer` is the subject's outputs, for the API's choice rule to follow. `nudge` is applied to the inputs and output
    gradients of a wide run. `watch` gives a context for each pass.
    """
    torch.default_generator.manual_seed(draw.key if seed is None else seed)
    if _setup.device != "cpu":
        torch.cuda.manual_seed(draw.key if seed is None else seed)
    make_call = _MixedCall if _setup.amp else Call
    if not wide:
        outcome = None
        try:
            outcome = make_call(draw, False, None).run(answer, watch)
            if outcome.backward_failure is None or not _lacks_kernel(outcome.backward_failure.message, draw):
                return outcome
        except (RuntimeError, TypeError) as error:
            if not _lacks_kernel(str(error), draw):
                raise
        return _narrowed(run(draw, answer, wide=True, seed=seed, watch=watch), draw, outcome)
    torch.set_default_dtype(torch.float64)
    try:
        return make_call(draw, True, nudge).run(answer, watch)
    finally:
        torch.set_default_dtype(torch.float32)


def _lacks_kernel(message: str, draw: Draw) -> bool:
    is_narrow = any(operand.dtype in _NARROW_FLOATS for operand in draw.operands)
    return is_narrow and any(phrase in message for phrase in ("not implemented for", "nsupported dtype", "precision"))


def _narrowed(wide: Outcome, draw: Draw, native: Outcome | None) -> Outcome:
    """Stands in for a run in a narrow dtype for which torch has no kernel."""

    def rounded(leaf: Leaf, dtype: str) -> Leaf:
        return leaf.astype(NUMPY_DTYPES[dtype]) if isinstance(leaf, np.ndarray) and leaf.dtype == np.float64 else leaf

    dtype = next(operand.dtype for operand in draw.operands if operand.dtype in _NARROW_FLOATS)
    wide.outputs = native.outputs if native else [rounded(leaf, dtype) for leaf in wide.outputs]
    pairs = zip(wide.gradients, draw.differentiated, strict=False)
    wide.gradients = [rounded(leaf, operand.dtype) for leaf, operand in pairs]
    return wide


class Call:
    def __init__(self, draw: Draw, wide: bool = False, nudge: Nudge | None = None) -> None:
        self.draw = draw
        self.wide = wide
        self.nudge = nudge
        self.tensors = {operand: self._input(operand) for operand in draw.operands}
        self.written: list[torch.Tensor] = []

    def run(self, answer: list[Leaf] | None, watch: Callable[[Stage], AbstractContextManager[Any]]) -> Outcome:
        with watch(Stage.FORWARD):
            results = self._forward()
            follow_choices = choice_rule_for(self.draw.api)
            if follow_choices and answer is not None and _have_same_form(answer, results, self.wide):
                given = [to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in answer]
                # With `out=`, each output comes twice: as returned, and as written.
                copies = (
                    2 if self.written and "out" in self.draw.kwargs and len(results) == 2 * len(self.written) else 1
                )
                count = len(results) // copies
                results = (
                    flatten(follow_choices(given[:count], results[:count], *self.arguments()), torch.Tensor) * copies
                )
                results = self._in_dtypes_of_answer(results)
        outcome = Outcome([to_leaf(item) for item in results])
        if leaves := [self.tensors[operand] for operand in self.draw.differentiated]:
            try:
                with watch(Stage.BACKWARD):
                    outcome.gradients = self._backward(results, outcome.outputs, leaves)
            except Exception as error:
                message = f"the reference's backward pass failed: {describe_error(error)}"
                outcome.backward_failure = Failure(Status.REFERENCE_ERROR, Stage.REFERENCE, message)
        return outcome

    def _forward(self) -> list[Any]:
        args, kwargs = self.arguments()
        result = convert(self.draw.api)(*args, **kwargs)
        if self.written and is_in_place(self.draw.api) and not isinstance(result, (tuple, list)):
            return [result if isinstance(result, torch.Tensor) else self.written[0], *self.written[1:]]
        return flatten(result, torch.Tensor) + self.written

    def _in_dtypes_of_answer(self, results: list[Any]) -> list[Any]:
        """Only under mixed precision does the answer have a say in the dtypes."""
        return results

    def _backward(self, results: list[Any], outputs: list[Leaf], leaves: list[torch.Tensor]) -> list[Leaf]:
        roots, gradients = [], []
        for position, (tensor, values) in enumerate(zip(results, outputs[: self.draw.used_outputs], strict=False)):
            if isinstance(tensor, torch.Tensor) and tensor.requires_grad and isinstance(values, np.ndarray):
                gradient = self.draw.output_gradient_like(position, values)
                roots.append(unpack(tensor))
                gradients.append(to_tensor(self._widened(gradient) if self.wide else gradient).to(tensor.dtype))
        if not roots:
            return [None] * len(leaves)
        # What `torch.autograd.grad` ends in. Its checks of the arguments take as long as a small backward pass.
        found = _engine_run_backward(
            tuple(roots), tuple(gradients), False, False, tuple(leaves), True, accumulate_grad=False
        )
        return [to_leaf(gradient) for gradient in found]

    def _widened(self, values: Array) -> Array:
        return np.asarray(self.nudge(widen(values))) if self.nudge else widen(values)

    def _input(self, operand: Operand) -> torch.Tensor:
        values = operand.values
        if self.wide and is_inexact(values):
            values = self._widened(values) if operand.is_data else widen(values)
            if operand.sparse_layout:
                values = values * (operand.values != 0)
        return to_tensor(values).requires_grad_(operand.needs_grad)

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        self.written = []
        arguments: tuple[tuple[Any, ...], dict[str, Any]] = map_leaves(
            (self.draw.args, self.draw.kwargs), self._argument
        )
        if self.wide:
            self._widen_default_dtype(*arguments)
        return arguments

    def _widen_default_dtype(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        parameters = convert(self.draw.api).rule_signature.parameters
        if "dtype" in parameters and "dtype" not in (*kwargs, *list(parameters)[: len(args)]):
            default = parameters["dtype"].default
            if default in WIDER_DTYPES:
                kwargs["dtype"] = WIDER_DTYPES[default]

    def _argument(self, value: Any) -> Any:
        kind = type(value)
        if kind is Operand:
            tensor = self.tensors[value]
            if value.sparse_layout:
                as_csr = value.sparse_layout == "csr"
                return pack(tensor, tensor != 0, value.sparse_dim, as_csr=as_csr, is_coalesced=not value.has_duplicates)
            if value.is_mutated:
                tensor = tensor.clone()
                self.written.append(tensor)
            return tensor
        if kind is PlaceSpec:
            return _setup.device
        if kind is DtypeSpec:
            value, kind = value.name, str
        return WIDER_DTYPES.get(value, value) if self.wide and kind is str else value


class _MixedCall(Call):
    """Under mixed precision. Which operators are lowered is each framework's own choice, so this follows Paddle's."""

    def run(self, answer: list[Leaf] | None, watch: Callable[[Stage], AbstractContextManager[Any]]) -> Outcome:
        self.answer = answer
        return super().run(answer, watch)

    def _input(self, operand: Operand) -> torch.Tensor:
        if self.draw.lowered_to and operand.dtype in _MIXED and operand.is_data:
            operand = copy.copy(operand)
            with np.errstate(over="ignore"):
                operand.replace(operand.values.astype(NUMPY_DTYPES[self.draw.lowered_to]))
        return super()._input(operand)

    def _argument(self, value: Any) -> Any:
        tensor = super()._argument(value)
        # Paddle promotes mixed inputs for every operator, and torch for only a few.
        is_low = type(value) is Operand and value.dtype in AMP_DTYPES and not value.is_mutated
        is_promoted = is_low and self.answer is not None and not policy_for(self.draw.api).no_widening
        return tensor.float() if is_promoted and not self.wide else tensor

    def _forward(self) -> list[Any]:
        if self.wide:
            return super()._forward()
        if self.answer is None or self.draw.lowered_to:
            try:
                with autocast():
                    return self._in_dtypes_of_answer(super()._forward())
            except (RuntimeError, InvalidCall):
                # A rule of several steps need not expect autocast to change a dtype between them.
                pass
        return self._in_dtypes_of_answer(super()._forward())

    def _in_dtypes_of_answer(self, results: list[Any]) -> list[Any]:
        either = {name: getattr(torch, name) for name in _MIXED}
        for position, (given, own) in enumerate(zip(self.answer or [], results, strict=False)):
            if isinstance(given, np.ndarray) and isinstance(own, torch.Tensor) and own.dtype in either.values():
                results[position] = own.to(either.get(dtype_name(given), own.dtype))
        return results


def _have_same_form(answer: list[Leaf], results: list[Any], is_wide: bool) -> bool:
    """A choice rule may hand the answer back, and one of the wrong form would then be the reference."""
    if len(answer) != len(results):
        return False
    for given, own in zip(answer, results, strict=True):
        if isinstance(own, torch.Tensor):
            if not isinstance(given, np.ndarray) or given.shape != tuple(own.shape):
                return False
            if not (is_wide and is_inexact(given)) and f"torch.{dtype_name(given)}" != str(own.dtype):
                return False
    return True
