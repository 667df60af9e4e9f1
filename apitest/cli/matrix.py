"""`apitest matrix ...`."""

import json as json_format
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from apitest.cli import options
from apitest.cli.options import Runtime
from apitest.core.errors import Exit, IncompleteError, UsageError
from apitest.system.messages import say
from apitest.system.writing import naming
from apitest.workflows.run_options import new_report_folder

app = typer.Typer(help="List, plan, build, run and report the cells of matrix.yaml.", no_args_is_help=True)

_TAKES_RUN_OPTIONS = {"ignore_unknown_options": True}
Words = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SOURCE]...", help="Sources and options of `apitest run`, in place of the cells' own."),
]
Only = Annotated[
    list[str] | None, Option(metavar="ID", help="A cell, a shard or a build; * is a wildcard. Repeatable.")
]
Devices = Annotated[list[str] | None, Option("--device", metavar="LIST", help="Only cells on these devices.")]
Modes = Annotated[list[str] | None, Option("--mode", metavar="LIST", help="Only cells in these modes.")]
Instead = Annotated[str | None, Option("--build", metavar="BUILD", help="Run the cells on this build, not their own.")]
Use = Annotated[list[str] | None, Option(metavar="NAME=BUILD", help="Let a build's name stand for a version or wheel.")]
Shards = Annotated[int | None, Option(min=1, max=256, metavar="N", help="Split each cell into N shards.")]
PlanFolder = Annotated[Path | None, Option("--plan", metavar="DIR", help="Follow the plan that is saved there.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print what would be done, and touch nothing.")]


@app.command("list")
def list_cells(
    only: Only = None,
    device: Devices = None,
    mode: Modes = None,
    json: Annotated[bool, Option("--json", help="Print JSON Lines, one row for each cell.")] = False,
    matrix: options.MatrixFile = None,
) -> None:
    """Show the builds, the cells and the pairs."""
    from apitest.cli.matrix_plans import Request, print_matrix

    request = Request(matrix, only=only, devices=device, modes=mode)
    if json:
        for cell in request.plan().cells if request.cells else ():
            print(json_format.dumps({"id": cell.id, **cell.model_dump()}))
    else:
        print_matrix(request)


@app.command(context_settings=_TAKES_RUN_OPTIONS)
def plan(
    words: Words = None,
    only: Only = None,
    device: Devices = None,
    mode: Modes = None,
    nightly: Annotated[bool, Option("--nightly", help="Leave out the cells with `nightly: false`.")] = False,
    build: Instead = None,
    use: Use = None,
    shards: Shards = None,
    github: Annotated[bool, Option("--github", help="Print the JSON for a workflow's strategy.matrix.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Settle the nightly versions, and save the plan.")] = None,
    dry_run: DryRun = False,
    matrix: options.MatrixFile = None,
) -> None:
    """Show the jobs: one for each cell and shard, or for a pair that must share a machine."""
    from apitest.cli.matrix_plans import Request, print_jobs
    from apitest.workflows.matrix.github import job_matrix
    from apitest.workflows.matrix.plan import save_plan

    request = Request(matrix, words, only, device, mode, build, use, shards, nightly)
    planned, jobs = request.plan(), request.jobs()
    strategy = job_matrix(planned, jobs) if github else None
    if out and not dry_run:
        planned = planned.with_nightlies_pinned(list(planned.builds))
        for name, entry in planned.builds.items():
            reason = planned.unavailable.get(name)
            say(f"apitest: {reason}" if reason else f"{name}: {entry.paddle or entry.wheel or entry.python}")
        # The other builds' cells are still worth running; the report will show these as missing.
        if set(planned.unavailable) == set(planned.builds):
            raise IncompleteError("none of the builds is available")
        save_plan(planned, out)
    if strategy:
        print(json_format.dumps(strategy))
    else:
        print_jobs(planned, jobs)


@app.command("build")
def build_environments(
    only: Only = None,
    device: Devices = None,
    mode: Modes = None,
    build: Annotated[str | None, Option("--build", metavar="BUILD", help="Only this build.")] = None,
    use: Use = None,
    plan: PlanFolder = None,
    runtime: Runtime = "auto",
    prune: Annotated[bool, Option("--prune", help="Remove the images that the new ones replace.")] = False,
    dry_run: DryRun = False,
    matrix: options.MatrixFile = None,
) -> None:
    """Make the images, or the venvs, that the cells need, and print each one's name. It needs no device."""
    from apitest.builds import runtimes
    from apitest.cli.matrix_jobs import Jobs, by_environment
    from apitest.cli.matrix_plans import Request

    request = Request(matrix, None, only, device, mode, build, use, saved=plan)
    needed = by_environment(request.jobs())
    if dry_run:
        return print(*needed, sep="\n")
    raise typer.Exit(Jobs(request.plan(), runtimes.Runtime(runtime)).build(needed, prune))


