"""The time of the forward and backward passes, in Paddle and in torch. Only a diff can call a time too long."""

import gc
import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from apitest.backends.repeating import PaddleRepeater, Repeater, TorchRepeater, run_once
from apitest.backends.torch.reference import autocast
from apitest.core.settings import Settings
from apitest.core.status import Stage, Status
from apitest.generate.draw import Draw
from apitest.modes.measuring import measure_if_it_runs
from apitest.modes.stopwatch import Burst, Clock, Yardstick, time_burst
from apitest.modes.trial import Checked, Trial
from apitest.oracle.verdict import Verdict
from apitest.results.measures import PASSES, Measures, describe_times

_ROUNDS, _FEWEST_ROUNDS = 7, 3
_TORCH_ROUNDS = 3
# After so long, a side makes do with the rounds that it has, quiet or not.
_PATIENCE_SECONDS, _TORCH_PATIENCE_SECONDS = 2.0, 0.2
# Smaller inputs are made anew in each round, since where they lie in memory affects the time.
_MOST_ELEMENTS_MOVED = 2**18
# How much of the yardstick's own slowdown counts as noise, when no quiet moment came.
_NOISE_OF_DISTURBANCE = 0.5

_yardstick = cache(Yardstick)


def check(trial: Trial) -> Checked:
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return measure_if_it_runs(trial, _measure)
    finally:
        if was_collecting:
            gc.enable()


def _measure(trial: Trial) -> Verdict:
    _yardstick().recalibrate()
    measures = _time_side(trial, PaddleRepeater, Stage.FORWARD, _ROUNDS, _PATIENCE_SECONDS)
    # Paddle's time stands without torch's, where there is no rule or torch lacks the kernel.
    with suppress(Exception), autocast():
        reference = _time_side(trial, TorchRepeater, Stage.REFERENCE, _TORCH_ROUNDS, _TORCH_PATIENCE_SECONDS)
        measures |= {f"torch_{name}": value for name, value in reference.items() if name != "yardstick"}
    return Verdict(Status.PASS, remark=describe_times(measures), measures=measures | {"runs": 1})


def _time_side(trial: Trial, make: Callable[[Draw], Repeater], stage: Stage, rounds: int, patience: float) -> Measures:
    trial.enter(stage)
    yardstick, repeaters = _yardstick(), [make(trial.draw)]
    run_once(repeaters[0])
    clock = _choose_clock(trial.settings, repeaters[0])
    is_small = sum(operand.size for operand in trial.draw.operands) <= _MOST_ELEMENTS_MOVED
    deadline = time.monotonic() + patience
    # Each with the slower of the readings before and after it.
    bursts: list[tuple[float, Burst]] = []
    reading = yardstick.read()
    while True:
        trial.enter(stage)
        before = yardstick.wait_for_quiet(reading, deadline)
        burst = time_burst(repeaters[-1], clock)
        reading = yardstick.read()
        bursts.append((max(before, reading), burst))
        quiet = sum(yardstick.is_quiet(around) for around, _ in bursts)
        if quiet >= rounds or (len(bursts) >= _FEWEST_ROUNDS and time.monotonic() > deadline):
            best = sorted(bursts, key=lambda pair: pair[0])[: max(quiet, _FEWEST_ROUNDS)]
            return _summary(best, yardstick)
        if is_small and len(repeaters) < rounds:
            repeaters.append(make(trial.draw))


def _choose_clock(settings: Settings, repeater: Repeater) -> Clock:
    """The thread's own clock leaves out the time given to other processes, but also any work done elsewhere."""
    if settings.device != "cpu" or settings.reference_device != "cpu" or settings.threads > 1:
        return time.perf_counter
    return time.perf_counter if time_burst(repeater, time.perf_counter).has_slept else time.thread_time


def _summary(bursts: list[tuple[float, Burst]], yardstick: Yardstick) -> Measures:
    """`bursts` come quietest first."""
    reading = bursts[len(bursts) // 4][0]
    disturbance = 0 if yardstick.is_quiet(reading) else _NOISE_OF_DISTURBANCE * (reading / yardstick.full_speed - 1)
    measures = {"yardstick": reading}
    for name in PASSES:
        # Interference only ever adds time, so the faster half of the rounds tells the most.
        if times := sorted(seconds for _, burst in bursts if (seconds := getattr(burst, name))):
            measures[name] = times[len(times) // 4]
            measures[f"{name}_noise"] = max(statistics.median(times) / times[0] - 1, disturbance)
    return measures
