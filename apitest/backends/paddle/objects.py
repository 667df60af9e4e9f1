"""Constructing Paddle's objects and using their methods. Reproducers hold a copy of these functions."""

from collections.abc import Callable, Mapping
from typing import Any

import paddle


class MissingMember(Exception):
    """The class has no such method or property, or only its base class's placeholder."""


def construct(dtype: str, layer_class: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A layer whose parameters have this dtype."""
    paddle.set_default_dtype(dtype)
    try:
        return layer_class(*args, **kwargs)
    finally:
        paddle.set_default_dtype("float32")


def load_state(layer: Any, state: Mapping[str, Any]) -> list[Any]:
    """Copies the values into the layer's own parameters and buffers, and gives those."""
    own = layer.state_dict()
    for name, tensor in state.items():
        own[name].set_value(tensor.detach())
        if tensor.stop_gradient:
            own[name].stop_gradient = True
    return [own[name] for name in state]


def as_parameter(tensor: Any) -> Any:
    parameter = paddle.base.framework.EagerParamBase(tensor.shape, tensor.dtype)
    tensor._share_underline_tensor_to(parameter)
    parameter.stop_gradient = tensor.stop_gradient
    return parameter


def call_method(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        result = read_property(name, owner)(*args, **kwargs)
    except NotImplementedError as error:
        raise MissingMember(f"{type(owner).__name__} does not implement {name}. {error}".strip()) from None
    # Before Paddle 3.1 these return None.
    return owner if name in ("eval", "train") else result


def read_property(name: str, owner: Any) -> Any:
    try:
        return getattr(owner, name)
    except NotImplementedError:
        raise MissingMember(f"{type(owner).__name__} does not implement {name}") from None
    except AttributeError:
        if hasattr(type(owner), name):
            raise
        raise MissingMember(f"in this build, {type(owner).__name__} has no {name}") from None
