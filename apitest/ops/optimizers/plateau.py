"""`ReduceOnPlateau`, whose rate follows from metrics, and the metrics that make it act."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from apitest.ops.input_arguments import operands_in
from apitest.ops.operand import Operand
from apitest.ops.optimizers.schedules import Schedule
from apitest.ops.registry import constraint, describes


@describes("optimizer.lr.ReduceOnPlateau")
@dataclass
class ReduceOnPlateau(Schedule):
    learning_rate: float
    mode: str = "min"
    factor: float = 0.1
    patience: int = 10
    threshold: float = 1e-4
    threshold_mode: str = "rel"
    cooldown: int = 0
    min_lr: float = 0
    epsilon: float = 1e-8
    verbose: bool = False

    def __post_init__(self) -> None:
        self.last_epoch = -1
        self.mode, self.threshold_mode = self.mode.lower(), self.threshold_mode.lower()
        self.threshold = float(self.threshold)
        super().__post_init__()

    def requirements(self) -> dict[str, bool]:
        return {
            "mode must be 'min' or 'max'": self.mode in ("min", "max"),
            "threshold_mode must be 'rel' or 'abs'": self.threshold_mode in ("rel", "abs"),
            "factor must be less than 1": self.factor < 1,
        }

    def turning_points(self) -> Sequence[float]:
        """Only enough for several plateaus, since the metrics decide where they lie."""
        return [10 * (self.patience + self.cooldown + 2)]

    def improved(self, best: Any, thresholds: float = 1.0) -> Any:
        """The metric that is better than `best` by so many thresholds."""
        change = thresholds * self.threshold * (best if self.threshold_mode == "rel" else 1)
        return best - change if self.mode == "min" else best + change

    def step(self, metrics: Any) -> None:
        for operand in operands_in(metrics):
            # A relative threshold has a meaning only for a positive metric.
            operand.positive().no_grad()


@constraint("rates_after")
def rates_after(scheduler: Any, metrics: Operand) -> None:
    """Now and then a metric is clearly better, and some of the others are better by less than the threshold."""
    if not isinstance(scheduler, ReduceOnPlateau):
        return
    best, values, rng = 3.0, [], metrics.rng
    for _ in range(metrics.size):
        if rng.random() * (max(scheduler.patience, 0) + 2) < 0.75:
            nudge = 0.0 if scheduler.threshold else -0.01 if scheduler.mode == "min" else 0.01
            best = scheduler.improved(best, rng.uniform(1.05, 1.5)) + nudge
            values.append(best)
        else:
            values.append(scheduler.improved(best, rng.uniform(-1.0, 0.95)))
    metrics.set(values).no_grad()
