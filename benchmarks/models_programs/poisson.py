"""Poisson's equation on a square with the package deepxde, whose loss holds second derivatives."""

import os
from typing import Any

os.environ["DDE_BACKEND"] = "paddle"

import deepxde
from timing import train


def residual(points: Any, solution: Any) -> Any:
    return 1 + sum(deepxde.grad.hessian(solution, points, i=axis, j=axis) for axis in range(2))


deepxde.config.set_random_seed(0)
square = deepxde.geometry.Rectangle([0, 0], [1, 1])
edge = deepxde.icbc.DirichletBC(square, lambda points: 0, lambda points, is_on_edge: is_on_edge)
problem = deepxde.data.PDE(square, residual, edge, num_domain=64, num_boundary=16)
model = deepxde.Model(problem, deepxde.nn.FNN([2, 16, 16, 1], "tanh", "Glorot uniform"))
model.compile("adam", lr=0.001, verbose=0)
train(lambda: model.train(iterations=1, verbose=0))
