"""A scheduler: its rates past its turning points, and those of others that resume it or jump to an epoch."""

import inspect
from dataclasses import replace
from functools import partial

from apitest.core.program import Call, Step, TensorSpec
from apitest.generate.forms.script import Script, Target, method
from apitest.generate.infos import Survey
from apitest.ops.optimizers.plateau import ReduceOnPlateau
from apitest.ops.optimizers.schedules import Schedule

_FEWEST_EPOCHS, _MOST_EPOCHS = 12, 1000
_PAST_THE_LAST_TURN = 4


def scheduler_steps(case: Call, target: Target) -> tuple[Step, ...]:
    script, member = Script(), partial(method, case.api)
    info = Survey(()).info_of(case)
    scheduler = script.define("scheduler", case)
    if not isinstance(info, Schedule):
        script.observe("rates", Call("rates", (scheduler, _FEWEST_EPOCHS)))
        return script.steps
    wanted = max(_FEWEST_EPOCHS, max(info.turns, default=0) + _PAST_THE_LAST_TURN - info.start)
    count = int(max(min(wanted, _MOST_EPOCHS, info.end - info.start), 1))
    # Odd, and past the middle: mostly after one turning point and before the next.
    saved_at = min(count * 4 // 7 | 1, count - 1)

    if isinstance(info, ReduceOnPlateau):
        first, later = (TensorSpec((size,), "float64") for size in (saved_at, count - saved_at))
        script.observe("rates", Call("rates_after", (scheduler, script.define("metrics", first))))
        restored, metrics = script.define("restored", case), script.define("later_metrics", later)
        script.add(member("set_state_dict", restored, member("state_dict", scheduler)))
        script.observe("later_rates", Call("rates_after", (scheduler, metrics)))
        script.observe("rates_after_set_state_dict", Call("rates_after", (restored, metrics)))
        return script.steps

    script.observe("rates", Call("rates", (scheduler, count)))
    saved = script.define("saved", case)
    script.add(Call("rates", (saved, saved_at + 1)))
    restored = script.define("restored", case)
    script.add(member("set_state_dict", restored, member("state_dict", saved)))
    script.observe("rates_after_set_state_dict", Call("rates", (restored, count - saved_at)))
    # Twice, since at the top of a cycle a scheduler that starts afresh is right too.
    for skipped in sorted({min(2, saved_at), saved_at}):
        last_epoch = info.start + skipped - 1
        resumed = script.define(f"resumed_after_{skipped}", _with_last_epoch(case, info, last_epoch))
        script.observe(f"rates_resumed_after_{skipped}", Call("rates", (resumed, count - skipped)))
    # This reaches the turning points that are too far away to step to.
    near_turns = {turn + offset for turn in (*info.turns[:8], *info.turns[-8:]) for offset in (-1, 0, 1)}
    epochs = sorted(epoch for epoch in {0, saved_at, *near_turns} if 0 <= epoch < info.end)
    script.observe("rates_at_given_epochs", Call("rates_at", (script.define("jumping", case), epochs)))
    return script.steps


def _with_last_epoch(case: Call, info: Schedule, epoch: int) -> Call:
    position = list(inspect.signature(type(info)).parameters).index("last_epoch")
    if position < len(case.args):
        return replace(case, args=(*case.args[:position], epoch, *case.args[position + 1 :]))
    return replace(case, kwargs=case.kwargs | {"last_epoch": epoch})
