"""Distributions of counts and categories."""

import math
from typing import Any

import torch
from torch import distributions

from apitest.ops.distributions.distributions_torch import (
    NUMBERS,
    Standard,
    at_least_1d,
    clamped,
    distribution,
    to_parameters,
    to_sample_shape,
)
from apitest.ops.rule_arguments import Ints, Tensor, require

# Beyond so many standard deviations, no count of a Poisson distribution matters to float64.
_FARTHEST_COUNT = 30


@distribution("Bernoulli")
class Bernoulli(Standard):
    def __init__(self, probs: Any) -> None:
        self.probs = clamped(to_parameters(probs)[0])
        super().__init__(distributions.Bernoulli, self.probs)

    def rsample(self, shape: Ints = (), temperature: float = 1.0) -> Tensor:
        """The logits of a relaxed sample."""
        require(temperature > 0, "the temperature must be positive")
        noise = torch.rand((*to_sample_shape(shape), *self.batch_shape), dtype=self.dtype).logit()
        return (self.probs.logit() + noise) / temperature

    def cdf(self, value: Any) -> Tensor:
        value = self.to_value(value)
        return torch.where(value < 0, 0, torch.where(value < 1, 1 - self.probs, 1))

    def divergence(self, other: "Bernoulli") -> Tensor:
        p, q = self.probs, other.probs
        return p * (p.log() - q.log()) + (1 - p) * ((-p).log1p() - (-q).log1p())

    def could_rsample(self, drawn: Tensor) -> Tensor:
        return ~drawn.isnan()

    def from_noise_of(self, drawn: Tensor, shape: Ints = (), temperature: float = 1.0) -> Tensor:
        return (self.probs.logit() / temperature).expand(drawn.shape)


@distribution("Geometric")
class Geometric(Standard):
    converts_values, takes_numbers = False, True

    def __init__(self, probs: Any) -> None:
        (self.probs,) = to_parameters(probs, plain=NUMBERS)
        super().__init__(distributions.Geometric, self.probs)

    def rsample(self, shape: Ints = ()) -> Tensor:
        """A count does not move with the probability, so its gradient is zero."""
        return self.sample(shape)

    def log_pmf(self, k: Any) -> Tensor:
        return torch.special.xlog1py(self._failures(k), -self.probs) + self.probs.log()

    def pmf(self, k: Any) -> Tensor:
        return self.log_pmf(k).exp()

    def cdf(self, k: Any) -> Tensor:
        return 1 - (1 - self.probs) ** (self._failures(k) + 1)

    def entropy(self) -> Tensor:
        return -self.probs.log() - torch.special.xlog1py(self.mean, -self.probs)

    def divergence(self, other: "Geometric") -> Tensor:
        per_failure = torch.special.xlog1py(self.mean, -self.probs) - torch.special.xlog1py(self.mean, -other.probs)
        return (self.probs / other.probs).log() + per_failure

    def _failures(self, k: Any) -> Tensor:
        require(not isinstance(k, float), "k must be an integer or a tensor")
        return self.to_value(k)


class _Summed(Standard):
    """Its entropy and its divergence are documented as sums over the support."""

    takes_integer_tensors = True

    def largest_count(self) -> float:
        raise NotImplementedError

    def entropy(self) -> Tensor:
        counts = self._counts(self.largest_count())
        return -self._expectation(self.log_prob(counts), counts)

    def divergence(self, other: "_Summed") -> Tensor:
        rank = max(len(self.batch_shape), len(other.batch_shape))
        counts = self._counts(self.largest_count(), rank)
        return self._expectation(self.log_prob(counts) - other.log_prob(counts), counts)

    def _counts(self, largest: float, rank: int = 0) -> Tensor:
        return torch.arange(int(largest) + 1, dtype=self.dtype).reshape(-1, *[1] * max(rank, len(self.batch_shape)))

    def _expectation(self, terms: Tensor, counts: Tensor) -> Tensor:
        log_probs = self.log_prob(counts)
        return (log_probs.exp() * torch.where(log_probs > -math.inf, terms, 0)).sum(0)


