"""What a rule needs around it when it is one step of several."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch

from apitest.backends.interpreter import reader
from apitest.cases.classes import is_property
from apitest.core.instructions import Instruction
from apitest.generate.draw import Draw
from apitest.ops.builtins import is_builtin
from apitest.ops.registry import op_for
from apitest.ops.rules import InvalidCall
from apitest.paddle2torch.converter import convert


def copied(result: Any) -> Any:
    """For an API whose result is no view in Paddle, though torch's may be."""
    if isinstance(result, (list, tuple)):
        items = [copied(item) for item in result]
        return result._make(items) if hasattr(result, "_make") else items
    return result.clone() if isinstance(result, torch.Tensor) and result.layout == torch.strided else result


def must_copy(draw: Draw, call: Instruction) -> bool:
    """It matters only where some step writes."""
    is_own_tensor = is_builtin(call.api) or is_property(call.api) or call.api.endswith(".parameters")
    return not (call.written or op_for(call.api).is_view or is_own_tensor) and draw.has_writing_step


def reshapes_in_place(call: Instruction) -> bool:
    return bool(call.written) and op_for(call.api).is_view and convert(call.api).derives_in_place


def saving_copies() -> AbstractContextManager[Any]:
    """The gradient is then right even if a later step overwrites what an earlier one saved for it."""
    return torch.autograd.graph.saved_tensors_hooks(lambda saved: saved.detach().clone(), lambda saved: saved)


def require_defined(draw: Draw, slots: Sequence[Any]) -> None:
    """Inputs are drawn inside each API's domain, but what an earlier step computed may lie outside it."""
    for call in draw.calls:
        for slot, low, high in call.domains:
            left_out = op_for(call.api).no_special
            tensor = reader(slot)(slots)
            if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided or tensor.is_complex():
                continue
            if (low, high) != (-math.inf, math.inf) and ((tensor.double() < low) | (tensor.double() > high)).any():
                raise InvalidCall(f"an earlier step gives {call.api} values outside [{low:g}, {high:g}]")
            for kind, test in (("nan", torch.isnan), ("inf", torch.isinf)):
                if kind in left_out and test(tensor.double()).any():
                    raise InvalidCall(f"an earlier step gives {call.api} {kind}: {left_out[kind]}")