@app.command(context_settings=_TAKES_RUN_OPTIONS)
def run(
    words: Words = None,
    only: Only = None,
    device: Devices = None,
    mode: Modes = None,
    build: Instead = None,
    use: Use = None,
    shards: Shards = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Split each cell into N shards, and run part I.")] = None,
    plan: PlanFolder = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Is resumed.  [default: under reports/]")] = None,
    runtime: Runtime = "auto",
    allow_findings: Annotated[bool, Option("--allow-findings", help="Exit 0 if every cell completed.")] = False,
    dry_run: DryRun = False,
    matrix: options.MatrixFile = None,
) -> None:
    """Run cells, each in its build's image or venv. One that fails does not stop the others."""
    from apitest.builds import runtimes
    from apitest.cli.matrix_jobs import Jobs, commands_of
    from apitest.cli.matrix_plans import Request
    from apitest.workflows.matrix.plan import add_to_plan
    from apitest.workflows.run_options import RunOptions

    part = RunOptions(shard=shard).shard_numbers()
    if part and shards not in (None, part[1]):
        raise UsageError(f"--shard {shard} and --shards {shards} disagree")
    request = Request(matrix, words, only, device, mode, build, use, part[1] if part else shards, saved=plan)
    planned = request.plan()
    jobs = [job for job in request.jobs() if not part or job.shard == part[0]]
    name = planned.cells[0].id if len(planned.cells) == 1 else "matrix"
    folder = out or (plan and (plan if plan.is_dir() else plan.parent)) or new_report_folder(name)
    if dry_run:
        for job in jobs:
            print(f"# {job.id}", *commands_of(job, folder), sep="\n")
        return
    work = Jobs(planned, runtimes.Runtime(runtime))
    if plan is None:
        request.require_files()
        add_to_plan(planned, folder, request.cells)
    statuses = {}
    for number, job in enumerate(jobs, 1):
        say(f"== {job.id}" + f" ({number} of {len(jobs)})" * (len(jobs) > 1))
        statuses[job.id] = work.run(job, folder)
    if plan is None and len(jobs) == len(planned.jobs()) > 1:
        _report(folder, None, None, None)
    _conclude(statuses, allow_findings)


def _conclude(statuses: dict[str, Exit], allow_findings: bool) -> None:
    failed = [name for name, status in statuses.items() if status in (Exit.USAGE, Exit.INCOMPLETE)]
    if failed and len(statuses) > 1:
        say(f"apitest: {len(failed)} of {len(statuses)} jobs did not complete: {', '.join(failed)}")
    worst = max(statuses.values(), default=Exit.CLEAN)
    raise typer.Exit(Exit.CLEAN if allow_findings and not failed else worst)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a plan and its runs.")],
    last_night: Annotated[Path | None, Option(metavar="DIR", help="An earlier night, if it exists.")] = None,
    keep: Annotated[Path | None, Option(metavar="DIR", help="If no cell is missing, save this night there.")] = None,
    summary: Annotated[Path | None, Option(metavar="FILE", help="Add the Markdown summary to this file.")] = None,
    known: options.KnownFile = None,
) -> None:
    """Merge the shards, compare the pairs, and write one report. Exits 1 for regressions and 3 for missing cells."""
    status = _report(folder, last_night, known, keep)
    if summary:
        with naming(summary), summary.open("ab") as file:
            file.write((folder / "summary.md").read_bytes())
    raise typer.Exit(status)


def _report(folder: Path, last_night: Path | None, known: Path | None, keep: Path | None) -> Exit:
    from apitest.report.matrix import report_matrix
    from apitest.workflows.matrix import night
    from apitest.workflows.matrix.plan import load_plan

    planned = load_plan(folder)
    known = known or next((Path(cell.options["known"]) for cell in planned.cells if "known" in cell.options), None)
    if keep:
        night.require_replaceable(folder, keep)
    if last_night and not any(last_night.glob("*")):
        say(f"{last_night} holds no earlier night, so builds are compared only with each other")
        last_night = None
    grid = night.gather(planned, folder, last_night)
    status = report_matrix(grid, folder, known, [last_night] if last_night else [])
    if keep and night.is_complete(grid):
        night.keep(grid, folder, keep)
        say(f"This night is complete, and is kept in {keep}")
    return status


@app.command("last-night")
def last_night(
    out: Annotated[Path, Option(metavar="DIR", help="Where to unpack it.")],
    repository: Annotated[str, Option(metavar="OWNER/NAME", envvar="GITHUB_REPOSITORY", help="On GitHub.")],
    branch: Annotated[str, Option(metavar="NAME", help="The branch on which the nightly runs.")] = "main",
) -> None:
    """Download the last complete night of the nightly workflow. It reads GITHUB_TOKEN."""
    from apitest.workflows.matrix.github import fetch_last_night

    date = fetch_last_night(repository, branch, out)
    say(f"The night of {date} is in {out}" if date else f"{repository} has no complete night yet")


@app.command(hidden=True)
def apis(out: Annotated[Path, Option()], new: Annotated[bool, Option("--new")] = False) -> None:
    """In a build: list its APIs in `out`. With --new, make cases for those that the list there lacks."""
    from apitest.builds import NEW_CASES
    from apitest.cases.editing import save_lines
    from apitest.workflows.corpus.new_apis import cases_for, examples_by_api

    examples, listing = examples_by_api(), out / "base-apis.txt"
    if not new:
        return save_lines(listing, sorted(examples))
    added = set(examples) - set(listing.read_text().split())
    cases = cases_for(added, examples) if added else []
    save_lines(out / NEW_CASES, cases)
    say(f"{len(added):,} new APIs, {len(cases):,} cases")
    if without := sorted(added - {case.partition("(")[0] for case in cases}):
        say(f"No example gave a case for {', '.join(without)}")
