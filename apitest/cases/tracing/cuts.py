"""Where one traced program ends and the next begins, apart from a backward pass and the limits of a case."""

import re
from types import FrameType
from typing import Any

from apitest.cases.tracing.flow import Flow, Traced
from apitest.cases.tracing.frames import path_to
from apitest.core.program import find_all

_NAMES = re.compile(r"'[xv][\d.]+'")
_SELECTING = frozenset({"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "nms", "bincount"})


def begins_next_turn(flow: Flow, call: Traced, frame: FrameType) -> bool:
    """Whether a loop has come round to a call that takes nothing from its earlier self.

    The names of weights count, so a loop over a model's blocks is none. Neither is one over time steps.
    """
    layers = call.site.layers
    if flow.has_gradient_step and not (layers or any(value.name[0] == "w" for value in call.taken)):
        # A further derivative may follow, and needs all the steps.
        return False
    place = hash((call.api, _NAMES.sub("", call.form), path_to(frame), layers and id(layers[0])))
    earlier = flow.places.get(place)
    flow.places[place] = len(flow.steps)
    return earlier is not None and earlier < len(flow.steps) and not flow.reaches(call.sources, earlier)


def note_open_lengths(flow: Flow, call: Traced, args: tuple[Any, ...], results: list[tuple[str, Any]]) -> None:
    name = call.api.rpartition(".")[2]
    if name in _SELECTING or (name == "where" and len(call.args) + len(call.kwargs) == 1):
        flow.open_lengths.update(results[0][1].shape[:1])
    elif name == "__getitem__" and len(call.taken) > 1:
        indices = find_all(args[1], type(results[0][1]))
        flow.open_lengths.update(int(index.numpy().sum()) for index in indices if str(index.dtype).endswith("bool"))


def relies_on_open_length(flow: Flow, call: Traced) -> bool:
    """With other values a selection has another length, which a number or an input's shape would no longer fit."""
    inputs = [flow.inputs[value.name].spec for value in call.taken if value.is_input]
    # A small number is more often an axis.
    numbers = [number for number in find_all((call.args, call.kwargs), int) if number > 3]
    numbers += [length for shape in find_all((call.args, call.kwargs), list) for length in shape if type(length) is int]
    return not flow.open_lengths.isdisjoint([*numbers, *(length for spec in inputs for length in spec.shape)])


def connects(flow: Flow, inputs: list[Any], outputs: list[Any]) -> bool:
    """Whether the program holds the way from these tensors to those, as a step that takes a gradient needs."""
    starts, ends = [flow.value_of(tensor) for tensor in inputs], [flow.value_of(tensor) for tensor in outputs]
    waiting, seen = [value for value in ends if value], set[str]()
    while waiting:
        if (value := waiting.pop()).name not in seen:
            seen.add(value.name)
            waiting += flow.steps[value.step].taken if value.step >= 0 else ()
    return bool(ends) and all(ends) and any(value and value.name in seen for value in starts)
