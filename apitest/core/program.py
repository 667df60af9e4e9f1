"""A case as data."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, TypeVar

T = TypeVar("T")

FLOAT_DTYPES = frozenset({"float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"})
COMPLEX_DTYPES = frozenset({"complex64", "complex128"})
INTEGER_DTYPES = frozenset({"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"})
INEXACT_DTYPES = FLOAT_DTYPES | COMPLEX_DTYPES
DTYPES = INEXACT_DTYPES | INTEGER_DTYPES | {"bool"}

# The classes that plug-ins have registered, all of which are layers.
PLUGIN_CLASSES: set[str] = set()

_IN_PLACE_OPERATORS = frozenset(
    f"__{name}__" for name in ("setitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow")
)


class NumpyFloat(float):
    """`3.`, as the tracer writes a NumPy value. It stays apart from `3.0`, since files hold both as two cases."""


class NumpyComplex(complex):
    """`1.5+2.5j`, as the tracer writes a NumPy value, where it writes Python's as `complex(1.5,2.5)`."""


@dataclass(frozen=True, slots=True)
class PlaceSpec:
    name: str


@dataclass(frozen=True, slots=True)
class DtypeSpec:
    """`Dtype(float32)`, `VarType(float32)`, `type(numpy.float32)` or `type(int)`: Paddle treats each differently."""

    form: Literal["Dtype", "VarType", "numpy", "builtin"]
    name: str


@dataclass(frozen=True, slots=True)
class TensorSpec:
    shape: tuple[int, ...]
    dtype: str
    place: PlaceSpec | None = None
    is_contiguous: bool | None = None
    strides: tuple[int, ...] | None = None
    # The elements of a small integer tensor, flattened, where a trace kept them.
    values: tuple[int, ...] | None = None
    # Whether it is a model's weight or buffer: a saved model holds it, and is not fed it.
    persistable: bool = False
    # The least and the greatest value to draw, unless an API that takes it needs others.
    range: tuple[float, float] | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True, slots=True)
class Name:
    """The value of an earlier step, or with `path` an item of it: `parts[0]`."""

    name: str
    path: tuple[int, ...] = ()


class Step(NamedTuple):
    name: str | None
    # A call, or anything that can be the argument of one.
    value: Any


class Program:
    """A case. Each form in which one can be written is a subclass, which gives its `steps`."""

    # The API that a result is filed under.
    api: str
    steps: tuple[Step, ...]

    @cached_property
    def calls(self) -> list["Call"]:
        """In the order in which they run: a call that is an argument before the call that takes it."""
        return [call for step in self.steps for call in find_all(step.value, Call)]

    @cached_property
    def tensors(self) -> list[TensorSpec]:
        return [tensor for step in self.steps for tensor in find_all(step.value, TensorSpec)]

    @property
    def elements(self) -> int:
        return sum([math.prod(tensor.shape) for tensor in self.tensors])


@dataclass(frozen=True)
class Call(Program):
    """The smallest program. Arguments are specs, scalars, strings, names, calls, and containers of them."""

    api: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    # Whether it is written `x.abs()`, `layer(x)` or `x.grad`, with that tensor or object as its first argument.
    is_method: bool = False

    @property
    def steps(self) -> tuple[Step, ...]:  # type: ignore[override]
        return (Step(None, self),)

    @property
    def calls(self) -> list["Call"]:
        """A call that holds another is a case only as `Steps`."""
        return [self]

    @property
    def tensors(self) -> list[TensorSpec]:
        # Asked of every case, and most arguments are plain tensors.
        if not self.kwargs and set(map(type, self.args)) == {TensorSpec}:
            return list(self.args)
        return find_all(self, TensorSpec)


@dataclass(frozen=True)
class Steps(Program):
    """Named values, and last the one that is checked. It holds at least one call."""

    steps: tuple[Step, ...]

    @property
    def api(self) -> str:  # type: ignore[override]
        api = self.calls[-1].api
        return owner_of(api) or api


@lru_cache(maxsize=4096)
def owner_of(api: str) -> str:
    """The class, if this is a method or a property of an object that is no tensor: `paddle.nn.LSTM.eval`."""
    owner = api.rpartition(".")[0]
    is_class = owner != "paddle.Tensor" and owner.rpartition(".")[2][:1].isupper()
    return owner if is_class and (owner.startswith("paddle.") or owner in PLUGIN_CLASSES) else ""


def is_in_place(api: str) -> bool:
    """Whether the name says that the API writes to its first argument."""
    name = api.rpartition(".")[2]
    return name in _IN_PLACE_OPERATORS or (name.endswith("_") and not name.endswith("__"))


def find_all(value: Any, kind: type[T]) -> list[T]:
    """Every `kind` inside a value, in the order in which it is written, but a call after its arguments."""
    found: list[T] = []
    _collect((value,), kind, found)
    return found


def _collect(values: Iterable[Any], kind: type[T], found: list[T]) -> None:
    for value in values:
        own = type(value)
        if isinstance(value, (list, tuple)):
            _collect(value, kind, found)
        elif own is dict:
            _collect(value.values(), kind, found)
        elif own is slice:
            _collect((value.start, value.stop, value.step), kind, found)
        elif own is Call:
            _collect((*value.args, *value.kwargs.values()), kind, found)
        if isinstance(value, kind):
            found.append(value)


def map_leaves(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy of a value or a program, with `convert` applied to every leaf, and to a call after its arguments."""
    kind = type(value)
    if kind is list or kind is tuple:
        return kind([map_leaves(item, convert) for item in value])
    if kind is dict:
        return {key: map_leaves(item, convert) for key, item in value.items()}
    if kind is slice:
        return slice(*map_leaves((value.start, value.stop, value.step), convert))
    if kind is Call:
        args, kwargs = map_leaves(value.args, convert), map_leaves(value.kwargs, convert)
        return convert(Call(value.api, args, kwargs, value.is_method))
    if kind is Steps:
        return Steps(tuple([Step(name, map_leaves(item, convert)) for name, item in value.steps]))
    return convert(value)
