"""Constructing Paddle's objects and using their methods. Reproducers hold a copy of these functions."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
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


def state_named(layer: Any, names: Iterable[str]) -> dict[str, Any]:
    """A layer may keep a parameter out of its `state_dict`, and that one is found by its path."""
    own = layer.state_dict()
    return {name: own[name] if name in own else reduce(_part_of, name.split("."), layer) for name in names}


def _part_of(owner: Any, part: str) -> Any:
    return owner[int(part)] if part.isdigit() else getattr(owner, part)


def load_state(layer: Any, state: Mapping[str, Any]) -> list[Any]:
    """Copies the values into the layer's own parameters and buffers, and gives those."""
    own = state_named(layer, state)
    # Paddle refuses a parameter's name that the process has used before, and a case is run several times.
    paddle.base.unique_name.dygraph_parameter_name_checker._name_set.clear()
    for name, tensor in state.items():
        own[name].set_value(tensor.detach())
        if tensor.stop_gradient:
            own[name].stop_gradient = True
    return list(own.values())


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
