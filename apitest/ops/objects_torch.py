"""What the references of layers share. They offer the methods that a case may call on Paddle's."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from typing import Any

import torch

from apitest.core.program import map_leaves
from apitest.ops.objects import Attributes, State, belongs_to_wrapper
from apitest.ops.registry import op_for
from apitest.ops.rule_arguments import Tensor
from apitest.ops.rules import MissingReference


class Layer:
    """The constructor takes Paddle's arguments. Parameters and buffers come later, through `load`."""

    training = True
    # What its constructor's arguments declare about its state.
    info: Any = None

    @cached_property
    def state(self) -> dict[str, Tensor]:
        return {}

    @cached_property
    def children(self) -> dict[str, "Layer"]:
        return {}

    @cached_property
    def before_forward(self) -> dict[str, Callable[[], Tensor]]:
        """The weights that wrappers such as `weight_norm` compute before each call. They are in no `state_dict`."""
        return {}

    @cached_property
    def wrapper_state(self) -> dict[str, Tensor]:
        """What those weights are computed from."""
        return {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for name, compute in self.before_forward.items():
            self.state[name] = compute()
        forward: Any = getattr(self, "forward")  # noqa: B009
        return forward(*args, **kwargs)

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in state.items():
            head, _, rest = name.partition(".")
            if rest and head in self.children:
                self.children[head].load({rest: tensor})
            elif belongs_to_wrapper(name, self.before_forward):
                self.wrapper_state[name] = tensor
            else:
                self.state[name] = tensor

    def named_state(self, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
        own = self.state | self.wrapper_state
        yield from ((prefix + name, tensor) for name, tensor in own.items() if name not in self.before_forward)
        for name, child in self.children.items():
            yield from child.named_state(f"{prefix}{name}.")

    def state_dict(self) -> dict[str, Tensor]:
        return dict(self.named_state())

    def set_state_dict(self, state_dict: Mapping[str, Tensor]) -> None:
        with torch.no_grad():
            for name, tensor in self.named_state():
                tensor.copy_(state_dict[name])

    def parameters(self) -> list[Tensor]:
        return list({id(tensor): tensor for _, tensor in self.named_state()}.values())

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for tensor in self.parameters():
            tensor.grad = torch.zeros_like(tensor) if set_to_zero and tensor.grad is not None else None

    def train(self) -> "Layer":
        return self._in_mode(True)

    def eval(self) -> "Layer":
        return self._in_mode(False)

    def _in_mode(self, training: bool) -> "Layer":
        self.training = training
        for child in self.children.values():
            child._in_mode(training)
        return self


def load_state(layer: Layer, state: Mapping[str, Tensor]) -> None:
    declared = dict(layer.info.all_state()) if layer.info else {}
    layer.load({name: _with_attributes(tensor, declared.get(name)) for name, tensor in state.items()})


def _with_attributes(tensor: Tensor, state: State | None) -> Tensor:
    if state is None:
        return tensor
    own = tensor if state.attributes.trainable else tensor.detach()
    vars(own)["attributes"] = state.attributes
    return own


def attributes_of(parameter: Tensor) -> Attributes:
    """The `ParamAttr` of a layer's parameter, which an optimizer heeds. Any other tensor has the default one."""
    return Attributes.of(vars(parameter).get("attributes"))


def with_info(api: str, make: Callable[..., Layer]) -> Callable[..., Layer]:
    """The constructor of a layer's reference, which also gives the layer its `info`."""

    @wraps(make, updated=())
    def construct(*args: Any, **kwargs: Any) -> Layer:
        layer, make_info = make(*args, **kwargs), op_for(api).info
        if layer.info is None and make_info:
            layer.info = make_info.apply(*map_leaves((args, kwargs), _info_if_layer))
        return layer

    return construct


def _info_if_layer(value: Any) -> Any:
    return value.info if isinstance(value, Layer) else value


def call_method(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _member(name, owner)(*args, **kwargs)


def read_property(name: str, owner: Any) -> Any:
    if isinstance(owner, Layer):
        return (owner.state | owner.wrapper_state).get(name, getattr(owner, name, None))
    return _member(name, owner)


def follow_layer(
    answer: list[Any], expected: list[Any], owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """The choice rule of a layer that has the method `follow`."""
    return owner.follow(answer, expected, *args, **kwargs)


def _member(name: str, owner: Any) -> Any:
    if not hasattr(type(owner), name) and name not in vars(owner):
        raise MissingReference(f"the reference has no {name}")
    return getattr(owner, name)
