"""The reference of a scheduler: a position in its schedule."""

import inspect
from collections.abc import Callable
from typing import Any

from apitest.ops.optimizers.plateau import ReduceOnPlateau
from apitest.ops.optimizers.schedules import SCHEDULES, Schedule
from apitest.ops.registry import load_families
from apitest.ops.rule_arguments import require, to_number
from apitest.ops.rules import InvalidCall, rule


class Scheduler:
    def __init__(self, schedule: Any) -> None:
        require(schedule.typical_rate >= 0, "a learning rate must not be negative")
        require(schedule.start >= 0, "last_epoch must be at least -1")
        for requirement, holds in schedule.requirements().items():
            require(holds, requirement)
        self.schedule = schedule
        self.state: dict[str, Any] = {"epoch": schedule.start}

    def __call__(self) -> Any:
        require(self.state["epoch"] < self.schedule.end, "the schedule has ended, and has no further rate")
        return self.schedule.rate(self.state["epoch"])

    def get_lr(self) -> Any:
        return self()

    @property
    def last_lr(self) -> Any:
        return self()

    @property
    def last_epoch(self) -> int:
        return int(self.state["epoch"])

    def step(self, epoch: Any = None) -> None:
        self.state["epoch"] = self.state["epoch"] + 1 if epoch is None else epoch
        require(0 <= self.state["epoch"] <= self.schedule.end, "the epoch lies outside the schedule")

    def state_dict(self) -> dict[str, Any]:
        return dict(self.state)

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        require(state_dict.keys() == self.state.keys(), "that is not the state of such a scheduler")
        self.state = dict(state_dict)


class Plateau(Scheduler):
    def __init__(self, schedule: ReduceOnPlateau) -> None:
        super().__init__(schedule)
        self.state |= {"rate": float(schedule.learning_rate), "best": None, "stalled": 0, "waiting": 0}

    def __call__(self) -> Any:
        return self.state["rate"]

    def step(self, metrics: Any, epoch: Any = None) -> None:  # type: ignore[override]
        super().step(epoch)
        state, schedule, metric = self.state, self.schedule, to_number(metrics)
        if state["waiting"]:
            state["waiting"] -= 1
        elif state["best"] is None or self._is_better(metric):
            state |= {"best": metric, "stalled": 0}
        elif state["stalled"] < schedule.patience:
            state["stalled"] += 1
        else:
            state |= {"stalled": 0, "waiting": schedule.cooldown}
            lower = max(state["rate"] * schedule.factor, schedule.min_lr)
            if state["rate"] - lower > schedule.epsilon:
                state["rate"] = lower

    def _is_better(self, metric: float) -> bool:
        bar = self.schedule.improved(self.state["best"])
        return bool(metric < bar if self.schedule.mode == "min" else metric > bar)


@rule("optimizer.lr.LRScheduler", "optimizer.Optimizer")
def base_class(*args: Any, **kwargs: Any) -> None:
    raise InvalidCall("a base class has no rule of its own to follow")


def _register(name: str, make: Callable[..., Schedule], reference: Callable[[Any], Scheduler]) -> None:
    def construct(*args: Any, **kwargs: Any) -> Scheduler:
        return reference(make(*map(_schedule_of, args), **{key: _schedule_of(item) for key, item in kwargs.items()}))

    construct.__signature__ = inspect.signature(make)  # type: ignore[attr-defined]
    rule(name)(construct)


def _schedule_of(argument: Any) -> Any:
    require(
        not isinstance(argument, Plateau), "ReduceOnPlateau needs metrics, which another scheduler does not give it"
    )
    return argument.schedule if isinstance(argument, Scheduler) else argument


load_families()
for _name, _schedule in SCHEDULES.items():
    _register(_name, _schedule, Scheduler)
_register("optimizer.lr.ReduceOnPlateau", ReduceOnPlateau, Plateau)
