"""L-BFGS: Algorithm 7.5 of Nocedal and Wright, with torch's line search, which Paddle's documents cite."""

from collections.abc import Callable
from typing import Any

import torch
from torch.optim.lbfgs import _strong_wolfe

from apitest.ops.optimizers.base_torch import Optimizer, reference
from apitest.ops.rule_arguments import Tensor, require

# A pair with less curvature than this would make the inverse Hessian singular.
_LEAST_CURVATURE = 1e-10


@reference
class LBFGS(Optimizer):
    info: Any

    def __init__(self, info: Any) -> None:
        if isinstance(info.learning_rate, int):
            info.learning_rate = float(info.learning_rate)
        require(isinstance(info.learning_rate, float), "learning_rate must be a number")
        require(info.line_search_fn in (None, "strong_wolfe"), "line_search_fn must be None or 'strong_wolfe'")
        require(info.max_iter > 0 and info.history_size > 0, "max_iter and history_size must be positive")
        super().__init__(info)
        require(not isinstance(info.parameters[0], dict), "LBFGS has no parameter groups")

    def step(self, closure: Callable[[], Tensor]) -> None:  # type: ignore[override]
        with torch.no_grad():
            self._iterate(closure, self.accumulators.setdefault(0, {"pairs": []}))

    def _iterate(self, closure: Callable[[], Tensor], state: dict[str, Any]) -> None:
        info = self.info
        left = (info.max_iter * 5 // 4 if info.max_eval is None else info.max_eval) - 1
        point = torch.cat([parameter.tensor.reshape(-1) for parameter in self.parameters])
        loss, grad = self._evaluate(closure, point)
        for iteration in range(1, info.max_iter + 1):
            if grad.abs().max() <= info.tolerance_grad:
                break
            length = self.rate if "move" in state else self.rate * min(1.0, 1 / grad.abs().sum().item())
            direction, earlier_loss = self._direction(grad, state), loss
            state |= {"grad": grad, "move": length * direction}
            if (slope := grad @ direction) > -info.tolerance_change:
                break
            if info.line_search_fn:
                loss, grad, length, used = _strong_wolfe(
                    lambda x, t, d: self._evaluate(closure, x + t * d), point, length, direction, loss, grad, slope
                )
                state["move"], left = length * direction, left - used
            point = point + state["move"]
            self._move_to(point)
            if not info.line_search_fn and iteration < info.max_iter:
                (loss, grad), left = self._evaluate(closure, point), left - 1
            has_stalled = abs(loss - earlier_loss) < info.tolerance_change
            if left <= 0 or has_stalled or state["move"].abs().max() <= info.tolerance_change:
                break

    def _direction(self, grad: Tensor, state: dict[str, Any]) -> Tensor:
        """The two-loop recursion."""
        if "move" in state and state["move"] @ (change := grad - state["grad"]) > _LEAST_CURVATURE:
            state["pairs"] = [*state["pairs"], (state["move"], change)][-self.info.history_size :]
        direction, weights = -grad, []
        for move, change in reversed(state["pairs"]):
            weights.append(move @ direction / (move @ change))
            direction = direction - weights[-1] * change
        for move, change in state["pairs"][-1:]:
            direction = direction * (move @ change) / (change @ change)
        for (move, change), weight in zip(state["pairs"], reversed(weights), strict=True):
            direction = direction + (weight - change @ direction / (move @ change)) * move
        return direction

    def _evaluate(self, closure: Callable[[], Tensor], point: Tensor) -> tuple[float, Tensor]:
        self._move_to(point)
        with torch.enable_grad():
            loss = closure().item()
        grads = {item: self.regularized(item, grad) for item, grad in self.clipped_gradients(self.parameters).items()}
        loss += sum(decay.loss(item.tensor).item() for item in grads if (decay := self.regularizer_of(item)))
        return loss, torch.cat([grads.get(item, torch.zeros_like(item.tensor)).reshape(-1) for item in self.parameters])

    def _move_to(self, point: Tensor) -> None:
        tensors = [parameter.tensor for parameter in self.parameters]
        for tensor, values in zip(tensors, point.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(values.reshape(tensor.shape))
