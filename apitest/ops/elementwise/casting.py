"""Values that the target of a cast can hold. What a float beyond an integer dtype's range gives is undefined."""

from typing import Any

import numpy as np

from apitest.core.dtypes import NUMPY_DTYPES, float_info
from apitest.ops.elementwise.cast_methods import CAST_METHODS
from apitest.ops.elementwise.unary import sprinkle
from apitest.ops.input_arguments import plain_dtype
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

_OTHER_NAMES = {"byte": "uint8", "char": "int8", "short": "int16", "int": "int64", "long": "int64", "bool_": "bool"}
_INTEGERS = ("uint8", "uint32", "uint64", "int8", "int16", "int32", "int64")

# Unlike `cast`, the methods return a tensor that already has the dtype as it is.
op("Tensor.astype", "Tensor.type_as", "Tensor.to", is_view=True)


@constraint("cast", "Tensor.astype")
def cast(x: Operand, dtype: Any) -> None:
    name = dtype.dtype if isinstance(dtype, Operand) else str(plain_dtype(dtype))
    name = _OTHER_NAMES.get(name, name)
    if name == "bool":
        sprinkle(x, 0)
    elif name in _INTEGERS and x.is_inexact:
        limits = np.iinfo(NUMPY_DTYPES[name])
        x.uniform(max(limits.min, -100), 100 if limits.min else 240).within(limits.min, limits.max)
    elif name in ("float8_e4m3fn", "float8_e5m2"):
        # Beyond the range, Paddle saturates and torch does not.
        largest = float(float_info(name).max)
        x.within(-largest, largest)


@constraint("Tensor.type_as")
def type_as(x: Operand, other: Operand) -> None:
    cast(x, other)


@constraint("Tensor.to")
def to(x: Operand, *args: Any, **kwargs: Any) -> None:
    for argument in (*args, *kwargs.values()):
        cast(x, argument)


def _method(name: str, dtype: str) -> None:
    constraint(f"Tensor.{name}", output_dtype=dtype, is_view=True)(lambda x: cast(x, dtype))


for _name, _dtype in CAST_METHODS.items():
    _method(_name, _dtype)
