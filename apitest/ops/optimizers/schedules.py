"""Each scheduler's documented formula. The fields are Paddle's arguments, in its order."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

from apitest.ops.objects import Info
from apitest.ops.registry import describes

S = TypeVar("S", bound=type["Schedule"])

SCHEDULES: dict[str, type["Schedule"]] = {}


class Schedule(Info):
    learning_rate: Any
    last_epoch: int

    def __post_init__(self) -> None:
        # Here, so that arguments which are no numbers fail in the constructor.
        self.start = int(self.last_epoch) + 1
        self.turns = sorted({max(int(epoch), 0) for epoch in self.turning_points()})
        self.end = float(self.length())
        self.typical_rate = float(self.peak())

    def rate(self, epoch: Any) -> Any:
        raise NotImplementedError

    def requirements(self) -> dict[str, bool]:
        """What must hold for the arguments to have a meaning."""
        return {}

    def turning_points(self) -> Sequence[float]:
        """The epochs at which the formula changes."""
        return ()

    def length(self) -> float:
        """How many epochs have a rate."""
        return math.inf

    def peak(self) -> Any:
        """Roughly the largest rate."""
        return self.learning_rate


def schedule(cls: S) -> S:
    name = f"optimizer.lr.{cls.__name__}"
    SCHEDULES[name] = describes(name)(cls)
    return cls


def is_count(*values: Any) -> bool:
    return all(isinstance(value, int) and value > 0 for value in values)


def along_cosine(first: float, last: float, share: float) -> float:
    return last + (first - last) * (1 + math.cos(math.pi * share)) / 2


def along_line(first: float, last: float, share: float) -> float:
    return first + (last - first) * share


@schedule
@dataclass
class NoamDecay(Schedule):
    d_model: int
    warmup_steps: int
    learning_rate: float = 1.0
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: int) -> Any:
        factor = min(epoch**-0.5, epoch * self.warmup_steps**-1.5) if epoch else 0.0
        return self.learning_rate * factor / math.sqrt(self.d_model)

    def turning_points(self) -> Sequence[float]:
        return [self.warmup_steps]

    def peak(self) -> Any:
        return self.rate(min(self.warmup_steps, 10))


@schedule
@dataclass
class PiecewiseDecay(Schedule):
    boundaries: Sequence[int]
    values: Sequence[float]
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: int) -> float:
        return self.values[bisect_right(self.boundaries, epoch)]

    def requirements(self) -> dict[str, bool]:
        return {
            "there must be one value more than boundaries": len(self.values) == len(self.boundaries) + 1 > 1,
            "the boundaries must be in order": list(self.boundaries) == sorted(self.boundaries),
        }

    def turning_points(self) -> Sequence[float]:
        return self.boundaries

    def peak(self) -> float:
        return max(self.values)


@dataclass
class _WithGamma(Schedule):
    learning_rate: float
    gamma: float
    last_epoch: int = -1
    verbose: bool = False


@schedule
class NaturalExpDecay(_WithGamma):
    def rate(self, epoch: int) -> float:
        return self.learning_rate * math.exp(-self.gamma * epoch)

    def requirements(self) -> dict[str, bool]:
        return {"gamma must be positive": self.gamma > 0}


@schedule
class InverseTimeDecay(_WithGamma):
    def rate(self, epoch: int) -> float:
        return self.learning_rate / (1 + self.gamma * epoch)


@schedule
class ExponentialDecay(_WithGamma):
    def rate(self, epoch: int) -> float:
        return self.learning_rate * self.gamma**epoch

    def requirements(self) -> dict[str, bool]:
        return {"gamma must lie between 0 and 1": 0 < self.gamma < 1}


@schedule
@dataclass
class PolynomialDecay(Schedule):
    learning_rate: float
    decay_steps: int
    end_lr: float = 0.0001
    power: float = 1.0
    cycle: bool = False
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: int) -> float:
        span = self.decay_steps * (max(math.ceil(epoch / self.decay_steps), 1) if self.cycle else 1)
        return along_line(self.end_lr, self.learning_rate, max(1 - epoch / span, 0.0) ** self.power)

    def requirements(self) -> dict[str, bool]:
        return {"decay_steps and power must be positive": is_count(self.decay_steps) and self.power > 0}

    def turning_points(self) -> Sequence[float]:
        return [self.decay_steps * count for count in (1, 2, 3)]


@schedule
@dataclass
class LinearWarmup(Schedule):
    # A number, or the schedule that starts when the warm-up ends.
    learning_rate: Any
    warmup_steps: int
    start_lr: float
    end_lr: float
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: int) -> Any:
        if epoch < self.warmup_steps:
            return along_line(self.start_lr, self.end_lr, epoch / self.warmup_steps)
        later = self.learning_rate
        return later.rate(epoch - self.warmup_steps) if isinstance(later, Schedule) else later

    def requirements(self) -> dict[str, bool]:
        return {
            "warmup_steps must be a positive integer": is_count(self.warmup_steps),
            "a warm-up must rise": self.end_lr > self.start_lr,
        }

    def turning_points(self) -> Sequence[float]:
        return [self.warmup_steps + epoch for epoch in (0, *getattr(self.learning_rate, "turns", ()))]

    def length(self) -> float:
        return self.warmup_steps + getattr(self.learning_rate, "end", math.inf)

    def peak(self) -> float:
        return self.rate(min(self.warmup_steps - 1, 10)) or self.end_lr


@schedule
@dataclass
class MultiStepDecay(Schedule):
    learning_rate: float
    milestones: Sequence[int]
    gamma: float = 0.1
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: int) -> float:
        return self.learning_rate * self.gamma ** bisect_right(self.milestones, epoch)

    def requirements(self) -> dict[str, bool]:
        return {
            "the milestones must increase": all(first < second for first, second in pairwise(self.milestones)),
            "gamma must be less than 1": self.gamma < 1,
        }

    def turning_points(self) -> Sequence[float]:
        return self.milestones


@schedule
@dataclass
class StepDecay(Schedule):
    learning_rate: float
    step_size: int
    gamma: float = 0.1
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: int) -> float:
        return self.learning_rate * self.gamma ** (epoch // self.step_size)

    def requirements(self) -> dict[str, bool]:
        return {
            "step_size must be a positive integer": is_count(self.step_size),
            "gamma must be less than 1": self.gamma < 1,
        }

    def turning_points(self) -> Sequence[float]:
        return [self.step_size * count for count in (1, 2, 3)]


@dataclass
class _WithFunction(Schedule):
    learning_rate: float
    lr_lambda: Callable[[int], float]
    last_epoch: int = -1
    verbose: bool = False


@schedule
class LambdaDecay(_WithFunction):
    def rate(self, epoch: int) -> float:
        return float(self.learning_rate * self.lr_lambda(epoch))


@schedule
class MultiplicativeDecay(_WithFunction):
    def rate(self, epoch: int) -> float:
        return math.prod(map(self.lr_lambda, range(1, epoch + 1)), start=float(self.learning_rate))


@schedule
@dataclass
class LinearLR(Schedule):
    learning_rate: float
    total_steps: int
    start_factor: float = 1 / 3
    end_factor: float = 1.0
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: int) -> float:
        return self.learning_rate * along_line(self.start_factor, self.end_factor, min(epoch / self.total_steps, 1))

    def requirements(self) -> dict[str, bool]:
        return {
            "total_steps must be positive": self.total_steps > 0,
            "the factors must be shares of the rate": 0 < self.start_factor <= 1 and 0 <= self.end_factor <= 1,
        }

    def turning_points(self) -> Sequence[float]:
        return [self.total_steps]
