"""Functions that are the same code for Paddle's objects and for their references, and so need no rule."""

from collections.abc import Callable
from typing import Any, TypeVar

from apitest.cases.builtins import CASE_BUILTINS

F = TypeVar("F", bound=Callable[..., Any])

# Gives a new layer its drawn parameters and buffers. Each framework has its own.
LOAD_STATE = "load_state"

# Only those of `CASE_BUILTINS` can be written in a case. The others are steps of the checks of objects.
BUILTINS: dict[str, Callable[..., Any]] = dict(CASE_BUILTINS)


def builtin(function: F) -> F:
    BUILTINS[function.__name__] = function
    return function


def is_builtin(api: str) -> bool:
    """A plug-in's API has a dot in its name, as Paddle's have."""
    return "." not in api


@builtin
def read_state(layer: Any, name: str) -> Any:
    """`spectral_norm` renames a parameter. One that the `state_dict` lacks is found through attributes."""
    state = layer.state_dict()
    if key := next((key for key in (name, f"{name}_orig") if key in state), None):
        return state[key]
    for part in name.split("."):
        layer = layer[int(part)] if part.isdigit() else getattr(layer, part)
    return layer


@builtin
def shapes_of(value: Any) -> list[Any]:
    """All that is determined about the result of a layer that hides a dropout."""
    if isinstance(value, (list, tuple)):
        return [shape for item in value for shape in shapes_of(item)]
    return [str(list(value.shape))] if hasattr(value, "shape") else []


@builtin
def rates(scheduler: Any, count: int) -> list[float]:
    """The present rate, and the one after each step, so many in all."""
    seen = [float(scheduler())]
    while len(seen) < count:
        scheduler.step()
        seen.append(float(scheduler()))
    return seen


@builtin
def rates_at(scheduler: Any, epochs: list[int]) -> list[float]:
    seen = []
    for epoch in epochs:
        scheduler.step(epoch)
        seen.append(float(scheduler()))
    return seen


@builtin
def rates_after(scheduler: Any, metrics: Any) -> list[float]:
    seen = []
    for metric in metrics:
        scheduler.step(metric)
        seen.append(float(scheduler()))
    return seen


@builtin
def as_reloaded(state: Any) -> Any:
    """A copy of an optimizer's state, as a second optimizer of the same parameters would find it in a new process.

    Paddle numbers the names of accumulators through a process, so here the second one asks for the next number.
    """

    def copied(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: copied(item) for key, item in value.items()}
        return value.detach().clone() if hasattr(value, "detach") else value

    copy = copied(state)
    for key in state:
        stem, _, number = key.rpartition("_")
        if number.isdigit():
            copy[f"{stem}_{int(number) + 1}"] = copy[key]
    return copy


@builtin
def master_weights(optimizer: Any) -> list[Any]:
    return [weight.clone() for weight in optimizer.state_dict().get("master_weights", {}).values()]


@builtin
def bowl(optimizer: Any, parameters: list[Any], centres: list[Any]) -> Callable[[], Any]:
    """A closure for L-BFGS: a convex loss that is 0 at the centres, and so steep that a search ends very near them."""

    def closure() -> Any:
        optimizer.clear_grad()
        loss: Any = 0
        for parameter, centre in zip(parameters, centres, strict=True):
            square = (parameter - centre) * (parameter - centre)
            loss = loss + 256 * (square * (1 + centre * centre + square / 8)).sum()
        loss.backward()
        points.append(parameters[0].detach().clone())
        return loss

    points: list[Any] = []
    vars(closure)["points"] = points
    return closure


@builtin
def point_tried(closure: Any, number: int) -> Any:
    """The first parameter at that call of the closure, or at its last."""
    return closure.points[:number][-1]
