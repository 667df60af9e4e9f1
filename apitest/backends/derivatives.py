"""Second and third derivatives, in either framework. Reproducers hold a copy of this function."""

from collections.abc import Callable, Sequence
from typing import Any


def derivatives(
    outputs: list[Any],
    inputs: list[Any],
    first_inputs: list[Any],
    cotangents: Sequence[Sequence[Any]],
    for_cotangents: bool,
    convert: Callable[[Any, Any, bool], Any],
    grad: Callable[[Sequence[Any], list[Any], list[Any], bool], list[Any]],
) -> list[Any]:
    """Differentiates once for each list of `cotangents`, which are arrays: for `first_inputs`, and then for all.

    With `for_cotangents`, the earlier cotangents join the inputs, which is all that a linear operator depends on.
    `convert(array, like, needs_grad)` makes a tensor, and `grad(outputs, cotangents, inputs, create_graph)` one pass.
    It empties `outputs`, as `y = grad(y, x)` lets go of them: a graph must itself keep what later passes need.
    """
    likes, targets = outputs, first_inputs
    for order, arrays in enumerate(cotangents, 1):
        goes_on = order < len(cotangents)
        given = [
            None if array is None else convert(array, like, for_cotangents and goes_on)
            for array, like in zip(arrays, likes, strict=False)
        ]
        outputs[:] = grad(outputs, given, targets, goes_on)
        if for_cotangents:
            inputs = inputs + [tensor for tensor in given if tensor is not None]
        likes, targets = targets, inputs
    return outputs
