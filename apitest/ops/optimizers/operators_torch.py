"""The in-place operators of the optimizers: one step of the same update rules, on state that the caller gives.

`radam_` has no rule, since what its argument `rho` holds is not documented.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from apitest.ops.optimizers import updates_torch as updates
from apitest.ops.optimizers.updates_torch import State, computing_with
from apitest.ops.rule_arguments import Tensor, at_least_float32, require, require_floats
from apitest.ops.rules import MissingReference, rule

Maybe = Tensor | None
Written = tuple[Maybe, ...]

# The state that may be one number for the whole parameter.
_SHARED = ("beta1_pow", "beta2_pow", "n")


def _step(
    update: Callable[..., Tensor],
    param: Tensor,
    grad: Tensor,
    rate: Maybe,
    master: Maybe,
    state: dict[str, Maybe],
    multi_precision: bool,
    skip_update: Maybe = None,
    read_only: Sequence[str] = (),
    **options: Any,
) -> Written:
    """Gives the parameter, the state and the master weight."""
    require_floats(param, grad, rate, *state.values())
    require(grad.shape == param.shape, "the gradient must have the parameter's shape")
    require(rate is None or rate.numel() == 1, "the learning rate must be one number")
    require(not multi_precision or master is not None, "multi_precision needs a master_param")
    if multi_precision and param.dtype == torch.get_default_dtype() == torch.float32:
        raise MissingReference("multi_precision is documented only for parameters of 16 bits")
    old = master if multi_precision and master is not None else at_least_float32(param)
    given = {name: tensor for name, tensor in state.items() if tensor is not None}
    for name, tensor in given.items():
        require(tensor.shape == param.shape or (name in _SHARED and tensor.numel() == 1), f"{name} has a wrong shape")
    if skip_update is None or not skip_update.item():
        new_state = State(**{name: _fitted(tensor, old) for name, tensor in given.items()})
        step_size = rate if rate is None else _fitted(rate, old)
        new = update(old, grad.to(old.dtype), step_size, new_state, computing_with(options, old))
        for name in given.keys() - read_only:
            given[name].copy_(getattr(new_state, name))
        if multi_precision:
            old.copy_(new)
        param.copy_(new)
    return param, *state.values(), master


def _fitted(tensor: Tensor, param: Tensor) -> Tensor:
    return (tensor if tensor.shape == param.shape else tensor.reshape(())).to(param.dtype)


def _each(operator: Callable[..., Written], count: int, *lists: Sequence[Any] | None) -> tuple[Any, ...]:
    """Calls it for each parameter. A list of one item serves all, and a missing one gives None."""
    columns = [[None] * count if not items else list(items) * count if len(items) == 1 else items for items in lists]
    require(all(len(column) == count for column in columns), "there must be one of each tensor for each parameter")
    results = zip(*map(operator, *columns), strict=True)
    return tuple(None if tensors[0] is None else list(tensors) for tensors in results)


@rule("_C_ops.sgd_")
def sgd(param: Tensor, rate: Tensor, grad: Tensor, master: Maybe, multi_precision: bool) -> Written:
    return _step(updates.sgd, param, grad, rate, master, {}, multi_precision)


@rule("_C_ops.momentum_")
def momentum(
    param: Tensor, grad: Tensor, velocity: Tensor, rate: Tensor, master: Maybe, mu: float, use_nesterov: bool,
    regularization: str, coeff: float, multi_precision: bool, rescale_grad: float,
) -> Written:  # fmt: skip
    def update(old: Tensor, grad: Tensor, *rest: Any) -> Any:
        return updates.momentum(old, grad * rescale_grad + (coeff * old if regularization == "l2_decay" else 0), *rest)

    state: dict[str, Maybe] = {"velocity": velocity}
    return _step(update, param, grad, rate, master, state, multi_precision, momentum=mu, use_nesterov=use_nesterov)


@rule("_C_ops.merged_momentum_")
def merged_momentum(
    params: list[Tensor], grads: list[Tensor], velocities: list[Tensor], rates: list[Tensor], masters: Any, mu: float,
    use_nesterov: bool, regularizations: list[str], coeffs: list[float], multi_precision: bool, rescale_grad: float,
) -> tuple[Any, ...]:  # fmt: skip
    def one(
        param: Tensor, grad: Tensor, velocity: Tensor, rate: Tensor, master: Maybe, kind: str, by: float
    ) -> Written:
        return momentum(param, grad, velocity, rate, master, mu, use_nesterov, kind, by, multi_precision, rescale_grad)

    return _each(one, len(params), params, grads, velocities, rates, masters, regularizations, coeffs)


@rule("_C_ops.adamw_")
def adamw(
    param: Tensor, grad: Tensor, rate: Tensor, moment1: Tensor, moment2: Tensor, moment2_max: Maybe, beta1_pow: Tensor,
    beta2_pow: Tensor, master: Maybe, skip_update: Maybe, beta1: Any, beta2: Any, epsilon: Any, lr_ratio: float,
    coeff: float, with_decay: bool, lazy_mode: bool, rows_for_threads: int, multi_precision: bool,
    use_global_beta_pow: bool, amsgrad: bool,
) -> Written:  # fmt: skip
    require(not amsgrad or moment2_max is not None, "amsgrad needs moment2_max")
    state = {"moment1": moment1, "moment2": moment2, "moment2_max": moment2_max}
    state |= {"beta1_pow": beta1_pow, "beta2_pow": beta2_pow}
    return _step(
        updates.adamw, param, grad, rate * lr_ratio, master, state, multi_precision, skip_update,
        _SHARED if use_global_beta_pow else (),
        beta1=beta1, beta2=beta2, epsilon=epsilon, weight_decay=coeff if with_decay else 0.0, amsgrad=amsgrad,
    )  # fmt: skip


@rule("_C_ops.adam_")
def adam(*args: Any) -> Written:
    """The arguments of `adamw_`, less the three that follow epsilon."""
    without_decay: list[Any] = [*args[:13], 1.0, 0.0, False, *args[13:]]
    return adamw(*without_decay)


@rule("_C_ops.merged_adam_")
def merged_adam(*args: Any) -> tuple[Any, ...]:
    """A list for each of the first nine arguments of `adam_`, its betas and epsilon, and its last three."""
    lists, numbers, flags = args[:9], args[9:12], args[12:]
    return _each(lambda *tensors: adam(*tensors, None, *numbers, False, 0, *flags), len(lists[0]), *lists)


@rule("_C_ops.adamax_")
def adamax(
    param: Tensor, grad: Tensor, rate: Tensor, moment: Tensor, inf_norm: Tensor, beta1_pow: Tensor, master: Maybe,
    beta1: float, beta2: float, epsilon: float, multi_precision: bool,
) -> Written:  # fmt: skip
    state: dict[str, Maybe] = {"moment": moment, "inf_norm": inf_norm, "beta1_pow": beta1_pow}
    options = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
    _step(updates.adamax, param, grad, rate, master, state, multi_precision, None, _SHARED, **options)
    return param, moment, inf_norm, master


@rule("_C_ops.nadam_")
def nadam(
    param: Tensor, grad: Tensor, rate: Tensor, decay_pow: Tensor, beta2_pow: Tensor, mu_product: Tensor,
    moment1: Tensor, moment2: Tensor, master: Maybe, beta1: float, beta2: float, epsilon: float, momentum_decay: float,
    multi_precision: bool,
) -> Written:  # fmt: skip
    state: dict[str, Maybe] = {"momentum_decay_pow": decay_pow, "beta2_pow": beta2_pow, "mu_product": mu_product}
    state |= {"moment1": moment1, "moment2": moment2}
    options: dict[str, Any] = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "momentum_decay": momentum_decay}
    return _step(updates.nadam, param, grad, rate, master, state, multi_precision, **options)


@rule("_C_ops.adagrad_")
def adagrad(
    param: Tensor, grad: Tensor, moment: Tensor, rate: Tensor, master: Maybe, epsilon: float, multi_precision: bool
) -> Written:
    return _step(updates.adagrad, param, grad, rate, master, {"moment": moment}, multi_precision, epsilon=epsilon)


@rule("_C_ops.adadelta_")
def adadelta(
    param: Tensor, grad: Tensor, squared_grad: Tensor, squared_update: Tensor, rate: Tensor, master: Maybe, rho: float,
    epsilon: float, multi_precision: bool,
) -> Written:  # fmt: skip
    state: dict[str, Maybe] = {"avg_squared_grad": squared_grad, "avg_squared_update": squared_update}
    return _step(updates.adadelta, param, grad, rate, master, state, multi_precision, rho=rho, epsilon=epsilon)


@rule("_C_ops.rmsprop_")
def rmsprop(
    param: Tensor, mean_square: Tensor, grad: Tensor, moment: Tensor, rate: Tensor, mean_grad: Maybe, master: Maybe,
    epsilon: float, decay: float, momentum: float, centered: bool, multi_precision: bool,
) -> Written:  # fmt: skip
    require(not centered or mean_grad is not None, "centered needs mean_grad")
    state = {"moment": moment, "mean_square": mean_square, "mean_grad": mean_grad}
    options: dict[str, Any] = {"epsilon": epsilon, "rho": decay, "momentum": momentum, "centered": centered}
    return _step(updates.rmsprop, param, grad, rate, master, state, multi_precision, **options)


@rule("_C_ops.lamb_")
def lamb(
    param: Tensor, grad: Tensor, rate: Tensor, moment1: Tensor, moment2: Tensor, beta1_pow: Tensor, beta2_pow: Tensor,
    master: Maybe, skip_update: Maybe, weight_decay: float, beta1: float, beta2: float, epsilon: float,
    always_adapt: bool, multi_precision: bool,
) -> Written:  # fmt: skip
    state: dict[str, Maybe] = {"moment1": moment1, "moment2": moment2, "beta1_pow": beta1_pow, "beta2_pow": beta2_pow}
    return _step(
        updates.lamb, param, grad, rate, master, state, multi_precision, skip_update,
        lamb_weight_decay=weight_decay, beta1=beta1, beta2=beta2, epsilon=epsilon, always_adapt=always_adapt,
    )  # fmt: skip


@rule("_C_ops.asgd_")
def asgd(
    param: Tensor, grad: Tensor, rate: Tensor, d: Tensor, y: Tensor, n: Tensor, master: Maybe, multi_precision: bool
) -> Written:
    require(not n.is_floating_point(), "n must be an integer")
    state: dict[str, Maybe] = {"d": d, "y": y, "n": n.double()}
    _step(updates.asgd, param, grad, rate, master, state, multi_precision, None, _SHARED)
    return param, d, y, master


@rule("_C_ops.rprop_")
def rprop(
    param: Tensor, grad: Tensor, prev: Tensor, rates: Tensor, master: Maybe, limits: Tensor, etas: Tensor,
    multi_precision: bool,
) -> Written:  # fmt: skip
    state: dict[str, Maybe] = {"prev": prev, "learning_rate": rates}
    return _step(
        updates.rprop, param, grad, None, master, state, multi_precision, learning_rate_range=limits, etas=etas
    )


@rule("_C_ops.squared_l2_norm")
def squared_l2_norm(x: Tensor) -> Tensor:
    """What `ClipGradByGlobalNorm` adds up."""
    require_floats(x)
    return at_least_float32(x).square().sum().reshape(1).to(x.dtype)


@rule("_C_ops.clip_by_norm")
def clip_by_norm(x: Tensor, max_norm: float) -> Tensor:
    require_floats(x)
    require(max_norm > 0, "max_norm must be positive")
    wide = at_least_float32(x)
    return (wide * (max_norm / wide.square().sum().sqrt().clamp(min=max_norm))).to(x.dtype)
