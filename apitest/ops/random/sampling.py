"""Parameters of distributions."""

from typing import Any

import numpy as np

from apitest.ops.input_arguments import operands_in, pin, pin_sizes
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

op("rand", "randn", "standard_normal", "uniform", "randperm", output="random", shape_position=0)
op("normal", "log_normal", "randint", output="random", shape_position=2)
op("rand_like", "randn_like", "randint_like", "bernoulli", "binomial", "poisson", "multinomial", output="random")
op("standard_gamma", "exponential_", "cauchy_", "geometric_", "Tensor.random_", output="random")
op("standard_gamma", "binomial", no_backward="Paddle documents no gradient for the sample")

# Fewer parameters than this are all needed for the distribution itself.
_ENOUGH_FOR_EDGES = 4


def _plant_edges(operand: Operand, *edges: float) -> None:
    """Puts parameters that make the outcome certain into a few places, where the choice rule checks it exactly."""
    if operand.size >= _ENOUGH_FOR_EDGES:
        values = operand.values.flatten()
        values[operand.rng.choice(operand.size, len(edges), replace=False)] = edges
        operand.set(values)


@constraint("rand", "randn", "standard_normal")
def shaped(shape: Any) -> None:
    pin_sizes(shape)


@constraint("uniform")
def uniform(shape: Any, dtype: Any = None, min: Any = 0, max: Any = 1.0) -> None:
    pin_sizes(shape)
    uniform_(None, min, max)


@constraint("uniform_")
def uniform_(x: Any, min: Any = 0, max: Any = 1.0) -> None:
    low = pin(min, -1.5 if isinstance(max, Operand) else max - 2)
    pin(max, low + 2)


@constraint("randint")
def randint(low: Any = 0, high: Any = None, shape: Any = ()) -> None:
    pin_sizes(shape)


@constraint("normal", "log_normal")
def normal(mean: Any = None, std: Any = None, shape: Any = None) -> None:
    for operand in operands_in(std):
        operand.uniform(0.5, 2.0)
    pin_sizes(shape)


@constraint("normal_", "log_normal_", "cauchy_")
def located_and_scaled(x: Any, mean: Any = None, std: Any = None, *, loc: Any = None, scale: Any = None) -> None:
    for operand in operands_in(mean, std, loc, scale):
        pin(operand, 1.5)


@constraint("bernoulli")
def bernoulli(x: Operand, p: Any = None) -> None:
    _plant_edges(x.uniform(0, 1), 0, 1)
    pin(p, 0.3)


@constraint("bernoulli_")
def bernoulli_(x: Operand, p: Any = None) -> None:
    for operand in operands_in(p):
        bernoulli(operand.no_grad())


@constraint("binomial")
def binomial(count: Operand, prob: Operand) -> None:
    # Samplers change method at a mean of about ten.
    _plant_edges(count.integers(1, 60), 0)
    bernoulli(prob)


@constraint("poisson")
def poisson(x: Operand) -> None:
    _plant_edges(x.uniform(0.1, 30), 0)


@constraint("standard_gamma")
def standard_gamma(x: Operand) -> None:
    # Samplers change method at 1.
    x.uniform(0.2, 4)


@constraint("geometric_")
def geometric_(x: Operand, probs: Any) -> None:
    for operand in operands_in(probs):
        operand.uniform(0.1, 0.9).no_grad()


@constraint("multinomial")
def multinomial(x: Operand, num_samples: Any = 1, replacement: bool = False) -> None:
    categories = x.shape[-1] if x.ndim else 1
    count = pin(num_samples, max(categories // 2, 1))
    # With a trend in the weights, their effect shows in the chosen indices however many categories there are.
    weights = x.rng.uniform(0.2, 1.0, x.shape) * np.linspace(0.2, 2.0, categories).reshape(x.shape[-1:])
    impossible = min(categories // 4, categories - (1 if replacement else count))
    if impossible > 0:
        weights[..., x.rng.choice(categories, impossible, replace=False)] = 0
    x.set(weights)
