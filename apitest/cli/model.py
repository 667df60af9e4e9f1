"""`apitest model`, and the part of it that runs inside a build."""

from pathlib import Path
from typing import Annotated

import typer

from apitest.cli import options
from apitest.core.errors import UsageError
from apitest.workflows.run_options import RunOptions, size_in_bytes

_BUILD = "a version, a wheel, a Python interpreter or a build in matrix.yaml."
_SHAPE = "For --saved: an input's shape, as in x=1,3,48,320; may be repeated.  [default: 1 for an open batch, else 32]"

Saved = Annotated[
    Path | None,
    typer.Option(metavar="PREFIX", help="An exported model: PREFIX.json or .pdmodel, and weights."),
]
Shapes = Annotated[list[str] | None, typer.Option("--shape", metavar="NAME=N,N,...", help=_SHAPE)]
Inputs = Annotated[
    Path | None, typer.Option(metavar="FILE", help="For --saved: your own inputs, as .npz by name, or one as .npy.")
]


@options.takes_run_options
def model(
    base: Annotated[str, typer.Argument(metavar="A", help=f"The build that you use: {_BUILD}")],
    head: Annotated[str, typer.Argument(metavar="B", help="The build that you mean to move to.")],
    program: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- SCRIPT [ARG]...", help="A script, -m MODULE, or a command that starts Python."),
    ] = None,
    saved: Saved = None,
    shape: Shapes = None,
    inputs: Inputs = None,
    values_budget: Annotated[
        str, typer.Option(metavar="SIZE", help="The most that is kept of a script's inputs, weights and activations.")
    ] = "4G",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new folder for the trace and both runs.  [default: under reports/]"),
    ] = None,
    json: options.Json = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    matrix: options.MatrixFile = None,
    *,
    chosen: RunOptions,
) -> None:
    """Say whether a script, or an exported model, is safe on another Paddle build, and if not, which line breaks."""
    from apitest.workflows.model.command import check_exported_model, check_script
    from apitest.workflows.model.saved_inputs import SavedModel
    from apitest.workflows.reporting import Report

    if (saved is None) == (not program):
        raise UsageError("give either -- SCRIPT or --saved PREFIX")
    if saved is None and (shape or inputs):
        raise UsageError("--shape and --inputs are for --saved")
    for name in ("shard", "budget", "ray", "dynamic_shapes", "record", "against"):
        if getattr(chosen, name):
            raise UsageError(f"model takes no --{name.replace('_', '-')}; for that, use `trace --programs` and `run`")
    budget = size_in_bytes("--values-budget", values_budget)
    report = Report(html, markdown, chosen.known, as_json=json)
    if saved is None:
        raise typer.Exit(check_script([base, head], program or [], chosen, budget, out, report, matrix))
    raise typer.Exit(
        check_exported_model([base, head], SavedModel(saved, shape or (), inputs), chosen, out, report, matrix)
    )


@options.takes_run_options
def model_task(
    out: Annotated[Path, typer.Option()],
    saved: Saved = None,
    shape: Shapes = None,
    inputs: Inputs = None,
    base: Annotated[Path | None, typer.Option()] = None,
    values_budget: int = 0,
    steps_of: Annotated[list[int] | None, typer.Option()] = None,
    *,
    chosen: RunOptions,
) -> None:
    """What `model` asks of one build: to check an exported model, or else to replay the trace in --out."""
    if saved is None:
        from apitest.workflows.model.folder import ModelFolder
        from apitest.workflows.model.replaying import replay_cases

        replay_cases(ModelFolder(out), chosen, values_budget, steps_of or [])
        return
    from apitest.workflows.model.saved import check_saved
    from apitest.workflows.model.saved_inputs import SavedModel

    check_saved(SavedModel(saved, shape or (), inputs), out, base, chosen)
