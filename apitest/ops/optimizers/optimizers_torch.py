"""The optimizers that update each parameter by itself: their accumulators, and the options that are theirs alone."""

from typing import Any, ClassVar

import torch

from apitest.ops.optimizers import updates_torch as updates
from apitest.ops.optimizers.base_torch import Optimizer, Parameter, reference
from apitest.ops.optimizers.updates_torch import Options, State
from apitest.ops.rule_arguments import Tensor, require


@reference
class SGD(Optimizer):
    update = updates.sgd


@reference
class Momentum(Optimizer):
    update = updates.momentum
    zeros = ("velocity",)

    def regularized(self, parameter: Parameter, grad: Tensor) -> Tensor:
        return super().regularized(parameter, grad * parameter.options["rescale_grad"])


class _WithMoments(Optimizer):
    zeros: ClassVar[tuple[str, ...]] = ("moment1", "moment2", "moment2_max")

    def initial_state(self, param: Tensor, options: Options) -> dict[str, Any]:
        return super().initial_state(param, options) | {"beta1_pow": options.beta1, "beta2_pow": options.beta2}


@reference
class Adam(_WithMoments):
    update = updates.adam

    def updated(self, parameter: Parameter, param: Tensor, grad: Tensor, state: State, options: Options) -> Any:
        before = dict(vars(state))
        new = super().updated(parameter, param, grad, state, options)
        if not options.lazy_mode or parameter.sparse_rows is None:
            return new
        is_used = torch.tensor([[row in parameter.sparse_rows] for row in range(len(param))])
        for name in self.zeros:
            setattr(state, name, torch.where(is_used, getattr(state, name), before[name]))
        return torch.where(is_used, new, param)


@reference
class AdamW(_WithMoments):
    update = updates.adamw

    def check(self, options: dict[str, Any]) -> None:
        super().check(options)
        require(isinstance(options["weight_decay"], (int, float, Tensor)), "weight_decay must be a number")

    def regularizer_of(self, parameter: Parameter) -> Any:
        return parameter.attributes.regularizer

    def updated(self, parameter: Parameter, param: Tensor, grad: Tensor, state: State, options: Options) -> Any:
        # A case can only write functions that ignore a parameter and its name.
        if options.lr_ratio:
            options.learning_rate = options.learning_rate * options.lr_ratio(param)
        if options.apply_decay_param_fun and not options.apply_decay_param_fun(""):
            options.weight_decay = 0.0
        return super().updated(parameter, param, grad, state, options)


@reference
class Adamax(_WithMoments):
    update = updates.adamax
    zeros = ("moment", "inf_norm")


@reference
class Lamb(_WithMoments):
    update = updates.lamb

    def updated(self, parameter: Parameter, param: Tensor, grad: Tensor, state: State, options: Options) -> Any:
        if options.exclude_from_weight_decay_fn and options.exclude_from_weight_decay_fn(param):
            options.lamb_weight_decay = 0.0
        return super().updated(parameter, param, grad, state, options)


@reference
class NAdam(Optimizer):
    update = updates.nadam
    zeros = ("moment1", "moment2")

    def initial_state(self, param: Tensor, options: Options) -> dict[str, Any]:
        products = dict.fromkeys(("momentum_decay_pow", "beta2_pow", "mu_product"), param.new_ones(()))
        return super().initial_state(param, options) | products


@reference
class RAdam(Optimizer):
    update = updates.radam
    zeros = ("moment1", "moment2")

    def initial_state(self, param: Tensor, options: Options) -> dict[str, Any]:
        return super().initial_state(param, options) | {"count": 0}


@reference
class Adagrad(Optimizer):
    update = updates.adagrad

    def initial_state(self, param: Tensor, options: Options) -> dict[str, Any]:
        return {"moment": torch.zeros_like(param) + options.initial_accumulator_value}


@reference
class Adadelta(Optimizer):
    update = updates.adadelta
    zeros = ("avg_squared_grad", "avg_squared_update")


@reference
class RMSProp(Optimizer):
    update = updates.rmsprop
    zeros = ("mean_square", "mean_grad", "moment")

    def check(self, options: dict[str, Any]) -> None:
        super().check(options)
        require(options["momentum"] >= 0, "momentum must not be negative")


@reference
class ASGD(Optimizer):
    update = updates.asgd
    zeros = ("d",)

    def check(self, options: dict[str, Any]) -> None:
        super().check(options)
        require(options["batch_num"] > 0, "batch_num must be positive")

    def initial_state(self, param: Tensor, options: Options) -> dict[str, Any]:
        return super().initial_state(param, options) | {"recent": []}

    def regularized(self, parameter: Parameter, grad: Tensor) -> Tensor:
        """The documented rule decays the present parameter, outside the average."""
        return grad

    def updated(self, parameter: Parameter, param: Tensor, grad: Tensor, state: State, options: Options) -> Any:
        state.y = state.recent[0] if len(state.recent) == options.batch_num else 0
        state.recent = [*state.recent, grad][-options.batch_num :]
        state.n = len(state.recent)
        decay = super().regularized(parameter, torch.zeros_like(grad))
        return super().updated(parameter, param, grad, state, options) - options.learning_rate * decay


@reference
class Rprop(Optimizer):
    update = updates.rprop
    zeros = ("prev",)

    def check(self, options: dict[str, Any]) -> None:
        super().check(options)
        (least, most), (shrink, grow) = options["learning_rate_range"], options["etas"]
        require(0 < least <= self.get_lr() <= most, "learning_rate must lie in learning_rate_range")
        require(0 < shrink < 1 < grow, "etas must be a factor below 1 and one above")

    def initial_state(self, param: Tensor, options: Options) -> dict[str, Any]:
        return super().initial_state(param, options) | {"learning_rate": torch.zeros_like(param) + self.get_lr()}
