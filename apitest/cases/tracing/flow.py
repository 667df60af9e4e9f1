"""One program while it is being traced: which live tensor each name stands for, and the steps so far.

Most programs repeat an earlier one, so a call costs only a hash here. Text and values are made for new programs alone.
"""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from apitest.cases.grammar import MAX_LINE_LENGTH
from apitest.cases.steps import MAX_STEPS
from apitest.cases.tracing.describing import MOST_VALUES, Describer, Indescribable, is_data, may_take_data
from apitest.core.program import INTEGER_DTYPES, Name, TensorSpec

DETACH = "paddle.Tensor.detach"
_PLAIN = frozenset({int, bool, type(None)})
# What the text of a step, an input, a float and a bracket can take beyond what is counted for it.
_STEP_LENGTH, _INPUT_LENGTH, _NUMBER_LENGTH, _BRACKET_LENGTH = 8, 100, 24, 5


class Ref(str):
    """A name, as `Name` is in a finished case. It prints far faster."""

    __slots__ = ()

    def as_name(self) -> Name:
        name, *path = self.split(".")
        return Name(name, tuple(map(int, path)))


# Stands for each float among the arguments, so that steps which differ only in one have the same form.
NUMBER = Ref("#")


@dataclass(slots=True)
class Input:
    spec: TensorSpec
    # A tensor or an array, until it has been read.
    live: Any
    identity: int
    file: Path | None = None
    has_gradient: bool = False


@dataclass(slots=True)
class Value:
    name: Ref
    tensor: "weakref.ref[Any]"
    # The position of the step that computed it or last wrote to it, or -1.
    step: int = -1
    is_input: bool = False
    # Whether the replay would give it a history that it did not have, since it was computed under `no_grad`.
    lacks_history: bool = False
    was_stopped: bool = True
    is_output: bool = False
    detached: "Value | None" = None


class Site(NamedTuple):
    file: str
    line: int
    # The layers that are being called, the outermost first.
    layers: tuple[Any, ...]


@dataclass(slots=True)
class Traced:
    """A call, with a `Ref` for each tensor."""

    api: str
    site: Site
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    taken: list[Value] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)
    # The steps on which it depends directly.
    sources: list[int] = field(default_factory=list)
    # Its arguments as text, but for their floats.
    form: str = ""
    # At least that of its text in a case.
    length: int = 2 * len(DETACH)
    results: list[Value] = field(default_factory=list)
    # Whether it is our own `detach`, and none of the program's calls.
    is_added: bool = False


