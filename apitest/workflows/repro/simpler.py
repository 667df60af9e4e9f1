"""Cases with one argument or one step less."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from apitest.cases.classes import WRAPPERS, kind_of
from apitest.cases.parser import ParseError, parse_case
from apitest.cases.printer import format_case
from apitest.core.program import Call, Name, Program, Step, Steps, TensorSpec, find_all, map_leaves


def with_fewer_arguments(call: Call) -> Iterator[Call]:
    for name in call.kwargs:
        yield replace(call, kwargs={key: value for key, value in call.kwargs.items() if key != name})
    if len(call.args) > call.is_method:
        yield replace(call, args=call.args[:-1])
    for position, value in enumerate(call.args):
        before, after = call.args[:position], call.args[position + 1 :]
        # One of a container's layers.
        if kind_of(call.api) and type(value) is Call:
            yield replace(call, args=(*before, *after))
        yield from (replace(call, args=(*before, simpler, *after)) for simpler in _simpler(value))
    for name, value in call.kwargs.items():
        yield from (replace(call, kwargs={**call.kwargs, name: simpler}) for simpler in _simpler(value))


def with_fewer_steps(case: Steps) -> Iterator[Program]:
    """The boldest first. Each is a case that can be read."""
    for steps in _fewer_steps(case.steps):
        with suppress(ParseError):
            yield parse_case(format_case(Steps(_without_unused(steps))))


def with_simpler_steps(case: Steps) -> Iterator[Program]:
    for position, (name, value) in enumerate(case.steps):
        for simpler in _simpler(value):
            steps = (*case.steps[:position], Step(name, simpler), *case.steps[position + 1 :])
            with suppress(ParseError):
                yield parse_case(format_case(Steps(_without_unused(steps))))


def _fewer_steps(steps: tuple[Step, ...]) -> Iterator[tuple[Step, ...]]:
    # By halves first, so that a long program takes few runs.
    length = len(steps) // 2
    while length:
        for start in reversed(range(0, len(steps), length)):
            yield _bypassed(steps, start, start + length)
        length //= 2
    yield steps
    # One call alone is a plain case, whose finding joins those of its API.
    tensors = {name: value for name, value in steps if type(value) is TensorSpec}
    for _, value in steps:
        if type(value) is Call:
            yield (Step(None, map_leaves(value, lambda it: tensors.get(it.name, it) if type(it) is Name else it)),)


def _bypassed(steps: tuple[Step, ...], start: int, stop: int) -> tuple[Step, ...]:
    """Without these calls. What took the result of one takes its first tensor instead."""
    kept, stand_ins = list(steps[:start]), dict[str, Name]()

    def renamed(leaf: Any) -> Any:
        return stand_ins.get(leaf.name, leaf) if type(leaf) is Name else leaf

    for position, (name, value) in enumerate(steps[start:], start):
        value = map_leaves(value, renamed)
        stand_ins.pop(name or "", None)
        first = _first_tensor(value) if type(value) is Call else None
        if position >= stop or (name and first is None):
            kept.append(Step(name, value))
        elif name and type(first) is Name:
            stand_ins[name] = first
        elif name:
            kept.append(Step(name, first))
    return tuple(kept)


def _first_tensor(call: Call) -> Any:
    given = call.args[1:] if call.api.endswith(".__call__") else call.args
    tensors = [*find_all(given, Name), *find_all(given, TensorSpec)]
    return tensors[0] if tensors and not kind_of(call.api) else None


def _without_unused(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """Less the tensors that no step takes. A call may matter for what it does, so it only loses its name."""
    used: set[str] = set()
    kept: list[Step] = []
    for name, value in reversed(steps):
        is_used = name in used
        used.discard(name or "")
        if is_used or not kept or (find_all(value, Call) and not (type(value) is Call and kind_of(value.api))):
            kept.append(Step(name if is_used else None, value))
            used.update(item.name for item in find_all(value, Name))
    return tuple(reversed(kept))


def _simpler(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        half = len(value) // 2
        yield from (value[:half], value[half:], value[1:], value[:-1]) if half else ()
        for position, item in enumerate(value):
            if type(item) in (Call, dict):
                yield from (type(value)([*value[:position], new, *value[position + 1 :]]) for new in _simpler(item))
    elif type(value) is dict:
        yield from ({key: item for key, item in value.items() if key != name} for name in value)
        yield from ({**value, name: simpler} for name, item in value.items() for simpler in _simpler(item))
    elif type(value) is Call:
        if value.args and (value.api in WRAPPERS or not kind_of(value.api)) and type(value.args[0]) in (Call, Name):
            yield value.args[0]
        yield from with_fewer_arguments(value)
    elif isinstance(value, TensorSpec):
        yield TensorSpec(value.shape, value.dtype)
        yield TensorSpec(value.shape, value.dtype, persistable=value.persistable)
        yield replace(value, place=None)
