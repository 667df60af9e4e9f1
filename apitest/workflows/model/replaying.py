"""Replaying a trace's cases once on this interpreter's own Paddle, for their launches and their steps' inputs."""

from dataclasses import replace

from apitest.cases.parser import parse_case
from apitest.engine.deaths import Death
from apitest.engine.pool import open_pool
from apitest.workflows.model.folder import ModelFolder, Replay, cases_in
from apitest.workflows.model.tasks import DEFAULT_SECONDS, in_worker
from apitest.workflows.run_options import RunOptions


def replay_cases(folder: ModelFolder, chosen: RunOptions, budget: int, steps_of: list[int]) -> None:
    """Adds to the folder's replays: the traced cases, or else the steps of the programs with these numbers."""
    programs, replays = cases_in(folder.programs), folder.replays()
    # Only what is of several calls is split, and gets a prefix for the names of its steps.
    if steps_of:
        prefixes = {text: "" for number in steps_of for _, text in replays[programs[number]].steps}
    else:
        prefixes = dict.fromkeys(cases_in(folder.trace.other_cases), "")
        prefixes |= {text: f"p{n}_" if len(parse_case(text).calls) > 1 else "" for n, text in enumerate(programs, 1)}
    settings = replace(replace(chosen, mode="accuracy").settings(), traces=(str(folder.trace.path),))
    with open_pool(settings, replace(chosen.capacity(), workers=1), 1) as pool:
        for text, prefix in prefixes.items():
            asked, seconds = (text, settings, prefix, budget), chosen.timeout or DEFAULT_SECONDS
            answer = in_worker(pool, "modes.single_steps:replay", asked, seconds, is_fresh=False)
            # The run reports the death.
            replays[text] = Replay({}) if isinstance(answer, Death) else Replay(dict(answer[0]), answer[1])
    folder.set_replays(replays)
    folder.trace.path.mkdir(exist_ok=True)
    steps = "".join(f"{text}\n" for replay in replays.values() for _, text in replay.steps)
    folder.steps.write_text(steps, encoding="utf-8")