@distribution("Binomial")
class Binomial(_Summed):
    def __init__(self, total_count: Any, probs: Any) -> None:
        require(isinstance(total_count, (int, Tensor)), "total_count must be an integer or a tensor")
        (probs,) = to_parameters(probs)
        self.trials, self.probs = torch.broadcast_tensors(torch.as_tensor(total_count).to(probs.dtype), probs)
        super().__init__(distributions.Binomial, self.trials, self.probs)

    def sample(self, shape: Ints = ()) -> Tensor:
        wide = distributions.Binomial(self.trials.double(), self.probs.double(), validate_args=False)
        drawn: Tensor = wide.sample(to_sample_shape(shape))
        return drawn.to(self.dtype)

    def log_prob(self, value: Any) -> Tensor:
        successes, probs = self.to_value(value), clamped(self.probs)
        failures = self.trials - successes
        ways = (self.trials + 1).lgamma() - (successes + 1).lgamma() - (failures + 1).lgamma()
        result: Tensor = ways + successes * probs.log() + failures * (-probs).log1p()
        return result

    def largest_count(self) -> float:
        return float(self.trials.max()) if self.trials.numel() else 0

    def divergence(self, other: Any) -> Tensor:
        require((self.trials == other.trials).all(), "the two distributions must have the same total_count")
        return super().divergence(other)


@distribution("Poisson")
class Poisson(_Summed):
    def __init__(self, rate: Any) -> None:
        self.rate = at_least_1d(rate)
        super().__init__(distributions.Poisson, self.rate)

    def sample(self, shape: Ints = ()) -> Tensor:
        rates = self.rate.detach().double().expand((*to_sample_shape(shape), *self.batch_shape))
        return torch.poisson(rates).to(self.dtype)

    def largest_count(self) -> float:
        rate = float(self.rate.detach().max()) if self.rate.numel() else 0
        return rate + _FARTHEST_COUNT * math.sqrt(max(rate, 1))

    def divergence(self, other: Any) -> Tensor:
        self.require_same_batch(other)
        return super().divergence(other)


@distribution("Categorical")
class Categorical(Standard):
    """The probabilities are the softmax of the logits, for every method alike."""

    def __init__(self, logits: Any) -> None:
        (logits,) = to_parameters(logits, plain=(list, tuple))
        require(logits.ndim and logits.shape[-1], "the logits need an axis of categories")
        self.log_probs: Tensor = logits.log_softmax(-1)
        super().__init__(distributions.Categorical, logits=logits)

    def log_prob(self, value: Any) -> Tensor:
        """The last axis of `value` lists the categories that are asked of each distribution."""
        require(isinstance(value, Tensor) and value.dtype in (torch.int32, torch.int64), "categories are integers")
        if not self.batch_shape:
            return self.log_probs[value.long()]
        is_shared = value.ndim == 1
        require(is_shared or value.shape[:-1] == self.batch_shape, "the value must have a row for each distribution")
        return self.log_probs.gather(-1, value.long().expand((*self.batch_shape, -1)))

    def probs(self, value: Any) -> Tensor:
        return self.prob(value)

    def divergence(self, other: "Categorical") -> Tensor:
        """The docs' examples keep the axis of the categories."""
        require(self.log_probs.shape[-1] == other.log_probs.shape[-1], "the numbers of categories differ")
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum(-1, keepdim=True)


@distribution("Multinomial")
class Multinomial(Standard):
    converts_values, has_divergence, takes_integer_tensors = False, False, True

    def __init__(self, total_count: int, probs: Tensor) -> None:
        (weights,) = to_parameters(probs, plain=())
        self.trials, self.probs = total_count, weights / weights.sum(-1, keepdim=True)
        super().__init__(distributions.Multinomial, total_count, self.probs)

    def log_prob(self, value: Any) -> Tensor:
        counts = self.to_value(value)
        return (counts.sum(-1) + 1).lgamma() + (counts.xlogy(self.probs) - (counts + 1).lgamma()).sum(-1)

    def entropy(self) -> Tensor:
        """Each category's count is binomial, which gives the mean logarithm of its factorial."""
        counts = torch.arange(self.trials + 1, dtype=self.dtype).reshape(-1, *[1] * self.probs.ndim)
        factorials = (Binomial(self.trials, self.probs).prob(counts) * (counts + 1).lgamma()).sum(0)
        return (factorials - self.trials * self.probs.xlogy(self.probs)).sum(-1) - math.lgamma(self.trials + 1)

    def could_draw(self, drawn: Tensor) -> Tensor:
        is_count = (drawn >= 0) & (drawn % 1 == 0) & ((drawn == 0) | (self.probs > 0))
        return is_count & (drawn.sum(-1, keepdim=True) == self.trials)
