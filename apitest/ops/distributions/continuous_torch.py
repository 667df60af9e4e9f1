"""Distributions of one real or complex number."""

import math
from typing import Any

import torch
from torch import distributions

from apitest.ops.distributions.distributions_torch import (
    NUMBERS,
    NUMBERS_OR_LISTS,
    Distribution,
    Standard,
    at_least_1d,
    clamped,
    distribution,
    log_of_gamma_draws,
    to_parameters,
    to_sample_shape,
)
from apitest.ops.distributions.multivariate_torch import Dirichlet
from apitest.ops.elementwise.special_functions_torch import digamma
from apitest.ops.rule_arguments import Ints, Tensor, require
from apitest.ops.rules import InvalidCall, MissingReference


class _LocationScale(Standard):
    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        loc: Tensor = self.inner.loc
        scale: Tensor = self.inner.scale
        return loc + scale * ((drawn - loc) / scale).detach()


def _is_complex(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_is_complex, value))
    return value.is_complex() if isinstance(value, Tensor) else isinstance(value, complex)


@distribution("Normal")
class Normal(_LocationScale):
    """A complex one is a pair of real ones, each with half of the variance."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self.parts = 2 if _is_complex(loc) else 1
        if self.parts == 1:
            loc, scale = to_parameters(loc, scale, plain=NUMBERS_OR_LISTS)
        else:
            loc = torch.as_tensor(loc)
            loc, scale = torch.broadcast_tensors(loc, to_parameters(loc.real, scale, plain=NUMBERS_OR_LISTS)[1])
        super().__init__(distributions.Normal, loc, scale)
        self.loc: Tensor = loc
        self.scale: Tensor = scale

    def sample(self, shape: Ints = (), seed: int = 0) -> Tensor:
        return self.rsample(shape).detach()

    def rsample(self, shape: Ints = ()) -> Tensor:
        return self.loc + self.scale * torch.randn((*to_sample_shape(shape), *self.batch_shape), dtype=self.dtype)

    def log_prob(self, value: Any) -> Tensor:
        distance = _squared((self.to_value(value) - self.loc) / self.scale)
        return -self.parts / 2 * distance - self._log_normalizer()

    def probs(self, value: Any) -> Tensor:
        return self.prob(value)

    def entropy(self) -> Tensor:
        return self.parts / 2 + self._log_normalizer()

    def divergence(self, other: "Normal") -> Tensor:
        ratio = self.scale / other.scale
        return self.parts / 2 * (ratio**2 + _squared((self.loc - other.loc) / other.scale) - 1 - 2 * ratio.log())

    def _log_normalizer(self) -> Tensor:
        return self.parts * (self.scale.log() + math.log(2 * math.pi / self.parts) / 2)


def _squared(x: Tensor) -> Tensor:
    return x * x.conj()


@distribution("LogNormal")
class LogNormal(Standard):
    converts_values = False

    def __init__(self, loc: Any, scale: Any) -> None:
        if _is_complex(loc):
            raise MissingReference("the docs give no density for a complex LogNormal")
        self.normal = Normal(loc, scale)
        super().__init__(distributions.LogNormal, self.normal.loc, self.normal.scale)

    def probs(self, value: Any) -> Tensor:
        return self.prob(value)

    def could_draw(self, drawn: Tensor) -> Tensor:
        return drawn >= 0

    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self.normal.from_noise_of(drawn.log()).exp()


@distribution("Cauchy")
class Cauchy(_LocationScale):
    def __init__(self, loc: Any, scale: Any) -> None:
        super().__init__(distributions.Cauchy, *to_parameters(loc, scale, plain=NUMBERS))

    @property
    def mean(self) -> Tensor:
        raise InvalidCall("a Cauchy distribution has no moments")

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, shape: Ints = (), name: str | None = None) -> Tensor:
        return super().sample(shape)

    def rsample(self, shape: Ints = (), name: str | None = None) -> Tensor:
        return super().rsample(shape)


@distribution("Laplace")
class Laplace(_LocationScale):
    takes_numbers = True

    def __init__(self, loc: Any, scale: Any) -> None:
        super().__init__(distributions.Laplace, *to_parameters(loc, scale, plain=NUMBERS))

    # Both are smooth at the median, where a formula with `sign` and `abs` has no gradient.
    def cdf(self, value: Any) -> Tensor:
        z: Tensor = (self.to_value(value) - self.inner.loc) / self.inner.scale
        tail = torch.where(z < 0, z, -z).exp() / 2
        return torch.where(z < 0, tail, 1 - tail)

    def icdf(self, value: Any) -> Tensor:
        share = self.to_value(value)
        z = (2 * torch.where(share < 0.5, share, 1 - share)).log()
        result: Tensor = self.inner.loc + self.inner.scale * torch.where(share < 0.5, z, -z)
        return result


@distribution("Gumbel")
class Gumbel(_LocationScale):
    converts_values = has_divergence = False

    def __init__(self, loc: Any, scale: Any) -> None:
        super().__init__(distributions.Gumbel, *to_parameters(loc, scale, plain=NUMBERS))

    def cdf(self, value: Any) -> Tensor:
        z: Tensor = (self.to_value(value) - self.inner.loc) / self.inner.scale
        return (-(-z).exp()).exp()


@distribution("StudentT")
class StudentT(Standard):
    has_divergence = False

    def __init__(self, df: Any, loc: Any, scale: Any) -> None:
        self.df, loc, self.scale = to_parameters(df, loc, scale)
        super().__init__(distributions.StudentT, self.df, loc, self.scale)

    def entropy(self) -> Tensor:
        half, next_half = self.df / 2, (self.df + 1) / 2
        log_normalizer = self.scale.log() + (math.pi * self.df).log() / 2 + half.lgamma() - next_half.lgamma()
        return log_normalizer + next_half * (digamma(next_half) - digamma(half))


@distribution("Uniform")
class Uniform(Standard):
    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = to_parameters(low, high, plain=NUMBERS_OR_LISTS)
        require((self.low < self.high).all(), "low must be less than high")
        super().__init__(distributions.Uniform, self.low, self.high)

    def sample(self, shape: Ints = (), seed: int = 0) -> Tensor:
        return super().sample(shape)

    def probs(self, value: Any) -> Tensor:
        return self.prob(value)

    def could_draw(self, drawn: Tensor) -> Tensor:
        rounding = torch.finfo(torch.float32).eps * (self.high.abs() + self.low.abs())
        return (drawn >= self.low - rounding) & (drawn <= self.high + rounding)

    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self.icdf(self.cdf(drawn).detach())


@distribution("Exponential")
class Exponential(Standard):
    converts_values, takes_numbers = False, True

    def __init__(self, rate: Any) -> None:
        (self.rate,) = to_parameters(rate)
        super().__init__(distributions.Exponential, self.rate)

    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return (drawn * self.rate).detach() / self.rate


@distribution("Gamma")
class Gamma(Standard):
    converts_values, takes_numbers = False, True

    def __init__(self, concentration: Any, rate: Any) -> None:
        self.concentration, self.rate = to_parameters(concentration, rate)
        super().__init__(distributions.Gamma, self.concentration, self.rate)

    def sample(self, shape: Ints = ()) -> Tensor:
        logs = log_of_gamma_draws(self.concentration.expand((*to_sample_shape(shape), *self.batch_shape)))
        return (logs.exp() / self.rate.detach()).to(self.dtype)

    def rsample(self, shape: Ints = ()) -> Tensor:
        return self.from_noise_of(self.sample(shape))

    def entropy(self) -> Tensor:
        return self._log_normalizer() + self.concentration - (self.concentration - 1) * self._mean_log()

    def divergence(self, other: "Gamma") -> Tensor:
        terms = (self.concentration - other.concentration) * self._mean_log() - (self.rate - other.rate) * self.mean
        return terms + (other._log_normalizer() - self._log_normalizer())

    def _mean_log(self) -> Tensor:
        return digamma(self.concentration) - self.rate.log()

    def _log_normalizer(self) -> Tensor:
        return self.concentration.lgamma() - self.concentration * self.rate.log()

    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        standard, concentration = (drawn * self.rate).detach(), self.concentration.expand(drawn.shape)
        # The draw moves with the concentration so that its quantile stays the same.
        slope = torch._standard_gamma_grad(concentration.detach(), standard).nan_to_num(0.0)
        return (standard + slope * (concentration - concentration.detach())) / self.rate


@distribution("Chi2")
class Chi2(Gamma):
    def __init__(self, df: Any) -> None:
        super().__init__(to_parameters(df)[0] / 2, 0.5)


@distribution("Beta")
class Beta(Standard):
    converts_values = False

    def __init__(self, alpha: Any, beta: Any) -> None:
        parameters = to_parameters(alpha, beta, plain=NUMBERS)
        self.pair = Dirichlet(torch.stack(parameters, -1))
        super().__init__(distributions.Beta, *parameters)

    def sample(self, shape: Ints = ()) -> Tensor:
        return self.pair.sample(shape)[..., 0]

    def entropy(self) -> Tensor:
        return self.pair.entropy()

    def divergence(self, other: "Beta") -> Tensor:
        return self.pair.divergence(other.pair)


@distribution("ContinuousBernoulli")
class ContinuousBernoulli(Standard):
    def __init__(self, probs: Any, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        require(len(lims) == 2 and lims[0] < 0.5 < lims[1], "lims must lie on both sides of 0.5")
        self.probs = clamped(at_least_1d(probs))
        super().__init__(distributions.ContinuousBernoulli, self.probs, lims=lims)

    def divergence(self, other: Distribution) -> Tensor:
        self.require_same_batch(other)
        return super().divergence(other)

    def could_draw(self, drawn: Tensor) -> Tensor:
        # Near `lims`, the documented quantile function is a ratio of two small differences.
        rounding = torch.finfo(drawn.dtype).eps / (2 * self.probs.detach() - 1).abs().clamp(min=1e-3)
        return (drawn >= -4 * rounding) & (drawn <= 1 + 4 * rounding)

    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self.icdf(self.cdf(drawn).detach())
