"""Replaying a trace's cases once on this interpreter's own Paddle, for their launches and their steps' inputs."""

from collections import Counter
from dataclasses import replace

from apitest.cases.parser import parse_case
from apitest.cases.printer import format_case
from apitest.cases.recordings import Recording, key_of
from apitest.core.launches import BACKWARD
from apitest.core.program import INEXACT_DTYPES, Call, Name, Step, Steps, TensorSpec
from apitest.engine.deaths import Death
from apitest.engine.pool import open_pool
from apitest.workflows.model.counting import read_launches
from apitest.workflows.model.folder import ModelFolder, Replay, cases_in
from apitest.workflows.model.tasks import DEFAULT_SECONDS, in_worker
from apitest.workflows.run_options import RunOptions

# A program's check gives each output a random gradient. `loss.backward()` launches a little more: it fills the loss's
# gradient with one, and those of unused outputs with zeros. Replaying that too costs a further run of the program.
_MOST_LEFT_TO_BACKWARD = 0.01


def replay_cases(folder: ModelFolder, chosen: RunOptions, budget: int, steps_of: list[int]) -> None:
    """Adds to the folder's replays: the traced cases, or else the steps of the programs with these numbers."""
    programs, replays = cases_in(folder.programs), folder.replays()
    settings = replace(replace(chosen, mode="accuracy").settings(), traces=(str(folder.trace.path),))
    with open_pool(settings, replace(chosen.capacity(), workers=1), 1) as pool:

        def replay(text: str, prefix: str = "") -> None:
            asked, seconds = (text, settings, prefix, budget), chosen.timeout or DEFAULT_SECONDS
            answer = in_worker(pool, "modes.single_steps:replay", asked, seconds, is_fresh=False)
            # The run reports the death.
            replays[text] = Replay({}) if isinstance(answer, Death) else Replay(*answer)

        for text in [text for number in steps_of for _, text in replays[programs[number]].steps]:
            replay(text)
        if not steps_of:
            for text in cases_in(folder.trace.other_cases):
                replay(text)
            for number, text in enumerate(programs, 1):
                replay(text, f"p{number}_" if len(parse_case(text).calls) > 1 else "")
            for text in programs if _lacks_backward_launches(folder, replays) else ():
                if replays[text].loss and (further := _with_backward(folder, text, replays[text].loss)):
                    replays[text].with_backward = further
                    replay(further)
    folder.set_replays(replays)
    folder.trace.path.mkdir(exist_ok=True)
    folder.steps.write_text("".join(f"{text}\n" for it in replays.values() for _, text in it.steps), "utf-8")
    further_cases = filter(None, (it.with_backward for it in replays.values()))
    folder.backward_passes.write_text("".join(f"{text}\n" for text in further_cases), "utf-8")


def _lacks_backward_launches(folder: ModelFolder, replays: dict[str, Replay]) -> bool:
    launched, times, replayed = read_launches(folder.launches).kernels, folder.trace.times(), Counter[str]()
    for text, replay in replays.items():
        replayed.update({kernel: count * times[key_of(text)] for kernel, count in replay.launches.items()})
    lacking = sum(count for kernel, count in (launched - replayed).items() if kernel.endswith(BACKWARD))
    return lacking > _MOST_LEFT_TO_BACKWARD * launched.total()


def _with_backward(folder: ModelFolder, text: str, loss: str) -> str:
    """The program up to its loss, then `backward()`, and the gradients of its weights. Empty if it has none."""
    steps = parse_case(text).steps
    steps = steps[: [name for name, _ in steps].index(loss) + 1]
    gradients = tuple(
        Call("paddle.Tensor.grad", (Name(name),), is_method=True)
        for name, value in steps
        if name and type(value) is TensorSpec and value.persistable and value.dtype in INEXACT_DTYPES
    )
    if not gradients:
        return ""
    backward = Call("paddle.Tensor.backward", (Name(loss),), is_method=True)
    further = format_case(Steps((*steps, Step(None, backward), Step(None, gradients))))
    folder.trace.add(further, folder.trace.recording(text) or Recording())
    return further
