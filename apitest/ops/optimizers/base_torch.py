"""What the references of optimizers share: groups, rates, clipping, regularisation, master weights and state."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import torch

from apitest.ops.objects import Attributes
from apitest.ops.objects_torch import attributes_of
from apitest.ops.optimizers.gradient_options_torch import Clip, ClipGradByGlobalNorm, as_regularizer
from apitest.ops.optimizers.optimizers import OPTIMIZERS, OptimizerInfo
from apitest.ops.optimizers.schedules_torch import Scheduler
from apitest.ops.optimizers.updates_torch import Options, State, computing_with
from apitest.ops.rule_arguments import Tensor, at_least_float32, require, require_floats, to_number
from apitest.ops.rules import MissingReference, rule

T = TypeVar("T", bound=type["Optimizer"])

# The ranges that the update rules presuppose.
_SHARES = ("beta1", "beta2", "rho")
_NOT_NEGATIVE = ("epsilon", "momentum_decay")


@dataclass(eq=False)
class Parameter:
    tensor: Tensor
    # The optimizer's, overridden by the group's.
    options: dict[str, Any]
    # The group's factor for the rate.
    scale: Any

    @property
    def attributes(self) -> Attributes:
        return attributes_of(self.tensor)

    @property
    def sparse_rows(self) -> set[int] | None:
        """The rows that a sparse embedding has looked up since the gradient was cleared."""
        return getattr(self.tensor, "sparse_rows", None)


class OwnState(dict[str, Any]):
    """A state as `state_dict` gives it, which Paddle keys by names that it generated for this one optimizer."""

    owner: object


class Optimizer:
    update: ClassVar[Callable[..., Any]]
    # The accumulators that start at zero.
    zeros: ClassVar[tuple[str, ...]] = ()

    def __init__(self, info: OptimizerInfo) -> None:
        require(isinstance(info.parameters, Iterable), "parameters must be a list")
        require(not isinstance(info.parameters, (Tensor, dict)), "parameters must be a list")
        info.parameters = list(info.parameters)
        self.info, self.rate = info, info.learning_rate
        require(isinstance(self.rate, (float, Scheduler, Tensor)), "learning_rate must be a float or a scheduler")
        self.parameters = [parameter for group in info.groups for parameter in self._parameters_of(group)]
        require(self.parameters, "there are no parameters")
        require(
            len({id(item.tensor) for item in self.parameters}) == len(self.parameters), "a parameter is given twice"
        )
        # Both by the parameter's position.
        self.accumulators: dict[int, dict[str, Any]] = {}
        self.master_weights: dict[int, Tensor] = {}

    def _parameters_of(self, group: dict[str, Any]) -> Iterator[Parameter]:
        own = {key: value for key, value in group.items() if key not in ("params", "learning_rate")}
        if fixed := own.keys() & {"amsgrad", "multi_precision", "always_adapt", "batch_num", "etas"}:
            raise MissingReference(f"the documents do not say whether a group can set {min(fixed)}")
        options = vars(self.info) | {key: value for key, value in own.items() if value is not None}
        self.check(options)
        for item in group["params"]:
            for tensor in item if isinstance(item, Iterator) else [item]:
                require(isinstance(tensor, Tensor) and tensor.is_leaf, "a parameter must be a leaf tensor")
                require_floats(tensor)
                yield Parameter(tensor, options, group.get("learning_rate", 1.0))

    def check(self, options: dict[str, Any]) -> None:
        for name, value in options.items():
            require(name in self.info.tensor_options or not isinstance(value, Tensor), f"{name} cannot be a tensor")
            require(name not in _SHARES or 0 <= to_number(value) < 1, f"{name} must lie in [0, 1)")
            require(name not in _NOT_NEGATIVE or to_number(value) >= 0, f"{name} must not be negative")
        require(isinstance(options["grad_clip"], Clip | None), "grad_clip must be one of the ClipGradBy classes")

    def get_lr(self) -> Any:
        return self.rate() if isinstance(self.rate, Scheduler) else to_number(self.rate)

    def set_lr(self, value: float) -> None:
        require(not isinstance(self.rate, Scheduler), "the rate of an optimizer that has a scheduler cannot be set")
        require(isinstance(value, (int, float)), "the rate must be a number")
        self.rate = float(value)

    def set_lr_scheduler(self, scheduler: Scheduler) -> None:
        require(isinstance(scheduler, Scheduler), "that is no scheduler")
        self.rate = scheduler

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for parameter in self.parameters:
            tensor = parameter.tensor
            if tensor.requires_grad and tensor.grad is not None:
                tensor.grad = tensor.grad.detach().zero_() if set_to_zero else None
            if parameter.sparse_rows:
                parameter.sparse_rows.clear()

    def step(self) -> None:
        self._step(self.parameters)

    def minimize(
        self, loss: Tensor, startup_program: Any = None, parameters: Any = None, no_grad_set: Any = None
    ) -> None:
        """In eager mode it uses the gradients that `backward` has left."""
        if no_grad_set:
            raise MissingReference("the reference has no no_grad_set")
        self._step([item for item in self.parameters if not parameters or any(item.tensor is p for p in parameters)])

    def state_dict(self) -> dict[str, Any]:
        state = OwnState(accumulators=dict(self.accumulators), master_weights=dict(self.master_weights))
        state.owner = self
        if isinstance(self.rate, Scheduler):
            state["LR_Scheduler"] = self.rate.state_dict()
        return state

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        is_foreign = isinstance(state_dict, OwnState) and state_dict.owner is not self and state_dict["accumulators"]
        require(not is_foreign, "in one process, the names in a state fit only the optimizer that gave it")
        self.accumulators, self.master_weights = dict(state_dict["accumulators"]), dict(state_dict["master_weights"])
        if isinstance(self.rate, Scheduler):
            self.rate.set_state_dict(state_dict["LR_Scheduler"])

    def initial_state(self, param: Tensor, options: Options) -> dict[str, Any]:
        return dict.fromkeys(self.zeros, torch.zeros_like(param))

    def regularizer_of(self, parameter: Parameter) -> Any:
        return parameter.attributes.regularizer or as_regularizer(parameter.options.get("weight_decay"))

    def regularized(self, parameter: Parameter, grad: Tensor) -> Tensor:
        regularizer = self.regularizer_of(parameter)
        return grad + regularizer.gradient(parameter.tensor).to(grad.dtype) if regularizer else grad

    def updated(self, parameter: Parameter, param: Tensor, grad: Tensor, state: State, options: Options) -> Any:
        return type(self).update(param, grad, options.learning_rate, state, options)

    def clipped_gradients(self, parameters: list[Parameter]) -> dict[Parameter, Tensor]:
        """A global norm spans all the groups that have the same clip."""
        grads = {item: item.tensor.grad for item in parameters if item.tensor.grad is not None}
        grads = {item: grad.detach().clone() for item, grad in grads.items() if item.tensor.requires_grad}
        shared = defaultdict(list)
        for item in grads:
            if item.options["grad_clip"] and item.attributes.need_clip:
                shared[item.options["grad_clip"]].append(item)
        for clip, items in shared.items():
            grads.update(zip(items, clip.clipped([grads[item] for item in items]), strict=True))
            for item in items if isinstance(clip, ClipGradByGlobalNorm) else ():
                # Its formula assigns to the gradients. Since Paddle 3.0, that reaches a dense `grad` with an axis.
                if item.sparse_rows is None and item.tensor.ndim:
                    item.tensor.grad = grads[item]
        return grads

    def _step(self, parameters: list[Parameter]) -> None:
        with torch.no_grad():
            for parameter, grad in self.clipped_gradients(parameters).items():
                is_taken = parameter.sparse_rows is None or self.info.takes_sparse_gradients
                require(is_taken, "this optimizer is documented not to take sparse gradients")
                self._update(parameter, self.regularized(parameter, grad))

    def _update(self, parameter: Parameter, grad: Tensor) -> None:
        position = self.parameters.index(parameter)
        param = self.master_weights.get(position, at_least_float32(parameter.tensor.detach()))
        rate = float(self.get_lr() * to_number(parameter.scale) * parameter.attributes.learning_rate)
        options = computing_with(parameter.options | {"learning_rate": rate}, param)
        accumulators = self.accumulators.setdefault(position, {})
        state = State(**(accumulators or self.initial_state(param, options)))
        param = self.updated(parameter, param, grad.to(param.dtype), state, options)
        accumulators.update(vars(state))
        if parameter.options.get("multi_precision"):
            self.master_weights[position] = param
        parameter.tensor.copy_(param)


def reference(cls: T) -> T:
    """Registers the reference of the optimizer of the same name."""
    name = f"optimizer.{cls.__name__}"

    def construct(*args: Any, **kwargs: Any) -> Optimizer:
        return cls(OPTIMIZERS[name](*args, **kwargs))

    construct.__signature__ = inspect.signature(OPTIMIZERS[name])  # type: ignore[attr-defined]
    rule(name)(construct)
    return cls
