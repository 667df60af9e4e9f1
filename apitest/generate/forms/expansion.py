"""From a case to the steps that check it."""

from collections.abc import Callable
from typing import Literal

from apitest.cases.classes import kind_of
from apitest.core.program import Call, Program, Step, owner_of
from apitest.generate.forms.layer import layer_steps
from apitest.generate.forms.optimizer import optimizer_steps
from apitest.generate.forms.scheduler import scheduler_steps
from apitest.generate.forms.script import Target

Form = Literal["call", "steps", "layer", "method", "optimizer", "scheduler"]

_EXPANSIONS: dict[Form, Callable[[Call, Target], tuple[Step, ...]]] = {
    "layer": layer_steps,
    "optimizer": optimizer_steps,
    "scheduler": scheduler_steps,
}


def form_of(case: Program) -> Form:
    if type(case) is Call:
        return "call"
    (name, value), *others = case.steps
    if others or name or type(value) is not Call:
        return "steps"
    kind, owner = kind_of(value.api), owner_of(value.api)
    if kind == "optimizer" or kind == "scheduler":
        return kind
    if not owner:
        return "steps"
    return "layer" if kind_of(owner) == "layer" and value.api.endswith(".__call__") else "method"


def is_expanded(form: Form) -> bool:
    return form in _EXPANSIONS


def steps_of(case: Program, target: Target = "eager") -> tuple[Step, ...]:
    expand = _EXPANSIONS.get(form_of(case))
    return expand(case.steps[0].value, target) if expand else case.steps
