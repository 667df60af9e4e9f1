"""Distributions of real vectors and matrices."""

from typing import Any

import torch
from torch import distributions

from apitest.ops.distributions.distributions_torch import (
    NUMBERS,
    Standard,
    distribution,
    log_of_gamma_draws,
    to_parameters,
    to_sample_shape,
)
from apitest.ops.elementwise.special_functions_torch import digamma
from apitest.ops.rule_arguments import Ints, Tensor, require


def _is_one(sums: Tensor, terms: int) -> Tensor:
    return (sums - 1).abs() <= 8 * terms * torch.finfo(sums.dtype).eps


@distribution("Dirichlet")
class Dirichlet(Standard):
    converts_values = False

    def __init__(self, concentration: Tensor) -> None:
        (self.concentration,) = to_parameters(concentration, plain=())
        require(concentration.ndim and concentration.numel(), "the concentration must hold vectors")
        require(concentration.shape[-1] > 1, "a concentration has at least two elements")
        super().__init__(distributions.Dirichlet, concentration)

    def sample(self, shape: Ints = ()) -> Tensor:
        whole = self.concentration.expand((*to_sample_shape(shape), *self.concentration.shape))
        return log_of_gamma_draws(whole).softmax(-1).to(self.dtype)

    def entropy(self) -> Tensor:
        return self._log_normalizer() - ((self.concentration - 1) * self._mean_logs()).sum(-1)

    def divergence(self, other: "Dirichlet") -> Tensor:
        terms = (self.concentration - other.concentration) * self._mean_logs()
        return terms.sum(-1) + (other._log_normalizer() - self._log_normalizer())

    def _mean_logs(self) -> Tensor:
        return digamma(self.concentration) - digamma(self.concentration.sum(-1, keepdim=True))

    def _log_normalizer(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def could_draw(self, drawn: Tensor) -> Tensor:
        return (drawn >= 0) & _is_one(drawn.sum(-1, keepdim=True), drawn.shape[-1])


@distribution("MultivariateNormal")
class MultivariateNormal(Standard):
    def __init__(
        self,
        loc: Any,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
    ) -> None:
        given = [matrix for matrix in (covariance_matrix, precision_matrix, scale_tril) if matrix is not None]
        require(len(given) == 1, "exactly one of the three matrices must be given")
        self.loc = torch.atleast_1d(to_parameters(loc, plain=NUMBERS)[0])
        matrix = given[0].to(self.loc.dtype)
        require(matrix.shape[-2:] == self.loc.shape[-1:] * 2, "the matrix must have a row and a column for each mean")
        if scale_tril is None:
            matrix, failures = torch.linalg.cholesky_ex(matrix if precision_matrix is None else matrix.inverse())
            require(not failures.any(), "the matrix must be positive definite")
        self.factor: Tensor = matrix
        super().__init__(distributions.MultivariateNormal, self.loc, scale_tril=matrix)

    def divergence(self, other: "MultivariateNormal") -> Tensor:
        self.require_same_batch(other)
        own, others = (factor @ factor.mT for factor in (self.factor, other.factor))
        trace: Tensor = (others.inverse() * own).sum((-2, -1))
        # The cross entropy is the other's surprise at this mean, and what the spread around that adds.
        return trace / 2 - other.log_prob(self.mean) - self.entropy()

    def could_draw(self, drawn: Tensor) -> Tensor:
        return drawn.isfinite()

    def from_noise_of(self, drawn: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        noise = torch.linalg.solve_triangular(self.factor, (drawn - self.loc)[..., None], upper=False)
        result: Tensor = self.loc + (self.factor @ noise.detach())[..., 0]
        return result


@distribution("LKJCholesky")
class LKJCholesky(Standard):
    converts_values = has_divergence = False

    def __init__(self, dim: int = 2, concentration: Any = 1.0, sample_method: str = "onion") -> None:
        require(isinstance(dim, int) and dim >= 2, "dim must be an integer from 2 up")
        require(sample_method in ("onion", "cvine"), "sample_method must be onion or cvine")
        (self.concentration,) = to_parameters(concentration, plain=(float, list, tuple))
        super().__init__(distributions.LKJCholesky, dim, self.concentration)

    def sample(self, sample_shape: Ints = ()) -> Tensor:
        """Straight from the density, by which the rows are independent directions. Torch's sampler departs from it."""
        dim = self.event_shape[0]
        shape = (*to_sample_shape(sample_shape), *self.batch_shape, dim)
        concentrations = self.concentration[..., None] + torch.arange(dim - 1, -1, -1) / 2
        diagonal = (2 * log_of_gamma_draws(concentrations.expand(shape)).exp()).sqrt().clamp(min=1e-150)
        rows = torch.randn((*shape, dim), dtype=torch.float64).tril(-1) + diagonal.diag_embed()
        return (rows / rows.square().sum(-1, keepdim=True).sqrt()).to(self.dtype)

    def could_draw(self, drawn: Tensor) -> Tensor:
        is_factor = (drawn == drawn.tril()) & (drawn.diagonal(0, -2, -1)[..., None] >= 0)
        return is_factor & _is_one(drawn.square().sum(-1, keepdim=True), drawn.shape[-1])
