"""References that take their options from the layer's `Info`, so that Paddle's signature is written once."""

import inspect
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from apitest.ops.objects import LayerInfo
from apitest.ops.objects_torch import Layer
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.rules import rule

InfoType = TypeVar("InfoType", bound=LayerInfo)


class Configured(Layer, Generic[InfoType]):
    info: InfoType

    def __init__(self, info: InfoType) -> None:
        self.info = info


def configured_rule(name: str, make_info: Callable[..., Any], make_reference: Callable[[Any], Layer]) -> None:
    def construct(*args: Any, **kwargs: Any) -> Layer:
        return make_reference(make_info(*args, **kwargs))

    construct.__signature__ = inspect.signature(make_info)  # type: ignore[attr-defined]
    rule(name)(construct)


def require_shape(tensor: Any, shape: tuple[int | None, ...], what: str) -> None:
    """None stands for any size."""
    fits = isinstance(tensor, Tensor) and tensor.ndim == len(shape)
    fits = fits and all(size in (None, given) for size, given in zip(shape, tensor.shape, strict=True))
    require(fits, f"{what} must have the shape [{', '.join('any' if size is None else str(size) for size in shape)}]")
