"""Inputs for norms, distances and covariances."""

from typing import Any

from apitest.inputs.families.matrix_draws import SCALED, well_conditioned
from apitest.inputs.operand import Operand
from apitest.inputs.registry import constraint, policy


@constraint("linalg.cond")
def cond(x: Operand) -> None:
    well_conditioned(x)


policy("linalg.cond", extra_special=SCALED)


@constraint("linalg.norm", "norm", "linalg.matrix_norm")
def norm(x: Operand, p: Any = None, axis: Any = (-2, -1)) -> None:
    is_of_matrices = isinstance(axis, (list, tuple)) and len(axis) == 2
    if p == "nuc" or (p == -2 and is_of_matrices):
        # One outlying element leaves the small singular values to rounding.
        x.set(x.values)


@constraint("linalg.cov")
def cov(x: Operand, rowvar: Any = True, ddof: Any = True, fweights: Any = None, aweights: Any = None) -> None:
    if isinstance(fweights, Operand):
        fweights.set(fweights.integers(1, 5).values).no_grad()
    if isinstance(aweights, Operand):
        aweights.set(aweights.uniform(0.5, 3).values)
