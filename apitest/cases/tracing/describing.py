"""From a live call's arguments to a case."""

import importlib
import math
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


class Describer:
    def __init__(self, plain: bool) -> None:
        self._plain = plain
        self._numpy = importlib.import_module("numpy")
        self.tensor_type = importlib.import_module("paddle").Tensor

    def case(self, api: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        name = api.rpartition(".")[2]
        takes_data = name in _TAKE_DATA
        described = tuple(
            self._argument(
                value, takes_data or (name == "__setitem__" and position == 2 and type(value) in (list, tuple))
            )
            for position, value in enumerate(args)
        )
        return Call(api, described, {key: self._argument(value, takes_data) for key, value in kwargs.items()})

    def layer_convolution(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        """The public call for `_conv_nd(x, weight, ...)`, by which Conv2D and Conv3D go round the public function."""
        options = {name: kwargs[name] for name in ("bias", "stride", "padding", "dilation", "groups", "data_format")}
        if kwargs["padding_algorithm"] in ("SAME", "VALID"):
            options["padding"] = kwargs["padding_algorithm"]
        return self.case(f"paddle.nn.functional.conv{args[0].ndim - 2}d", args, options)

    def _argument(self, value: Any, is_data: bool) -> Any:
        if isinstance(value, (list, tuple, float, complex)) and not find_all(value, self.tensor_type):
            floats = sum(len(find_all(value, kind)) for kind in (float, complex, self._numpy.floating))
            is_long = is_data and self._numpy.size(value) > MOST_VALUES
            if is_long or floats > (0 if is_data else _MOST_FLOAT_SETTINGS):
                array = self._numpy.asarray(value)
                # Paddle reads Python's floats as its default dtype.
                return self._array(array.astype("float32") if array.dtype == float else array)
        return self._describe(value, is_data)

    def _describe(self, value: Any, is_data: bool) -> Any:
        if isinstance(value, self.tensor_type):
            return self._tensor(value)
        if value is None or value is Ellipsis or type(value) in (bool, int, str):
            return value
        if isinstance(value, (float, complex, self._numpy.generic)):
            number = value.item() if isinstance(value, self._numpy.generic) else value
            if is_data and isinstance(number, (float, complex)):
                return self._array(self._numpy.asarray(value))
            return number
        if isinstance(value, (list, tuple, range)):
            return (tuple if isinstance(value, tuple) else list)(self._describe(item, is_data) for item in value)
        if isinstance(value, slice):
            return slice(*(self._describe(bound, False) for bound in (value.start, value.stop, value.step)))
        if isinstance(value, self._numpy.ndarray):
            return self._array(value)
        return self._type_or_place(value)

    def _type_or_place(self, value: Any) -> DtypeSpec | PlaceSpec:
        kind = type(value).__name__
        if kind in ("DataType", "dtype", "VarType") and not isinstance(value, self._numpy.dtype):
            return DtypeSpec("VarType" if kind == "VarType" else "Dtype", _dtype_name(value))
        if isinstance(value, type) and value in (bool, int, float, complex):
            return DtypeSpec("builtin", value.__name__)
        if isinstance(value, self._numpy.dtype) or (isinstance(value, type) and issubclass(value, self._numpy.generic)):
            return DtypeSpec("numpy", _dtype_name(self._numpy.dtype(value)))
        if kind.endswith("Place") and str(value).startswith("Place("):
            return PlaceSpec(str(value)[len("Place(") : -1])
        raise Indescribable(kind)

    def _tensor(self, tensor: Any) -> TensorSpec:
        shape, dtype = tuple(tensor.shape), _dtype_name(tensor.dtype)
        if self._plain or not tensor.is_dense() or not tensor._is_initialized():
            return TensorSpec(shape, dtype)
        values = tuple(tensor.numpy().reshape(-1).tolist()) if self._keeps_values(shape, dtype) else None
        if tensor.is_contiguous():
            return TensorSpec(shape, dtype, values=values)
        return TensorSpec(shape, dtype, None, False, tuple(tensor.strides), values)

    def _array(self, array: Any) -> TensorSpec:
        # Paddle reads uint16 as the bits of bfloat16.
        dtype = "bfloat16" if array.dtype == "uint16" else _dtype_name(array.dtype)
        values = tuple(array.reshape(-1).tolist()) if self._keeps_values(array.shape, dtype) else None
        return TensorSpec(array.shape, dtype, values=values)

    def _keeps_values(self, shape: tuple[int, ...], dtype: str) -> bool:
        return not self._plain and dtype in INTEGER_DTYPES and 0 < math.prod(shape) <= MOST_VALUES


def _dtype_name(dtype: Any) -> str:
    name = str(dtype).rpartition(".")[2].lower()
    name = _ENUM_NAMES.get(name, name)
    if name not in DTYPES:
        raise Indescribable(name)
    return name
