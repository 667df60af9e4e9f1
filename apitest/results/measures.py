"""Whether what a mode measured has changed between two runs. `docs/measuring.md` names the measures."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

Measures = dict[str, float]

# Their measures mean nothing on other hardware.
MEASURING_MODES = frozenset({"performance", "memory"})
PASSES = ("forward", "backward")
PEAKS = {"peak": "peak on the host", "device_peak": "peak on the card"}

# The smallest changes that count. A single run cannot see how much a time differs from one process to the next.
_LEAST_SLOWDOWN, _LEAST_REMEASURED_SLOWDOWN, _LEAST_SUSPICION = 0.2, 0.15, 0.1
_LEAST_SECONDS = 0.3e-6
_NOISE_FACTOR = 2
_LEAST_GROWTH, _LEAST_BYTES = 0.05, 1024
# When the yardstick takes m times as long, a call takes from 1 to m to this power times as long. Beyond a wobble,
# the cause is a neighbour on the core, who also spoils the caches and the branch predictor.
_WOBBLE, _SENSITIVITY_TO_A_WOBBLE, _SENSITIVITY_TO_A_NEIGHBOUR = 1.15, 1.5, 3


class Shift(NamedTuple):
    # Head's figure over base's.
    ratio: float
    account: str
    # The measure's name.
    measure: str
    # A peak is exact. A time counts only once both builds were measured again, in turn.
    is_confirmed: bool = True


def largest_shift(base: Measures | None, head: Measures | None) -> Shift | None:
    """The worst change beyond noise, or else the best."""
    if not base or not head:
        return None
    shifts = [*_time_shifts(base, head), *_peak_shifts(base, head)]
    shifts = [shift for shift in shifts if shift.is_confirmed] or shifts
    return max([shift for shift in shifts if shift.ratio > 1], default=None) or min(shifts, default=None)


def were_measured_in_turn(base: Measures, head: Measures) -> bool:
    """Format 1 has no `pairing`, but only measuring again gave it several runs."""
    if "pairing" in base or "pairing" in head:
        return base.get("pairing") == head.get("pairing")
    return min(base.get("runs", 1), head.get("runs", 1)) > 1


def deserves_remeasuring(base: Measures | None, head: Measures | None) -> bool:
    """Whether a time has changed, or a slowdown could be hiding behind the machine's drift."""
    if not base or not head:
        return False
    may_be_slower = any(most > 1 + _LEAST_SUSPICION for _, _, most in _time_ratios(base, head))
    return may_be_slower or any(_time_shifts(base, head))


def combined(runs: Sequence[Measures]) -> Measures:
    """The median of each figure over several runs, without those that a neighbour disturbed."""
    quietest = min(run.get("yardstick", 1) for run in runs)
    quiet = [run for run in runs if run.get("yardstick", 1) <= _WOBBLE * quietest]
    names = dict.fromkeys(name for run in quiet for name in run)
    medians = {name: statistics.median_low([run[name] for run in quiet if name in run]) for name in names}
    # A disturbance only adds time, so a disturbed run that was faster still shows the quiet ones to be unlucky.
    for name in medians.keys() & PASSES:
        medians[name] = min([medians[name], *(run[name] for run in runs if name in run and run not in quiet)])
    return medians | {"runs": len(quiet)}


def _time_ratios(base: Measures, head: Measures) -> Iterator[tuple[str, float, float]]:
    """For each pass, the least and the most that head's time can be of base's, had the machine stayed the same."""
    for name in PASSES:
        if base.get(name) and head.get(name):
            ratio = head[name] / base[name]
            drift = head.get("yardstick", 1) / base.get("yardstick", 1)
            drift **= _SENSITIVITY_TO_A_WOBBLE if 1 / _WOBBLE < drift < _WOBBLE else _SENSITIVITY_TO_A_NEIGHBOUR
            yield name, ratio / max(drift, 1), ratio / min(drift, 1)


def _time_shifts(base: Measures, head: Measures) -> Iterator[Shift]:
    runs, is_confirmed = int(min(base.get("runs", 1), head.get("runs", 1))), were_measured_in_turn(base, head)
    for name, least, most in _time_ratios(base, head):
        noise = math.hypot(_noise(base, name), _noise(head, name))
        limit = 1 + max(_LEAST_REMEASURED_SLOWDOWN if runs > 1 else _LEAST_SLOWDOWN, _NOISE_FACTOR * noise)
        if (least > limit or most < 1 / limit) and abs(head[name] - base[name]) > _LEAST_SECONDS:
            ratio = head[name] / base[name]
            change = f"{as_duration(base[name])} to {as_duration(head[name])}, {ratio - 1:+.0%}"
            if is_confirmed:
                basis = f"noise {noise:.0%}, median of {runs} runs in turn" if runs > 1 else f"noise {noise:.0%}"
                account = f"the {name} pass is {'slower' if ratio > 1 else 'faster'}: {change} ({basis})"
            else:
                account = f"the times of the {name} pass differ, which is not confirmed: {change}"
            yield Shift(ratio, account, name, is_confirmed)


def _noise(measures: Measures, name: str) -> float:
    """The passes are timed in the same rounds, so what unsettled one casts doubt on the other."""
    return max(measures.get(f"{other}_noise", 0) / (1 if other == name else 2) for other in PASSES)


def _peak_shifts(base: Measures, head: Measures) -> Iterator[Shift]:
    for name, title in PEAKS.items():
        if name in base and name in head:
            before, after = base[name], head[name]
            if abs(after - before) > max(_LEAST_BYTES, _LEAST_GROWTH * min(before, after)):
                change = f"{'grew' if after > before else 'fell'} from {as_size(before)} to {as_size(after)}"
                yield Shift(after / max(before, 1), f"the {title} {change}", name)


def describe_times(measures: Measures) -> str:
    return ", ".join(
        f"{name} {as_duration(measures[name])} +-{measures[f'{name}_noise']:.0%}"
        + _beside_torch(measures, name, as_duration)
        for name in PASSES
        if name in measures
    )


def describe_peaks(measures: Measures) -> str:
    return ", ".join(
        f"{title} {as_size(measures[name])}{_beside_torch(measures, name, as_size)}"
        for name, title in PEAKS.items()
        if name in measures
    )


def _beside_torch(measures: Measures, name: str, show: Callable[[float], str]) -> str:
    return f" (torch {show(measures[f'torch_{name}'])})" if f"torch_{name}" in measures else ""


def as_duration(seconds: float) -> str:
    scale, unit = (1e-6, "us") if seconds < 1e-3 else (1e-3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds / scale:.1f} {unit}"


def as_size(count: float) -> str:
    for shift, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 1 << shift:
            return f"{count / (1 << shift):.1f} {unit}"
    return f"{count:.0f} bytes"
