"""`LookAhead`."""

from typing import Any

import torch

from apitest.ops.optimizers.base_torch import Optimizer
from apitest.ops.rule_arguments import require
from apitest.ops.rules import rule


@rule("incubate.LookAhead")
class LookAhead:
    def __init__(self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5) -> None:
        require(isinstance(inner_optimizer, Optimizer), "inner_optimizer must be an optimizer")
        require(isinstance(alpha, float) and 0 <= alpha <= 1, "alpha must be a float from 0 to 1")
        require(isinstance(k, int) and k > 0, "k must be a positive integer")
        self.inner, self.alpha, self.k = inner_optimizer, alpha, k
        self.clear_grad = inner_optimizer.clear_grad
        self.count = 0
        self.slow: dict[int, torch.Tensor] = {}

    def step(self) -> None:
        self.inner.step()
        self.count += 1
        for position, parameter in enumerate(self.inner.parameters):
            if parameter.tensor.grad is None or not parameter.tensor.requires_grad:
                continue
            fast = parameter.tensor.detach()
            # The documents do not say where the slow parameters start. Paddle takes those after the first step.
            slow = self.slow.setdefault(position, fast.clone())
            if self.count % self.k == 0:
                self.slow[position] = slow + self.alpha * (fast - slow)
                fast.copy_(self.slow[position])

    def state_dict(self) -> dict[str, Any]:
        return {"inner": self.inner.state_dict(), "count": self.count, "slow": dict(self.slow)}

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.inner.set_state_dict(state_dict["inner"])
        self.count, self.slow = state_dict["count"], dict(state_dict["slow"])
