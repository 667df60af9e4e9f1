"""From a live call's arguments to a case."""

import importlib
import math
from functools import cache, lru_cache
from typing import Any

from apitest.core.program import DTYPES, INTEGER_DTYPES, Call, DtypeSpec, PlaceSpec, TensorSpec, find_all

MOST_VALUES = 64
# Their arguments are the user's data, however short. Elsewhere a few floats are settings, such as scale factors.
_TAKE_DATA = frozenset(
    {"to_tensor", "as_tensor", "asarray", "tensor", "assign", "set_value", "sparse_coo_tensor", "sparse_csr_tensor"}
)
_MOST_FLOAT_SETTINGS = 8
_ENUM_NAMES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


class Indescribable(Exception):
    """The syntax has no form for this argument: a function, a layer, a static graph's variable."""


def why_skipped(error: Exception) -> str:
    if not isinstance(error, Indescribable):
        return f"the tracer failed on it with {type(error).__name__}: {str(error)[:80]}"
    if str(error) in ("Value", "Variable", "OpResult"):
        return "it was called in a static graph"
    return f"a case has no form for one of its arguments, a {error}"


def is_data(api: str, position: int, value: Any) -> bool:
    return _takes_data(api) or (position == 2 and type(value) in (list, tuple) and api.endswith("__setitem__"))


@cache
def may_take_data(api: str) -> bool:
    return _takes_data(api) or api.endswith("__setitem__")


@cache
def _takes_data(api: str) -> bool:
    return api.rpartition(".")[2] in _TAKE_DATA


class Describer:
    def __init__(self, plain: bool) -> None:
        self._plain = plain
        self._dtypes: dict[int, str] = {}
        self._numpy = importlib.import_module("numpy")
        self.array_type = self._numpy.ndarray
        self.tensor_type = importlib.import_module("paddle").Tensor

    def case(self, api: str, args: tuple[Any, ...], kwargs: dict[str, Any], live: list[Any] | None = None) -> Call:
        """`live` gets the tensor or array behind each of the case's tensors."""
        live = [] if live is None else live
        described = tuple(self._argument(value, is_data(api, at, value), live) for at, value in enumerate(args))
        return Call(api, described, {key: self._argument(item, _takes_data(api), live) for key, item in kwargs.items()})

    def as_array(self, value: Any, is_data: bool) -> Any:
        """None unless these numbers are the user's data, which a case never holds."""
        if isinstance(value, (self._numpy.floating, self._numpy.complexfloating)) and is_data:
            return self._numpy.asarray(value, "float32" if isinstance(value, float) else None)
        if not isinstance(value, (list, tuple, float, complex)):
            return None
        if not is_data and isinstance(value, (list, tuple)) and set(map(type, value)) <= {int}:
            return None
        if find_all(value, self.tensor_type):
            return None
        floats = sum(len(find_all(value, kind)) for kind in (float, complex, self._numpy.floating))
        is_long = is_data and self._numpy.size(value) > MOST_VALUES
        if not is_long and floats <= (0 if is_data else _MOST_FLOAT_SETTINGS):
            return None
        array = self._numpy.asarray(value)
        # Paddle reads Python's floats as its default dtype.
        return array.astype("float32") if array.dtype == float else array

    def array_of(self, value: Any) -> Any:
        if isinstance(value, self.tensor_type):
            return (value if value.is_dense() else value.to_dense()).numpy()
        return value

    def dtype_of(self, tensor: Any) -> str:
        # Paddle's own dtypes are slow to hash and to print.
        number = int(tensor.dtype)
        return self._dtypes.get(number) or self._dtypes.setdefault(number, dtype_name(tensor.dtype))

    def dtype_of_array(self, array: Any) -> str:
        # Paddle reads uint16 as the bits of bfloat16.
        return "bfloat16" if array.dtype == "uint16" else dtype_name(array.dtype)

    def constant(self, value: Any) -> Any:
        """For what is neither a tensor nor a container."""
        if value is None or value is Ellipsis or type(value) in (bool, int):
            return value
        if type(value) is str:
            if not value.isprintable() or ('"' in value and "'" in value):
                raise Indescribable("string that would need escapes")
            return value
        if isinstance(value, self._numpy.generic):
            return self.constant(value.item()) if value.dtype.kind in "biuSU" else value.item()
        if isinstance(value, (float, complex)):
            return value
        return list(value) if isinstance(value, range) else self._type_or_place(value)

    def _argument(self, value: Any, is_data: bool, live: list[Any]) -> Any:
        array = self.as_array(value, is_data)
        return self._describe(value if array is None else array, is_data, live)

    def _describe(self, value: Any, is_data: bool, live: list[Any]) -> Any:
        if isinstance(value, (self.tensor_type, self.array_type)):
            live.append(value)
            return self._array(value) if isinstance(value, self.array_type) else self._tensor(value)
        if isinstance(value, (list, tuple)):
            return (tuple if isinstance(value, tuple) else list)(self._describe(item, is_data, live) for item in value)
        if isinstance(value, slice):
            return slice(*(self._describe(bound, False, live) for bound in (value.start, value.stop, value.step)))
        constant = self.constant(value)
        if is_data and isinstance(constant, (float, complex)):
            return self._describe(self._numpy.asarray(value), is_data, live)
        return constant

    def _type_or_place(self, value: Any) -> DtypeSpec | PlaceSpec:
        kind = type(value).__name__
        if kind in ("DataType", "dtype", "VarType") and not isinstance(value, self._numpy.dtype):
            return DtypeSpec("VarType" if kind == "VarType" else "Dtype", dtype_name(value))
        if isinstance(value, type) and value in (bool, int, float, complex):
            return DtypeSpec("builtin", value.__name__)
        if isinstance(value, self._numpy.dtype) or (isinstance(value, type) and issubclass(value, self._numpy.generic)):
            return DtypeSpec("numpy", dtype_name(self._numpy.dtype(value)))
        if kind.endswith("Place") and str(value).startswith("Place("):
            return PlaceSpec(str(value)[len("Place(") : -1])
        raise Indescribable(kind)

    def _tensor(self, tensor: Any) -> TensorSpec:
        shape, dtype = tuple(tensor.shape), self.dtype_of(tensor)
        if self._plain or not tensor.is_dense() or not tensor._is_initialized():
            return TensorSpec(shape, dtype)
        values = tuple(tensor.numpy().reshape(-1).tolist()) if self.keeps_values(shape, dtype) else None
        if tensor.is_contiguous():
            return TensorSpec(shape, dtype, values=values)
        return TensorSpec(shape, dtype, None, False, tuple(tensor.strides), values)

    def _array(self, array: Any) -> TensorSpec:
        dtype = self.dtype_of_array(array)
        values = tuple(array.reshape(-1).tolist()) if self.keeps_values(array.shape, dtype) else None
        return TensorSpec(array.shape, dtype, values=values)

    def keeps_values(self, shape: tuple[int, ...], dtype: str) -> bool:
        return not self._plain and dtype in INTEGER_DTYPES and 0 < math.prod(shape) <= MOST_VALUES


@lru_cache(maxsize=256, typed=True)
def dtype_name(dtype: Any) -> str:
    name = str(dtype).rpartition(".")[2].lower()
    name = _ENUM_NAMES.get(name, name)
    if name not in DTYPES:
        raise Indescribable(name)
    return name
