"""Running torch's long sums one term after another, as a plain kernel does. torch itself adds pairwise or in double."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table

from apitest.backends.torch.dispatching import OperatorMode
from apitest.backends.torch.reduction_meter import terms_of
from apitest.core.dtypes import Array

# A product of matrices is spelled out in memory, term by term.
_MOST_PRODUCTS = 2**24
_SCATTERS = re.compile(r"index_put|^index_add|^scatter_add|^scatter_reduce")
Axes = Sequence[int] | int | None


class PlainLoops(OperatorMode):
    """`lanes` is the number of running totals, which a vectorised loop adds up at its end."""

    def __init__(self, lanes: int) -> None:
        super().__init__()
        self._lanes = lanes
        self._loops: dict[str, Callable[..., torch.Tensor | None]] = {
            "sum": self._sum,
            "mean": self._mean,
            "var": self._var,
            "mm": self._product,
            "bmm": self._product,
            "cumsum": lambda x, dim, **_: _scan(np.add, x, dim),
            "logcumsumexp": lambda x, dim: None if x.is_complex() else _scan(np.logaddexp, x, dim),
        }

    def run(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if self._lanes > 1 and _SCATTERS.search(func.overloadpacket.__name__) and args[0].dtype == torch.float32:
            # Torch's own scatter is the scalar loop, so only a better sum shows what that loses.
            wide = func(*(arg.double() if _is_float32(arg) else arg for arg in args), **kwargs)
            return args[0].copy_(wide) if func._schema.is_mutable else wide.float()
        result = func(*args, **kwargs)
        if func._schema.is_mutable or terms_of(func, args, result) <= self._lanes:
            return result
        if loop := self._loops.get(func.overloadpacket.__name__):
            is_inexact = result.is_floating_point() or result.is_complex()
            looped = loop(args[0].to(result.dtype), *args[1:], **kwargs) if is_inexact else None
            return result if looped is None else result.copy_(looped.reshape(result.shape))
        if func not in decomposition_table:
            return result
        # A norm, a softmax or a loss comes apart into the sums above.
        with self:
            return decomposition_table[func](*args, **kwargs)

    def _sum(self, x: torch.Tensor, axes: Axes = None, *_: Any, **__: Any) -> torch.Tensor:
        rows = _as_array(_rows(x, axes))
        rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % self._lanes))).reshape(len(rows), -1, self._lanes)
        return torch.from_numpy(np.add.accumulate(rows, axis=1)[:, -1].sum(axis=1)).to(x.device)

    def _mean(self, x: torch.Tensor, axes: Axes = None, *_: Any, **__: Any) -> torch.Tensor:
        rows = _rows(x, axes)
        return self._sum(rows, 1) / rows.shape[1]

    def _var(
        self, x: torch.Tensor, axes: Axes = None, given: Any = None, correction: float | None = None, **_: Any
    ) -> torch.Tensor:
        rows = _rows(x, axes)
        correction = next(number for number in (given, correction, 1) if number is not None)
        return self._sum((rows - self._mean(rows, 1)[:, None]).abs() ** 2, 1) / (rows.shape[1] - correction)

    def _product(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor | None:
        if left.numel() * right.shape[-1] > _MOST_PRODUCTS or {left.layout, right.layout} != {torch.strided}:
            return None
        return self._sum(_at_least_32_bits(left).unsqueeze(-1) * right.unsqueeze(-3), -2)


def _is_float32(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == torch.float32


def _rows(x: torch.Tensor, axes: Axes) -> torch.Tensor:
    """One row for each sum."""
    axes = sorted(axis % x.ndim for axis in ([axes] if isinstance(axes, int) else axes or range(x.ndim)))
    return x.movedim(axes, list(range(-len(axes), 0))).reshape(-1, math.prod(x.shape[axis] for axis in axes))


def _scan(operator: np.ufunc, x: torch.Tensor, axis: int) -> torch.Tensor:
    return torch.from_numpy(operator.accumulate(_as_array(x), axis=axis)).to(x.device)


def _at_least_32_bits(x: torch.Tensor) -> torch.Tensor:
    """A correct kernel keeps the total of narrower floats in float32."""
    return x.float() if x.element_size() < 4 else x


def _as_array(x: torch.Tensor) -> Array:
    return _at_least_32_bits(x).numpy(force=True)
