"""Measuring the longest sum in a reference computation, by watching the operators that torch runs."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from apitest.backends.torch.dispatching import OperatorMode
from apitest.core.program import find_all

_PRODUCTS = frozenset({"mm", "bmm", "mv", "dot", "vdot", "addmm", "baddbmm", "addmv"})
# Operators that fold many inputs into each output, and those that work along an axis and keep its length.
_FOLDING = re.compile(r"sum|mean|prod|norm|^var|^std|avg_pool|loss|entropy|trace|dist|_add|_reduce|col2im|_backward$")
_ALONG_AN_AXIS = re.compile(r"softmax|cum|fft|linalg|cholesky|solve|attention|layer_norm")
_REFLECTING = re.compile(r"svd|(_|ge|orm)qr|lstsq")
_COPYING = re.compile(r"^(select|slice|diagonal|max_pool\w*)_backward$")


class ReductionMeter(OperatorMode):
    def __init__(self) -> None:
        super().__init__()
        self.longest = 1

    def run(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        self.longest = max(self.longest, terms_of(func, args, result))
        return result


def terms_of(operator: Any, args: Sequence[Any], result: Any) -> int:
    """The length of the longest sum in one call of a torch operator."""
    inputs = list(find_all(args, torch.Tensor))
    if not inputs or torch.Tag.pointwise in operator.tags:
        return 1
    name = operator.overloadpacket.__name__
    if "index_put" in name and len(args) > 3 and args[3]:
        # With `accumulate`, it adds up the values at a repeated index.
        name = "index_add"
    return _terms(name, inputs, list(find_all(result, torch.Tensor)))


def _terms(name: str, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> int:
    if name in _PRODUCTS:
        return inputs[-2].shape[-1]
    if name.startswith("convolution"):
        weight = inputs[2 if name.endswith("backward") else 1]
        window = weight.numel() // max(min(weight.shape[:2]), 1)
        return max(window, inputs[0].numel() // max(inputs[0].shape[1], 1)) if name.endswith("backward") else window
    if _REFLECTING.search(name) and inputs[0].ndim > 1 and inputs[0].numel():
        short, long = sorted(inputs[0].shape[-2:])
        # A reflection puts the rounding of a whole column on one row, and a tall matrix has few such rows.
        return long * long // short
    length = 1
    if _ALONG_AN_AXIS.search(name):
        length = max((size for tensor in inputs for size in tensor.shape), default=1)
    if _FOLDING.search(name) and not _COPYING.search(name):
        smallest = min((tensor.numel() for tensor in outputs if tensor.numel()), default=1)
        length = max(length, max(tensor.numel() for tensor in inputs) // smallest)
    return length