class Flow:
    def __init__(self, describer: Describer, is_update: bool = False) -> None:
        self._describer = describer
        # Whether it is an optimizer's work, which no graph takes and so is a program of its own.
        self.is_update = is_update
        self.inputs: dict[str, Input] = {}
        self.unread: list[Input] = []
        self.steps: list[Traced] = []
        # A hash of the steps' forms.
        self.key = 0
        self.has_gradient_step = False
        # For each place in the program that may begin a turn of a loop, the last step that was made there.
        self.places: dict[int, int] = {}
        # Lengths that depended on the data, as that of `nonzero`'s result does.
        self.open_lengths: set[int] = set()
        self._values: dict[int, Value] = {}
        self._weights = self._length = 0

    def value_of(self, tensor: Any) -> Value | None:
        value = self._values.get(id(tensor))
        return value if value is not None and value.tensor() is tensor else None

    def forget(self, tensor: Any) -> None:
        """Something that is no step has written to it, so it is a new input from here on."""
        self._values.pop(id(tensor), None)

    def rename(self, tensor: Any, copy: Any) -> None:
        """A copy on another device goes by its original's name."""
        if copy is not tensor and (value := self.value_of(tensor)):
            value.is_output = not value.is_input
            self._values[id(copy)] = replace(value, tensor=weakref.ref(copy))

    def describe(self, api: str, args: tuple[Any, ...], kwargs: dict[str, Any], site: Site, tracks: bool) -> Traced:
        """Takes note of the call's inputs. `tracks` says whether autograd is on."""
        call, encoded = Traced(api, site), self._encoded
        if may_take_data(api):
            call.args = tuple([encoded(item, call, tracks, is_data(api, at, item)) for at, item in enumerate(args)])
        else:
            call.args = tuple([item if type(item) in _PLAIN else encoded(item, call, tracks) for item in args])
        for key, item in kwargs.items():
            if key != "name":
                call.kwargs[key] = item if type(item) in _PLAIN else encoded(item, call, tracks, is_data(api, -1, item))
        call.form = form = repr((call.args, call.kwargs))
        added = _BRACKET_LENGTH * (form.count("[") + form.count("(") - 2) + _NUMBER_LENGTH * len(call.numbers)
        call.length = _STEP_LENGTH + len(api) + len(form) + added
        return call

    def has_room_for(self, call: Traced) -> bool:
        has_steps = len(self.inputs) + len(self.steps) + 2 <= MAX_STEPS
        return has_steps and self._length + call.length <= MAX_LINE_LENGTH - MAX_LINE_LENGTH // 50

    def add(self, call: Traced, key: int, results: Iterable[tuple[str, Any]], tracks: bool) -> None:
        """`results` has each tensor that the call returned, with its path, as in ".0"."""
        position, self.key = len(self.steps), key
        self.steps.append(call)
        self._length += call.length
        lacks_history = not tracks and any(value.lacks_history or not value.was_stopped for value in call.taken)
        for path, tensor in results:
            if value := self.value_of(tensor):
                value.step, value.detached = position, None
                value.was_stopped = tensor.stop_gradient
                continue
            name = Ref(f"v{position + 1}{path}")
            value = Value(name, weakref.ref(tensor), position, False, lacks_history, tensor.stop_gradient)
            self._values[id(tensor)] = value
            self._length += len(name) + 3
            call.results.append(value)

    def reaches(self, steps: Iterable[int], earlier: int) -> bool:
        """Whether one of the steps is the earlier one, or depends on it."""
        waiting, seen = list(steps), set()
        while waiting:
            if (position := waiting.pop()) == earlier:
                return True
            if position > earlier and position not in seen:
                seen.add(position)
                waiting += self.steps[position].sources
        return False

    def _encoded(self, item: Any, call: Traced, tracks: bool, is_data: bool = False) -> Any:
        kind, describer = type(item), self._describer
        if kind in _PLAIN:
            return item
        if isinstance(item, describer.tensor_type):
            value = self._taken(item, call.site, tracks)
            call.taken.append(value)
            call.sources.append(value.step)
            return value.name
        if kind is float and not is_data:
            call.numbers.append(item)
            return NUMBER
        if (kind is list or kind is tuple) and not is_data and set(map(type, item)) <= _PLAIN:
            return kind(item)
        if isinstance(item, (list, tuple)) or is_data:
            if (array := describer.as_array(item, is_data)) is not None:
                item = array
            elif isinstance(item, (list, tuple)):
                parts = [self._encoded(part, call, tracks) for part in item]
                return tuple(parts) if isinstance(item, tuple) else parts
        if kind is slice:
            return slice(*[self._encoded(part, call, tracks) for part in (item.start, item.stop, item.step)])
        if isinstance(item, describer.array_type):
            return self._input(item.shape, describer.dtype_of_array(item), False, item)
        constant = describer.constant(item)
        if isinstance(constant, float):
            call.numbers.append(float(constant))
            return NUMBER
        return constant

    def _taken(self, tensor: Any, site: Site, tracks: bool) -> Value:
        value = self.value_of(tensor)
        if value is not None and tracks and not (value.is_input and value.was_stopped):
            if not tensor.stop_gradient:
                if value.was_stopped and tensor.is_leaf:
                    # The program has made a leaf of it, and in a case only an input is one.
                    value = None
            elif value.lacks_history or not value.was_stopped:
                return value.detached or self._detached(value, site)
        if value is None:
            if not tensor.is_dense() or not (tensor._is_initialized() or 0 in tensor.shape):
                raise Indescribable("tensor that is sparse or holds no memory")
            # Not by its own `persistable`, which a tensor from `to_tensor` has too.
            is_weight = hasattr(tensor, "trainable") or bool(site.layers and _is_buffer(tensor, site.layers))
            name = self._input(tuple(tensor.shape), self._describer.dtype_of(tensor), is_weight, tensor)
            value = Value(name, weakref.ref(tensor), -1, True, False, tensor.stop_gradient)
            self._values[id(tensor)] = value
        if value.is_input and tracks and not tensor.stop_gradient:
            self.inputs[value.name].has_gradient = True
        return value

    def _detached(self, value: Value, site: Site) -> Value:
        position = len(self.steps)
        value.detached = Value(Ref(f"v{position + 1}"), value.tensor, position)
        call = Traced(DETACH, site, (value.name,), taken=[value], sources=[value.step], is_added=True)
        self.add(call, hash((self.key, DETACH, value.name)), (), True)
        return value.detached

    def _input(self, shape: tuple[int, ...], dtype: str, is_weight: bool, live: Any) -> Ref:
        self._weights += is_weight
        name = Ref(f"w{self._weights}" if is_weight else f"x{len(self.inputs) + 1 - self._weights}")
        spec, length = _spec_and_length(shape, dtype, is_weight)
        self.inputs[name] = new = Input(spec, live, id(live))
        self.unread.append(new)
        self.key = hash((self.key, shape, dtype, name))
        self._length += length
        return name


@lru_cache(maxsize=4096)
def _spec_and_length(shape: tuple[int, ...], dtype: str, is_weight: bool) -> tuple[TensorSpec, int]:
    spec = TensorSpec(shape, dtype, persistable=is_weight)
    values = spec.size if dtype in INTEGER_DTYPES and spec.size <= MOST_VALUES else 0
    return spec, _INPUT_LENGTH + _NUMBER_LENGTH * (len(shape) // 3 + values)


def _is_buffer(tensor: Any, layers: tuple[Any, ...]) -> bool:
    return id(tensor) in [id(buffer) for layer in layers for buffer in vars(layer).get("_buffers", {}).values()]
