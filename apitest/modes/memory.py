"""Peak memory against torch's, and leaks. A leak is a finding; only a diff can call a peak too high."""

import gc
import math
import time
from contextlib import suppress
from functools import partial

from apitest.backends.gauges import Gauge, leak_gauges, paddle_peaks, torch_peaks
from apitest.backends.repeating import PaddleRepeater, Repeater, Step, TorchRepeater, run_once, run_prepared
from apitest.backends.torch.reference import autocast
from apitest.core.reason import Kind, Reason
from apitest.core.status import Stage, Status
from apitest.modes.measuring import measure_if_it_runs
from apitest.modes.trial import Checked, Trial
from apitest.oracle.verdict import Verdict
from apitest.results.measures import Measures, describe_peaks

_WARM_UP_CALLS = 2
# The calls in each window. A leak grows in every one; a cache stops growing, and most cases need only the first.
_WINDOWS = (16, 32, 128, 128, 256)
_FEWEST_CALLS = 2
# A window ends early after so long, or when so much is lost.
_WINDOW_SECONDS, _WINDOW_BYTES = 0.25, 32 << 20


def check(trial: Trial) -> Checked:
    return measure_if_it_runs(trial, _measure)


def _measure(trial: Trial) -> Verdict:
    trial.enter(Stage.FORWARD)
    repeater = PaddleRepeater(trial.draw)
    for _ in range(_WARM_UP_CALLS):
        run_once(repeater)
    measures = _paddle_peaks(repeater)
    leak = _find_leak(trial, repeater)
    del repeater
    trial.enter(Stage.REFERENCE)
    # Paddle's figures stand without torch's, where there is no rule or torch lacks the kernel.
    with suppress(Exception), autocast():
        reference = TorchRepeater(trial.draw)
        run_once(reference)
        prepared = reference.forward()
        measures |= torch_peaks(lambda: run_prepared(reference, *prepared))
    peaks = describe_peaks(measures)
    if leak is None:
        return Verdict(Status.PASS, remark=peaks or "no leak; this build cannot measure a peak", measures=measures)
    gauge, amount = leak
    if gauge.name != "objects":
        measures["leak"] = amount
    reason = Reason(Kind.LEAK, count=round(amount), gauge=gauge.name)
    return Verdict(Status.MISMATCH, Stage.FORWARD, reason, peaks, measures=measures)


def _paddle_peaks(repeater: Repeater) -> Measures:
    """Above what the inputs and the output gradients take."""
    peaks = paddle_peaks()
    prepared = repeater.forward()
    for peak in peaks.values():
        peak.reset()
    before = {name: peak.current() for name, peak in peaks.items()}
    run_prepared(repeater, *prepared)
    return {name: peak.highest() - before[name] for name, peak in peaks.items()}


def _find_leak(trial: Trial, repeater: Repeater) -> tuple[Gauge, float] | None:
    """The first gauge that keeps growing, with its least growth for each call."""
    least = dict.fromkeys(leak_gauges(), math.inf)
    for number, calls in enumerate(_WINDOWS):
        growth = _growth(trial, partial(run_once, repeater), list(least), calls, collects=number > 0)
        least = {gauge: min(least[gauge], growth[gauge]) for gauge in least if growth[gauge] >= gauge.least_leak}
        if not least:
            return None
    # What merely making the arguments leaks is not this API's.
    idle = _growth(trial, repeater.forward, list(least), _WINDOWS[-1], collects=True)
    own = {gauge: amount - max(idle[gauge], 0) for gauge, amount in least.items()}
    return next(((gauge, amount) for gauge, amount in own.items() if amount >= gauge.least_leak), None)


def _growth(trial: Trial, step: Step, gauges: list[Gauge], most_calls: int, collects: bool) -> dict[Gauge, float]:
    """For each call of one window."""
    if collects:
        gc.collect()
    before = [gauge.read() for gauge in gauges]
    deadline = time.thread_time() + _WINDOW_SECONDS
    calls = 0
    while calls < most_calls:
        trial.enter(Stage.FORWARD)
        step()
        calls += 1
        # At each power of two, since reading the C heap takes longer than a small call.
        if calls >= _FEWEST_CALLS and calls.bit_count() == 1 and calls < most_calls:
            lost = max(gauge.read() - start for gauge, start in zip(gauges, before, strict=True))
            if lost > _WINDOW_BYTES or time.thread_time() > deadline:
                break
    if collects:
        gc.collect()
    after = [gauge.read() for gauge in gauges]
    return {gauge: (end - start) / calls for gauge, start, end in zip(gauges, before, after, strict=True)}
