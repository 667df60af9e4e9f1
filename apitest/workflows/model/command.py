"""The steps of `apitest model`, for a script and for an exported model."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from apitest.builds.lookup import Build
from apitest.builds.runtimes import Runner, Runtime
from apitest.builds.schema import load_matrix
from apitest.core.errors import Exit, IncompleteError, UsageError
from apitest.core.status import VERDICTS
from apitest.devices import require_device
from apitest.results.store import Store, read_store
from apitest.system.messages import say
from apitest.workflows.compare import run_both
from apitest.workflows.in_build import builds_for
from apitest.workflows.model.answer import Answer
from apitest.workflows.model.counting import read_launches
from apitest.workflows.model.extent import account_for_launches, name_launches
from apitest.workflows.model.folder import ModelFolder, cases_in
from apitest.workflows.model.places import Places, place_in_exported_model
from apitest.workflows.model.saved_inputs import SavedModel
from apitest.workflows.model.script import require_program, run_script
from apitest.workflows.model.share import Verdicts
from apitest.workflows.reporting import Report
from apitest.workflows.run_options import RunOptions, new_report_folder


def check_script(
    specs: list[str],
    program: list[str],
    chosen: RunOptions,
    budget: int,
    out: Path | None,
    report: Report,
    matrix: Path | None,
) -> Exit:
    require_program(program)
    if "plain" not in chosen.variations():
        raise UsageError("--vary must include plain, which has the script's own values")
    # A graph is judged against eager Paddle, so a kernel that is wrong in both shows only beside the torch rules.
    chosen = replace(chosen, mode=",".join(dict.fromkeys(["accuracy", *chosen.modes()])))
    builds, runners, folder = _prepare(specs, chosen, out, matrix)
    say(f"running the script on {runners[0].name}; {folder.path} will hold its data and weights")
    run_script(program, builds[0], Path(runners[0].place), folder, budget)
    launched = read_launches(folder.launches)
    if not (cases_in(folder.programs) or cases_in(folder.trace.other_cases)):
        raise IncompleteError(f"the script made no Paddle call that could be traced; {name_launches(launched.kernels)}")

    def replay(*arguments: str) -> None:
        command = ["model-task", *chosen.as_arguments(), f"--out={folder.path}", f"--values-budget={budget}"]
        if runners[0].run([*command, *arguments], stdout=subprocess.DEVNULL) is not Exit.CLEAN:
            raise IncompleteError(f"the trace could not be replayed on {runners[0].name}")

    replay()
    sources = [str(path) for path in (folder.programs, folder.steps) if cases_in(path)]
    # Nobody deploys an initialiser, and no graph holds `backward()`, so those are checked only eagerly.
    others = [str(path) for path in (folder.trace.other_cases, folder.backward_passes) if cases_in(path)]
    status = run_both(runners, folder.runs, replace(chosen, mode="accuracy"), sources + others)
    if status is Exit.CLEAN and len(chosen.modes()) > 1 and sources:
        status = run_both(runners, folder.runs, chosen, sources)
    if status is not Exit.CLEAN:
        return status
    with _stores(folder) as stores:
        if unjudged := Verdicts(folder, stores, chosen.modes()).unjudged_programs():
            replay(*(f"--steps-of={number}" for number in unjudged))
        extent, incomplete = account_for_launches(Verdicts(folder, stores, chosen.modes()), launched)
        answer = Answer(_names(runners), stores, Places(folder), True, extent, incomplete)
        return answer.publish(replace(report, html_file=report.html_file or folder.path / "report.html"))


def check_exported_model(
    specs: list[str], saved: SavedModel, chosen: RunOptions, out: Path | None, report: Report, matrix: Path | None
) -> Exit:
    saved.check()
    usable = ("device", "timeout", "seed", "known", "threads", "memory", "cards", "card_ids", "workers")
    own = RunOptions(**{name: getattr(chosen, name) for name in usable})
    if unusable := [it for it in chosen.as_arguments() if it not in (*own.as_arguments(), "--mode=inference")]:
        raise UsageError(f"--saved runs the predictor with its defaults, and takes no {unusable[0]}")
    _, runners, folder = _prepare(specs, own, out, matrix)
    base, head = folder.runs
    for runner, places in zip(runners, ([f"--out={base}"], [f"--out={head}", f"--base={base}"]), strict=True):
        say(f"running the model on {runner.name}")
        status = runner.run(["model-task", *own.as_arguments(), *saved.as_arguments(), *places], subprocess.DEVNULL)
        if status is not Exit.CLEAN:
            return Exit.USAGE if status is Exit.USAGE else Exit.INCOMPLETE
    with _stores(folder) as stores:
        names = _names(runners)
        incomplete = [
            f"on {name} the model has no verdict ({result.status}): {result.message}"
            for name, store in zip(names, stores, strict=True)
            for result in store.results()
            if result.status not in VERDICTS
        ]
        return Answer(names, stores, place_in_exported_model, False, incomplete=incomplete).publish(report)


def _prepare(
    specs: list[str], chosen: RunOptions, out: Path | None, matrix: Path | None
) -> tuple[list[Build], list[Runner], ModelFolder]:
    if out is not None:
        ModelFolder(out).require_unused()
    catalog = load_matrix(matrix)
    require_device(chosen.device, chosen.capacity())
    builds = builds_for(specs, catalog, chosen)
    runners = Runtime("venv").prepare(builds, catalog, chosen.device)
    folder = ModelFolder(out or new_report_folder(f"model-{builds[0].name}-vs-{builds[1].name}"))
    folder.create()
    return builds, runners, folder


def _names(runners: Sequence[Runner]) -> tuple[str, str]:
    base, head = (runner.name for runner in runners)
    return (base, head) if base != head else (f"A ({base})", f"B ({head})")


@contextmanager
def _stores(folder: ModelFolder) -> Iterator[tuple[Store, Store]]:
    with read_store(folder.runs[0]) as base, read_store(folder.runs[1]) as head:
        yield base, head
