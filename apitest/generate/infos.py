"""Following a program's objects: the `Info` that each call gives, and the parameters and buffers that it adds."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from apitest.cases.classes import kind_of
from apitest.core.program import FLOAT_DTYPES, Call, Name, Step, TensorSpec, map_leaves, owner_of
from apitest.ops.objects import MOST_STATE_TENSORS, Forwarding, Info, LayerInfo, State, TooMuchState
from apitest.ops.registry import Constraint, op_for


def new_info(api: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Info | None:
    """For a constructor or a wrapper. Arguments that make no sense are left for Paddle and the reference to refuse."""
    if make := op_for(api).info:
        with suppress(TypeError, ValueError, AttributeError, LookupError, ArithmeticError):
            info: Info = make.apply(args, kwargs)
            if isinstance(info, Forwarding):
                info.function = info.function or op_for(api).forwards_to
            return info
    if (kind := kind_of(api)) is None:
        return None
    return LayerInfo() if kind == "layer" else Info()


def constrain_object(api: str, args: tuple[Any, ...], kwargs: dict[str, Any], is_known: bool) -> Any:
    """Applies the constraint of a constructor, a method or a property. Gives what stands for its result, or None.

    Unless the shapes of its tensors are known, an earlier step has failed, and the run will say why.
    """
    if not owner_of(api):
        info = new_info(api, args, kwargs)
        if info is not None and is_known:
            info.constrain()
        return info
    (owner, *rest), name = args, api.rpartition(".")[2]
    if isinstance(owner, LayerInfo) and name in owner.operands:
        return owner.operands[name]
    if name == "__call__":
        name = "constrain_call" if isinstance(owner, LayerInfo) else "forward"
    member = getattr(owner, name, None) if is_known else None
    return Constraint(member).apply(tuple(rest), kwargs) if callable(member) else member


def take_new_state(info: Any) -> dict[str, State]:
    """What a layer has declared since this was last asked."""
    new = {}
    for count, (name, state) in enumerate(info.all_state() if isinstance(info, LayerInfo) else ()):
        if count == MOST_STATE_TENSORS:
            raise TooMuchState
        if not state.is_drawn:
            state.is_drawn, new[name] = True, state
    return new


class Survey:
    """What the text alone tells about the objects of some steps. Raises `TooMuchState`."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.states: list[State] = []
        self._named: dict[str | None, Any] = {}
        for name, value in steps:
            self._named[name] = self.info_of(value)

    def info_of(self, value: Any) -> Any:
        """With an `Info` in place of each object."""
        return map_leaves(value, self._leaf)

    def _leaf(self, value: Any) -> Any:
        if type(value) is Name and not value.path:
            return self._named[value.name]
        if type(value) is not Call:
            return value
        if owner_of(value.api):
            return value.args[0] if value.api.endswith((".eval", ".train")) else None
        info = new_info(value.api, value.args, value.kwargs)
        self.states += take_new_state(info).values()
        return info


def default_dtype(tensors: Iterable[TensorSpec]) -> str:
    """The one under which a case's layers are built: that of its first float tensor, as a user would set it."""
    floats: Iterator[str] = (tensor.dtype for tensor in tensors if tensor.dtype in FLOAT_DTYPES)
    dtype = next(floats, "float32")
    return "float32" if dtype.startswith("float8") else dtype


def spec_of(state: State, default: str) -> TensorSpec:
    dtype = state.dtype or default
    return TensorSpec(state.shape, "float32" if state.is_at_least_float32 and dtype == "float16" else dtype)
