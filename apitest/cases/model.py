"""One API call as data."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

T = TypeVar("T")

FLOAT_DTYPES = frozenset({"float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"})
COMPLEX_DTYPES = frozenset({"complex64", "complex128"})
INTEGER_DTYPES = frozenset({"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"})
INEXACT_DTYPES = FLOAT_DTYPES | COMPLEX_DTYPES
DTYPES = INEXACT_DTYPES | INTEGER_DTYPES | {"bool"}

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

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Case:
    """An API name and its arguments: specs, scalars, strings, and lists, tuples and slices of them."""

    api: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def tensors(self) -> list[TensorSpec]:
        found = []
        for value in (*self.args, *self.kwargs.values()):
            if type(value) is TensorSpec:
                found.append(value)
            elif isinstance(value, (list, tuple, slice)):
                found += find_all(value, TensorSpec)
        return found

    @property
    def elements(self) -> int:
        return sum([math.prod(tensor.shape) for tensor in self.tensors])


def is_in_place(api: str) -> bool:
    """Whether the name says that the API writes to its first argument."""
    name = api.rpartition(".")[2]
    return name in _IN_PLACE_OPERATORS or (name.endswith("_") and not name.endswith("__"))


def find_all(value: Any, kind: type[T]) -> Iterator[T]:
    """Every `kind` inside an argument, in the order in which it is written."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from find_all(item, kind)
    elif isinstance(value, slice):
        yield from find_all((value.start, value.stop, value.step), kind)


def map_leaves(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy of an argument with `convert` applied to everything that is not a container."""
    kind = type(value)
    if kind is list or kind is tuple:
        return kind([map_leaves(item, convert) for item in value])
    if kind is dict:
        return {key: map_leaves(item, convert) for key, item in value.items()}
    if kind is slice:
        return slice(*map_leaves((value.start, value.stop, value.step), convert))
    return convert(value)
