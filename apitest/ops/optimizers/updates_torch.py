"""The update rules, for the optimizers and for their operators.

Each takes a parameter, its gradient, the rate, its state and the options. It gives the new parameter, and rebinds
the state, whose names are those of the operator's arguments. Options that are floats come as tensors of the dtype in
which it computes, so that the rounding of `1 - beta2**t` counts as rounding.
"""

from types import SimpleNamespace
from typing import Any

import torch

from apitest.ops.rule_arguments import Tensor

State = SimpleNamespace
Options = SimpleNamespace


def _average(old: Any, new: Any, kept: Any) -> Any:
    return kept * old + (1 - kept) * new


def _moments(grad: Tensor, state: State, options: Options) -> None:
    state.moment1 = _average(state.moment1, grad, options.beta1)
    state.moment2 = _average(state.moment2, grad * grad, options.beta2)


def _adam_direction(grad: Tensor, state: State, options: Options) -> Any:
    """Epsilon is added after the correction for bias, as in the paper's Algorithm 1."""
    _moments(grad, state, options)
    second = state.moment2
    if getattr(options, "amsgrad", False):
        second = state.moment2_max = torch.maximum(state.moment2_max, second)
    direction = state.moment1 / (1 - state.beta1_pow) / ((second / (1 - state.beta2_pow)).sqrt() + options.epsilon)
    state.beta1_pow, state.beta2_pow = state.beta1_pow * options.beta1, state.beta2_pow * options.beta2
    return direction


def sgd(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    return param - rate * grad


def momentum(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    state.velocity = options.momentum * state.velocity + grad
    return param - rate * (grad + options.momentum * state.velocity if options.use_nesterov else state.velocity)


def adam(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    return param - rate * _adam_direction(grad, state, options)


def adamw(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    """The decay has the plain rate, as in the paper."""
    return adam(param - rate * options.weight_decay * param, grad, rate, state, options)


def adamax(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    state.moment = _average(state.moment, grad, options.beta1)
    state.inf_norm = torch.maximum(options.beta2 * state.inf_norm + options.epsilon, grad.abs())
    correction, state.beta1_pow = 1 - state.beta1_pow, state.beta1_pow * options.beta1
    return param - rate / correction * state.moment / state.inf_norm


def nadam(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    _moments(grad, state, options)
    state.momentum_decay_pow, state.beta2_pow = state.momentum_decay_pow * 0.96, state.beta2_pow * options.beta2
    powers = (state.momentum_decay_pow, state.momentum_decay_pow * 0.96)
    mu, next_mu = (options.beta1 * (1 - power**options.momentum_decay / 2) for power in powers)
    state.mu_product = state.mu_product * mu
    first = next_mu * state.moment1 / (1 - state.mu_product * next_mu) + (1 - mu) * grad / (1 - state.mu_product)
    return param - rate * first / ((state.moment2 / (1 - state.beta2_pow)).sqrt() + options.epsilon)


def radam(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    _moments(grad, state, options)
    state.count += 1
    first, beta2_pow = state.moment1 / (1 - options.beta1**state.count), options.beta2**state.count
    limit = 2 / (1 - options.beta2) - 1
    rho = limit - 2 * state.count * beta2_pow / (1 - beta2_pow)
    if rho <= 5:
        return param - rate * first
    rectifier = ((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho)).sqrt()
    return param - rate * first * rectifier * (1 - beta2_pow).sqrt() / (state.moment2.sqrt() + options.epsilon)


def adagrad(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    state.moment = state.moment + grad * grad
    return param - rate * grad / (state.moment.sqrt() + options.epsilon)


def adadelta(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    state.avg_squared_grad = _average(state.avg_squared_grad, grad * grad, options.rho)
    update = grad * ((state.avg_squared_update + options.epsilon) / (state.avg_squared_grad + options.epsilon)).sqrt()
    state.avg_squared_update = _average(state.avg_squared_update, update * update, options.rho)
    return param - rate * update


def rmsprop(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    spread = state.mean_square = _average(state.mean_square, grad * grad, options.rho)
    if options.centered:
        state.mean_grad = _average(state.mean_grad, grad, options.rho)
        spread = spread - state.mean_grad**2
    state.moment = options.momentum * state.moment + rate * grad / (spread + options.epsilon).sqrt()
    return param - state.moment


def lamb(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    direction = _adam_direction(grad, state, options) + options.lamb_weight_decay * param
    size, length = torch.linalg.vector_norm(param), torch.linalg.vector_norm(direction)
    adapts = (options.always_adapt or options.lamb_weight_decay > 0) and size > 0 and length > 0
    return param - rate * (size / length if adapts else 1) * direction


def asgd(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    """`y` is the gradient of this batch one epoch ago, and `d` the sum over the last `n` batches."""
    state.d, state.y = state.d - state.y + grad, grad
    return param - rate * state.d / state.n


def rprop(param: Tensor, grad: Tensor, rate: Tensor, state: State, options: Options) -> Any:
    """Each element has a rate of its own, which is state."""
    (shrink, grow), (least, most), rates = options.etas, options.learning_rate_range, state.learning_rate
    agreement = grad.sign() * state.prev.sign()
    rates = torch.where(agreement > 0, (rates * grow).clamp(max=most), rates)
    state.learning_rate = torch.where(agreement < 0, (rates * shrink).clamp(min=least), rates)
    state.prev = torch.where(agreement < 0, 0, grad)
    return param - state.prev.sign() * state.learning_rate


def computing_with(options: dict[str, Any], like: Tensor) -> Options:
    """`options` as an update rule takes them."""

    def converted(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.detach().to(like.dtype).squeeze()
        return like.new_tensor(value) if isinstance(value, float) else value

    return Options(**{name: converted(value) for name, value in options.items()})
