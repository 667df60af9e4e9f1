"""From a Paddle API name to a function on torch tensors."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

from apitest.cases.classes import WRAPPERS, is_property, kind_of
from apitest.core.program import owner_of
from apitest.ops.aliases import related_names, resolve_aliases, short_name
from apitest.ops.builtins import BUILTINS, LOAD_STATE, is_builtin
from apitest.ops.discovery import import_families
from apitest.ops.registry import op_for
from apitest.ops.rules import CHOICE_RULES, RESHAPING_IN_PLACE, RULES, InvalidCall

# The operators of optimizers, `kl_divergence` and `dynamic_decode` lie with their classes.
_NAMESPACES_OF_OBJECTS = ("paddle._C_ops.", "paddle.distribution.", "paddle.nn.dynamic_decode")


class NoRule(LookupError):
    """There is no rule for this API."""


class Converted:
    """A rule behind Paddle's calling conventions: keyword aliases, `name`, `out` and the in-place form."""

    def __init__(
        self, api: str, rule_name: str, rule: Callable[..., Any], choice_rule: Callable[..., Any] | None = None
    ) -> None:
        self.api = api
        self.rule_name = rule_name
        self.rule = rule
        self.derives_in_place = api.endswith("_") and not rule_name.endswith("_")
        self.rule_signature = inspect.signature(self.rule)
        self._parameters = self.rule_signature.parameters
        kinds = [parameter.kind for parameter in self._parameters.values()]
        takes_name = "name" in self._parameters or inspect.Parameter.VAR_POSITIONAL in kinds
        self._name_position = None if takes_name else kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)
        # As in `zeros(2, 3)`, sizes may come one by one, unless a number can follow them.
        takes_sizes = "shape" in self._parameters and "fill_value" not in self._parameters
        self._sizes_position = list(self._parameters).index("shape") if takes_sizes else None
        self.choice_rule = choice_rule
        self._choice_parameters = list(inspect.signature(self.choice_rule).parameters)[1:] if self.choice_rule else []
        self.__name__ = api.rpartition(".")[2]
        self.__signature__ = self._with_name()

    def __repr__(self) -> str:
        return f"<{self.api} on torch tensors>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        out = None if "out" in self._parameters else kwargs.pop("out", None)
        args, kwargs = self.for_rule(args, kwargs)
        if self.derives_in_place:
            return self._in_place(args, kwargs)
        result = self.rule(*args, **kwargs)
        if out is None:
            return result
        return _overwrite(out, result) if isinstance(out, torch.Tensor) else tuple(map(_overwrite, out, result))

    def for_rule(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments as the rule itself takes them."""
        start = self._sizes_position
        if start is not None and len(args) > start + 1 and all(type(size) is int for size in args[start:]):
            args = (*args[:start], list(args[start:]))
        if self._name_position is not None and len(args) == self._name_position + 1:
            args = args[:-1]
        if kwargs:
            kwargs = resolve_aliases(kwargs, self._parameters)
            for convention in ("name", "out"):
                if convention not in self._parameters:
                    kwargs.pop(convention, None)
        return args, kwargs

    def for_choice_rule(self, expected: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments that the choice rule names after the answer."""
        args, kwargs = self.for_rule(args, kwargs)
        bound = self.rule_signature.bind(*args, **kwargs)
        bound.apply_defaults()
        available = {**bound.arguments, "expected": expected}
        return {name: available[name] for name in self._choice_parameters}

    def seed_argument(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> int | str | None:
        """The position or keyword of a `seed` argument that takes the place of the global seed."""
        if "seed" not in self._parameters:
            return None
        position, default = list(self._parameters).index("seed"), self._parameters["seed"].default
        place: int | str = position if position < len(args) else "seed"
        given = args[position] if position < len(args) else kwargs.get("seed", default)
        return place if isinstance(given, int) and given != default else None

    def _in_place(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> torch.Tensor:
        bound = self.rule_signature.bind(*args, **kwargs)
        first, target = next(iter(bound.arguments.items()))
        # The backward pass may need the values that are about to be overwritten.
        bound.arguments[first] = target.clone()
        write = _overwrite if self.rule_name in RESHAPING_IN_PLACE else write_in_place
        return write(target, self.rule(*bound.args, **bound.kwargs))

    def _with_name(self) -> inspect.Signature:
        if self._name_position is None:
            return self.rule_signature
        parameters = list(self._parameters.values())
        name = inspect.Parameter("name", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
        parameters.insert(self._name_position, name)
        return self.rule_signature.replace(parameters=parameters)


def write_in_place(target: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    if result.shape != target.shape:
        raise InvalidCall(f"a result of shape {list(result.shape)} does not fit in place of {list(target.shape)}")
    return _overwrite(target, result)


def _overwrite(target: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    if (target.shape, target.dtype) == (result.shape, result.dtype):
        return target.copy_(result)
    if result.requires_grad and not target.requires_grad:
        # An `out` of another shape is resized, and having no history of its own, it can take the result's.
        target.data = torch.empty_like(result)
        return target.copy_(result)
    # Autograd cannot follow a tensor that changes shape or dtype, so then only the returned one has the history.
    if not target.requires_grad or result.is_floating_point() or result.is_complex():
        target.data = result.detach()
    return result


@cache
def load_rules(with_objects: bool = True) -> None:
    import_families(torch_files=True, with_objects=with_objects)


@cache
def _is_of_objects(api: str) -> bool:
    return bool(kind_of(owner_of(api) or api)) or api in WRAPPERS or api.startswith(_NAMESPACES_OF_OBJECTS)


def _rule_name(api: str) -> str | None:
    if is_builtin(api) and (api in BUILTINS or api == LOAD_STATE):
        return api
    for with_objects in (False, True) if _is_of_objects(api) else (False,):
        load_rules(with_objects)
        if found := next((name for name in related_names(api) if name in RULES), None):
            return found
    return None


def has_rule(api: str) -> bool:
    return short_name(api) in RULES or _rule_name(api) is not None


@cache
def convert(api: str) -> Converted:
    """A function that takes the arguments of `api`, such as `paddle.Tensor.add_`, with torch tensors for Paddle's."""
    rule_name = _rule_name(api)
    if rule_name is None:
        raise NoRule(f"there is no torch rule for {api}")
    if owner_of(api) or rule_name not in RULES or kind_of(api) == "layer":
        return _of_object(api, rule_name)
    return Converted(f"paddle.{short_name(api)}", rule_name, RULES[rule_name], CHOICE_RULES.get(rule_name))


def _of_object(api: str, rule_name: str) -> Converted:
    """A layer's constructor, a builtin, or a method or property of whatever a class's rule has made."""
    # Only here, since it needs NumPy.
    from apitest.ops.objects_torch import call_method, follow_layer, load_state, read_property, with_info

    if rule_name not in RULES:
        return Converted(api, api, BUILTINS.get(api, load_state))
    if not owner_of(api):
        return Converted(api, rule_name, with_info(api, RULES[rule_name]))
    name, function = api.rpartition(".")[2], op_for(owner_of(api)).forwards_to
    has_choices = name == "__call__" and (
        choice_rule_for(function) if function else hasattr(RULES[rule_name], "follow")
    )
    rule = partial(read_property if is_property(api) else call_method, name)
    return Converted(api, short_name(api), rule, follow_layer if has_choices else CHOICE_RULES.get(short_name(api)))


@cache
def choice_rule_for(api: str) -> Callable[..., Any] | None:
    """The API's choice rule, as a function of the answer, the rule's outputs and the call's arguments."""
    converted = convert(api)
    if (choice_rule := converted.choice_rule) is None:
        return None
    return lambda answer, outputs, args, kwargs: choice_rule(answer, **converted.for_choice_rule(outputs, args, kwargs))
