"""An optimizer: its parameters after each of several steps, of which a second optimizer takes the later ones."""

from dataclasses import replace
from typing import Any

from apitest.cases.classes import kind_of
from apitest.core.program import Call, Name, Step, TensorSpec, find_all, map_leaves
from apitest.generate.forms.script import Script, Target, method
from apitest.generate.infos import Survey, default_dtype, spec_of
from apitest.ops.objects import LayerInfo
from apitest.ops.optimizers.optimizers import LBFGS, OptimizerInfo
from apitest.ops.optimizers.schedules import Schedule

# The size of each step's gradients. A clip then acts in some steps only, and second moments also fall.
# Beside the first ones, a small decay or epsilon counts even where a step does not grow with the gradient.
_GRADIENT_SCALES = (2.0**-10, 1.0, 0.125, 4.0, 1.0, 1.0, 0.03125, 0.03125, 0.03125, 1.0)
_RESTORED_BEFORE = 6
# Of three or more parameters, the last gets no gradient in these steps.
_STEPS_WITHOUT_GRADIENT = (1, 8)
_SEARCHES, _SEARCH_RESTORED_BEFORE = 3, 3
_TOO_FEW_TO_CONVERGE = range(1, 5)
_POINTS_TRIED = (2, 3, 4)


def optimizer_steps(case: Call, target: Target) -> tuple[Step, ...]:
    training = _Training(case)
    if isinstance(training.info, LBFGS):
        training.search(target)
    else:
        training.descend(target)
    return training.script.steps


class _Training:
    def __init__(self, case: Call) -> None:
        self.script = Script()
        self.specs: dict[Name, TensorSpec] = {}
        self.options = 0
        self.dtype = default_dtype(find_all(case, TensorSpec))
        self.info = Survey(()).info_of(case)
        self.case: Call = map_leaves(case, self._named)
        self._construct("")

    def _named(self, leaf: Any) -> Any:
        """Both optimizers get the same tensors."""
        if type(leaf) is Call and leaf.api.endswith(".parameters"):
            return self._parameters_of(leaf)
        if type(leaf) is not TensorSpec:
            return leaf
        given = find_all(self.info.parameters, TensorSpec) if isinstance(self.info, OptimizerInfo) else [leaf]
        if not any(leaf is parameter for parameter in given):
            self.options += 1
            return self.script.define(f"option_{self.options}", leaf)
        return self._parameter(leaf, leaf)

    def _parameters_of(self, call: Call) -> list[Name]:
        layer = Survey(()).info_of(call.args[0])
        listed = self.script.define(f"parameters_from_{len(self.specs) + 1}", call)
        states = [state for _, state in layer.all_state()] if isinstance(layer, LayerInfo) else []
        return [
            self._parameter(Name(listed.name, (position,)), spec_of(state, self.dtype))
            for position, state in enumerate(states)
            if state.has_gradient
        ]

    def _parameter(self, value: Any, spec: TensorSpec) -> Name:
        name = self.script.define(f"parameter_{len(self.specs) + 1}", value)
        self.specs[name] = spec
        return name

    def _construct(self, prefix: str) -> None:
        self.stage = prefix
        self.scheduler: tuple[str, Name] | None = None

        def named(value: Any) -> Any:
            if type(value) is Call and kind_of(value.api) == "optimizer":
                args, kwargs = tuple(map(named, value.args)), {key: named(item) for key, item in value.kwargs.items()}
                return replace(value, args=args, kwargs=kwargs)
            if type(value) is Call and kind_of(value.api) == "scheduler":
                self.scheduler = value.api, self.script.define(f"{prefix}scheduler", value)
                return self.scheduler[1]
            return value

        self.optimizer = self.script.define(f"{prefix}optimizer", named(self.case))

    def _call(self, name: str, *args: Any) -> Call:
        return method(self.case.api, name, self.optimizer, *args)

    def _restore(self) -> None:
        state = self.script.define("state", Call("as_reloaded", (self._call("state_dict"),)))
        self._construct("restored_")
        self.script.add(self._call("set_state_dict", state))

    def _observe(self, step: int) -> None:
        for name in self.specs:
            copy = method("paddle.Tensor", "clone", method("paddle.Tensor", "detach", name))
            self.script.observe(f"{name.name}_after_{self.stage}step_{step}", copy)

    def descend(self, target: Target) -> None:
        schedule = getattr(self.info, "learning_rate", None)
        epochs = schedule.end - schedule.start if isinstance(schedule, Schedule) else len(_GRADIENT_SCALES)
        for step, scale in enumerate(_GRADIENT_SCALES[: int(max(min(epochs, len(_GRADIENT_SCALES)), 1))], 1):
            if step == _RESTORED_BEFORE and target == "eager":
                self._restore()
            names = list(self.specs)[: -1 if self._leaves_one_out(step) else None]
            gradients = [self._gradient(name, step, scale) for name in names]
            self.script.add(Call("paddle.autograd.backward", (names, gradients)))
            self.script.add(self._call("step"))
            # By default a cleared gradient is zeros, with which a step still decays and follows its momentum.
            set_to_zero = [False] if self._leaves_one_out(step + 1) else []
            self.script.add(self._call("clear_grad", *set_to_zero))
            self._observe(step)
            if self.scheduler:
                api, scheduler = self.scheduler
                metric = [1.0] if api.endswith(".ReduceOnPlateau") else []
                self.script.add(method(api, "step", scheduler, *metric))
        if getattr(self.info, "multi_precision", False) and all(it.dtype.endswith("16") for it in self.specs.values()):
            # The parameters are too coarse to show whether there are any.
            self.script.observe("master_weight", Call("master_weights", (self.optimizer,)))

    def _leaves_one_out(self, step: int) -> bool:
        return len(self.specs) > 2 and step in _STEPS_WITHOUT_GRADIENT

    def _gradient(self, parameter: Name, step: int, scale: float) -> Any:
        spec = self.specs[parameter]
        name = self.script.define(f"{parameter.name}_gradient_{step}", TensorSpec(spec.shape, spec.dtype, spec.place))
        return name if scale == 1 else Call("paddle.scale", (name, scale))

    def search(self, target: Target) -> None:
        centres = [self.script.define(f"{name.name}_centre", spec) for name, spec in self.specs.items()]
        for step in range(1, _SEARCHES + 1):
            # Once the search has converged, its history no longer matters.
            if step == _SEARCH_RESTORED_BEFORE and target == "eager" and self.info.max_iter in _TOO_FEW_TO_CONVERGE:
                self._restore()
            closure = self.script.define(f"closure_{step}", Call("bowl", (self.optimizer, list(self.specs), centres)))
            self.script.add(self._call("step", closure))
            # Where the search converges, only its path shows a wrong step.
            for number in _POINTS_TRIED if step == 1 else ():
                self.script.observe(f"point_{number}_of_the_search", Call("point_tried", (closure, number)))
            self._observe(step)
        self.script.add(self._call("clear_grad"))
