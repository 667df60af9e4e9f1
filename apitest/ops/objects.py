"""What is known about an object without a framework: its parameters and buffers, and which calls of it are valid."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from apitest.ops.operand import Operand
from apitest.ops.registry import Constraint, op_for
from apitest.ops.rules import InvalidCall

# So that a constructor which asks for a billion layers is refused at once.
MOST_STATE_TENSORS = 10_000


Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class TooMuchState(Exception):
    pass


class Info:
    """Stands for one object while a case's inputs are chosen.

    The constructor takes Paddle's arguments, or only the first few, and just records them: it also runs on the text
    of a case, where a tensor is a `TensorSpec`. An argument that is an object is its `Info`.

    A method with the name of one of Paddle's is that method's constraint, and `forward` is that of a call. What a
    method or a property returns, unless None, is what later constraints get for its result.
    """

    def constrain(self) -> None:
        """Makes the constructor's tensors valid."""


class Initializer(Info):
    """It changes nothing, since the values of parameters are always drawn."""


@dataclass
class Attributes(Info):
    """Paddle's `ParamAttr`. In a reference, `regularizer` is a reference too."""

    name: str | None = None
    initializer: Any = None
    learning_rate: float = 1.0
    regularizer: Any = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    @classmethod
    def of(cls, attr: Any) -> "Attributes":
        """A layer's `weight_attr` may also be just a name, an initialiser or a regulariser."""
        if isinstance(attr, cls):
            return attr
        return cls() if attr is None or isinstance(attr, (bool, str, Initializer)) else cls(regularizer=attr)


@dataclass
class State:
    """A parameter or a buffer, and the range from which its values are drawn."""

    shape: tuple[int, ...]
    low: float
    high: float
    # A buffer has none. For a parameter that is not trainable it is checked, and must stay empty.
    has_gradient: bool = True
    # Empty for the default dtype, which is that of the case's data.
    dtype: str = ""
    # Whether it stays float32 where the default dtype is narrower.
    is_at_least_float32: bool = False
    # Whether not even a special value may be below zero, as for a variance.
    is_non_negative: bool = False
    # Whether each call may write to it.
    is_updated: bool = False
    attributes: Attributes = field(default_factory=Attributes)
    is_drawn: bool = False
    operand: Operand | None = None


class LayerInfo(Info):
    training = True
    # Whether in training it draws numbers that its result does not give away, as for a dropout inside it.
    has_hidden_noise = False
    # False where the documents leave open in which mode a new layer is.
    starts_in_training = True
    # Whether its `bias` must be None. One that was created after all would start at zero, and show in no output.
    lacks_bias = False
    # The same for the `weight` of a norm, which would start at one.
    lacks_weight = False
    # How many layers it holds, at any depth.
    nested_count = 0

    @cached_property
    def state(self) -> dict[str, State]:
        """By the keys of Paddle's `state_dict`, in the order of its `parameters()`."""
        return {}

    @cached_property
    def children(self) -> dict[str, "LayerInfo"]:
        return {}

    @cached_property
    def computed(self) -> dict[str, State]:
        """Weights that a wrapper computes, each with the parameter that takes its constraints."""
        return {}

    @property
    def is_random(self) -> bool:
        """Whether in training it draws numbers at all."""
        return self.has_hidden_noise or any(child.is_random for child in self.children.values())

    @property
    def is_detached_in_eval(self) -> bool:
        """Whether the Layer form leaves its eval calls out of the backward pass, which would otherwise fail whole."""
        return any(child.is_detached_in_eval for child in self.children.values())

    def parameter(self, name: str, shape: Any, attr: Any = None, reach: float = 0.75, **fields: Any) -> None:
        """`attr` is Paddle's `weight_attr` or `bias_attr`: False leaves the parameter out."""
        if attr is not False:
            self._declare(name, State(_shape(shape), -reach, reach, attributes=Attributes.of(attr), **fields))

    def buffer(self, name: str, shape: Any, low: float = -0.75, high: float = 0.75, **fields: Any) -> None:
        self._declare(name, State(_shape(shape), low, high, False, **fields))

    def include(self, name: str, child: "LayerInfo") -> None:
        """A sublayer, whose state goes by `name.`."""
        self.children[name] = child
        self.starts_in_training &= child.starts_in_training
        self.nested_count += 1 + child.nested_count
        if self.nested_count > MOST_STATE_TENSORS:
            raise TooMuchState

    def all_state(self, prefix: str = "") -> Iterator[tuple[str, State]]:
        yield from ((prefix + name, state) for name, state in self.state.items())
        for name, child in self.children.items():
            yield from child.all_state(f"{prefix}{name}.")

    @property
    def operands(self) -> dict[str, Operand]:
        return {name: state.operand for name, state in (self.state | self.computed).items() if state.operand}

    def constrain_call(self, *args: Any, **kwargs: Any) -> Any:
        """What a container calls for the layer that gets its input."""
        for _, state in self.all_state():
            if state.operand and state.is_updated:
                state.operand.mutated()
            if state.operand and state.is_non_negative:
                state.operand.within(low=0)
        forward = getattr(self, "forward", None)
        return Constraint(forward).apply(args, kwargs) if forward else None

    def parameters(self) -> list[Operand]:
        return list(dict.fromkeys(state.operand for _, state in self.all_state() if state.operand))

    def set_state_dict(self) -> None:
        for operand in self.parameters():
            operand.mutated()

    def train(self) -> "LayerInfo":
        return self._in_mode(True)

    def eval(self) -> "LayerInfo":
        return self._in_mode(False)

    def _in_mode(self, training: bool) -> "LayerInfo":
        self.training = training
        for child in self.children.values():
            child._in_mode(training)
        return self

    def _declare(self, name: str, state: State) -> None:
        self.state[name] = state
        if len(self.state) > MOST_STATE_TENSORS:
            raise TooMuchState


class Forwarding(LayerInfo):
    """A layer that only calls a function. Its inputs and its reference both follow from that function's."""

    # Takes the state by name and the layer's arguments, and gives the function's. Tensors are operands or torch's.
    call: Callable[..., Arguments]
    # The `forwards_to` of its Op.
    function = ""

    def constrain_call(self, *args: Any, **kwargs: Any) -> Any:
        # Arguments that do not fit are left for Paddle and the reference to refuse.
        with suppress(TypeError, InvalidCall):
            if constraint := op_for(self.function).constraint:
                own = {key: item for key, item in self.operands.items() if not belongs_to_wrapper(key, self.computed)}
                constraint.apply(*self.call(own, *args, **kwargs))
        return super().constrain_call(*args, **kwargs)


def belongs_to_wrapper(name: str, computed_weights: Collection[str]) -> bool:
    weight, _, suffix = name.rpartition("_")
    return weight in computed_weights and suffix in ("g", "u", "v", "orig")


def _shape(sizes: Any) -> tuple[int, ...]:
    shape = (sizes,) if isinstance(sizes, int) else tuple(sizes)
    if not all(type(size) is int and size >= 0 for size in shape):
        raise ValueError(f"{list(shape)} is not the shape of a parameter")
    return shape
