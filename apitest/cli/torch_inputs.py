"""A case's tensors as torch code, for `apitest convert`."""

import math
import pprint
from typing import Any

import numpy as np

from apitest.dtypes import Array, widen
from apitest.inputs.operand import Operand

_MOST_LITERAL_ELEMENTS = 64


class _Unbounded(float):
    """An infinity or a NaN, whose usual `repr` is not an expression."""

    def __repr__(self) -> str:
        return f"float('{float(self)}')"


def tensor_code(operand: Operand) -> str:
    """Literal values, unless there are many and any others from their range would do as well."""
    shape, dtype = list(operand.shape), f"torch.{operand.dtype}"
    if not operand.size:
        code = f"torch.empty({shape}, dtype={dtype})"
    elif operand.size > _MOST_LITERAL_ELEMENTS and operand.is_uniform and not operand.is_fixed:
        code = _random(operand)
    else:
        rows = pprint.pformat(_literals(operand.values, operand.is_inexact), width=110, compact=True)
        if "\n" in rows:
            code = f"torch.tensor(\n    {rows.replace(chr(10), chr(10) + '    ')},\n    dtype={dtype},\n)"
        else:
            code = f"torch.tensor({rows}, dtype={dtype})"
    if operand.sparse_layout:
        code += ".to_sparse_csr()" if operand.sparse_layout == "csr" else f".to_sparse({operand.sparse_dim})"
    return code


def _random(operand: Operand) -> str:
    shape, dtype, values = list(operand.shape), f"torch.{operand.dtype}", operand.values
    if not operand.is_inexact:
        return f"torch.randint({int(values.min())}, {int(values.max()) + 1}, {shape}, dtype={dtype})"
    parts = values.real
    bounds = ", ".join(repr(_shortest(bound)) for bound in (parts.min(), parts.max()))
    if values.itemsize == 1:
        return f"torch.empty({shape}).uniform_({bounds}).to({dtype})"
    return f"torch.empty({shape}, dtype={dtype}).uniform_({bounds})"


def _literals(values: Array, is_inexact: bool) -> Any:
    if not is_inexact:
        return values.tolist()
    return [_literals(row, True) for row in values] if values.ndim else _shortest(values[()])


def _shortest(number: Any) -> Any:
    """The Python number with the fewest digits that the dtype rounds to `number`."""
    if np.iscomplexobj(number):
        return complex(_shortest(number.real), _shortest(number.imag))
    if not math.isfinite(wide := float(widen(np.asarray(number)))):
        return _Unbounded(wide)
    return wide if number.itemsize == 8 else float(str(np.float32(wide)))
