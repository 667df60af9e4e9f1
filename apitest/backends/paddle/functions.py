"""From the name of an API to the installed Paddle's function."""

from contextlib import suppress
from functools import partial
from typing import Any

from apitest.backends.interpreter import Function
from apitest.backends.paddle.gradients import kept_gradient
from apitest.backends.paddle.objects import call_method, load_state, read_property, state_named
from apitest.cases.catalog import is_paddle_class, is_paddle_function, load_namespace
from apitest.cases.classes import is_property, kind_of
from apitest.cases.names import PLUGIN_APIS
from apitest.core.outcome import Failure
from apitest.core.program import owner_of
from apitest.core.reason import Kind, Reason
from apitest.core.status import Stage, Status
from apitest.ops.builtins import BUILTINS, LOAD_STATE


def resolve(api: str) -> Function:
    if registered := PLUGIN_APIS.get(api):
        return registered
    namespace, _, name = api.rpartition(".")
    if not namespace:
        return load_checked_state if api == LOAD_STATE else BUILTINS[api]
    if api == "paddle.Tensor.grad":
        return kept_gradient
    if is_property(api):
        return partial(read_property, name)
    if owner_of(api):
        return partial(call_method, name)
    if name == "__setattr__":
        return setattr
    try:
        function: Function = getattr(load_namespace(namespace), name)
    except (ImportError, AttributeError):
        raise Failure(Status.UNSUPPORTED, Stage.FORWARD, f"this build has no {api}") from None
    if not (is_paddle_class(function) if kind_of(api) else is_paddle_function(function)):
        raise Failure(Status.INVALID, Stage.FORWARD, f"{api} is not one of Paddle's functions")
    return function


def load_checked_state(layer: Any, state: dict[str, Any]) -> list[Any]:
    """Checkpoints depend on the names, shapes and dtypes, so a layer that departs from them is wrong."""
    own = {name: _form(tensor) for name, tensor in layer.state_dict().items()}
    for name in state.keys() - own.keys():
        # What only the `state_dict` lacks shows later, as a wrong restored output.
        with suppress(AttributeError, LookupError, TypeError):
            own[name] = _form(state_named(layer, [name])[name])
    for name, tensor in state.items():
        if own.get(name) != _form(tensor):
            reason = Reason(Kind.OBJECT, observation=name, got=own.get(name, "no such state"), expected=_form(tensor))
            raise Failure(Status.MISMATCH, Stage.FORWARD, reason)
    return load_state(layer, state)


def _form(tensor: Any) -> str:
    return f"{str(tensor.dtype).rpartition('.')[2]}{list(tensor.shape)}"
