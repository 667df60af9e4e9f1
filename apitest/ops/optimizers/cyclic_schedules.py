"""The schedulers whose rate also rises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from apitest.ops.optimizers.schedules import Schedule, along_cosine, along_line, is_count, schedule

# Going from one rate to the next, as is documented, loses digits to cancellation at the bottom of a long half period.
_LONGEST_FOLLOWED_BACK_UP = 30


@schedule
@dataclass
class CosineAnnealingDecay(Schedule):
    learning_rate: float
    T_max: int
    eta_min: float = 0
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: int) -> float:
        return along_cosine(self.learning_rate, self.eta_min, epoch / self.T_max)

    def requirements(self) -> dict[str, bool]:
        return {"T_max must be a positive integer": is_count(self.T_max)}

    def turning_points(self) -> Sequence[float]:
        return [self.T_max * count for count in ((1, 2, 3) if self.T_max <= _LONGEST_FOLLOWED_BACK_UP else (1,))]


@schedule
@dataclass
class CosineAnnealingWarmRestarts(Schedule):
    learning_rate: float
    T_0: int
    T_mult: int = 1
    eta_min: float = 0
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: float) -> float:
        period = self.T_0
        while self.T_mult > 1 and epoch >= period:
            epoch, period = epoch - period, period * self.T_mult
        return along_cosine(self.learning_rate, self.eta_min, epoch % period / period)

    def requirements(self) -> dict[str, bool]:
        return {"T_0 and T_mult must be positive integers": is_count(self.T_0, self.T_mult)}

    def turning_points(self) -> Sequence[float]:
        return [sum(self.T_0 * self.T_mult**power for power in range(count)) for count in (1, 2, 3)]


@schedule
@dataclass
class OneCycleLR(Schedule):
    max_learning_rate: float
    total_steps: int
    divide_factor: float = 25.0
    end_learning_rate: float = 0.0001
    phase_pct: float = 0.3
    anneal_strategy: str = "cos"
    three_phase: bool = False
    last_epoch: int = -1
    verbose: bool = False

    def rate(self, epoch: int) -> float:
        along = along_cosine if self.anneal_strategy == "cos" else along_line
        initial = self.max_learning_rate / self.divide_factor
        rates = [self.max_learning_rate, *([initial] if self.three_phase else []), self.end_learning_rate]
        start, first = 0.0, initial
        for stop, last in zip(self.turning_points(), rates, strict=True):
            if epoch <= stop:
                return along(first, last, (epoch - start) / (stop - start) if stop > start else 1.0)
            start, first = stop, last
        return first

    def requirements(self) -> dict[str, bool]:
        return {
            "total_steps must be a positive integer": is_count(self.total_steps),
            "end_learning_rate must not be negative": self.end_learning_rate >= 0,
            "phase_pct must be a float from 0 to 1": isinstance(self.phase_pct, float) and 0 <= self.phase_pct <= 1,
            "the first two phases must leave room for the third": not self.three_phase or self.phase_pct < 0.5,
            "anneal_strategy must be 'cos' or 'linear'": self.anneal_strategy in ("cos", "linear"),
        }

    def turning_points(self) -> Sequence[float]:
        """A phase ends on the last of its steps, which count from 0."""
        top = self.phase_pct * self.total_steps - 1
        return [top, *([2 * top] if self.three_phase else []), self.total_steps - 1]

    def length(self) -> float:
        return self.total_steps

    def peak(self) -> float:
        return self.max_learning_rate


@schedule
@dataclass
class CyclicLR(Schedule):
    base_learning_rate: float
    max_learning_rate: float
    step_size_up: int
    step_size_down: int | None = None
    mode: str = "triangular"
    exp_gamma: float = 1.0
    scale_fn: Callable[[float], float] | None = None
    scale_mode: str = "cycle"
    last_epoch: int = -1
    verbose: bool = False

    @property
    def down(self) -> int:
        return self.step_size_up if self.step_size_down is None else self.step_size_down

    def rate(self, epoch: int) -> float:
        finished, position = divmod(epoch, self.step_size_up + self.down)
        height = min(position / self.step_size_up, 1 - (position - self.step_size_up) / self.down)
        if self.scale_fn:
            height *= self.scale_fn(finished + 1 if self.scale_mode == "cycle" else epoch)
        elif self.mode != "triangular":
            height *= 0.5**finished if self.mode == "triangular2" else self.exp_gamma**epoch
        return along_line(self.base_learning_rate, self.max_learning_rate, height)

    def requirements(self) -> dict[str, bool]:
        return {
            "the step sizes must be positive integers": is_count(self.step_size_up, self.down),
            "base_learning_rate must not be negative": self.base_learning_rate >= 0,
            "exp_gamma must be a float": isinstance(self.exp_gamma, float),
            "there is no such mode": bool(self.scale_fn) or self.mode in ("triangular", "triangular2", "exp_range"),
            "scale_mode must be 'cycle' or 'iterations'": self.scale_mode in ("cycle", "iterations"),
        }

    def turning_points(self) -> Sequence[float]:
        period = self.step_size_up + self.down
        return [count * period + turn for count in (0, 1, 2) for turn in (self.step_size_up, period)]

    def peak(self) -> float:
        return self.max_learning_rate
