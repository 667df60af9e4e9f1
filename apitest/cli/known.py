"""`apitest known`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from apitest.cli import options
from apitest.core.errors import Exit, UsageError
from apitest.core.status import FINDINGS, Status
from apitest.system.text_files import decode_argument
from apitest.workflows.option_values import one_of

if TYPE_CHECKING:
    from apitest.core.result import Result
    from apitest.results.known import Use
    from apitest.results.store import Store

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Accept findings, so that they fail no gate.")

_SCOPES = ("case", "group", "api")


@app.command()
def add(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    result_id: Annotated[str, typer.Argument(metavar="ID", help="A finding's id, as reports show it.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", parser=decode_argument, help="Why it is accepted.")],
    link: Annotated[str | None, typer.Option(metavar="URL", help="Where it is tracked.")] = None,
    scope: Annotated[
        str, typer.Option("--scope", metavar="SCOPE", help="case; group, all with its cause; or api.")
    ] = "case",
    versions: Annotated[str | None, typer.Option(metavar="RANGE", help='As in 3.3 or ">=3.1,<3.4".')] = None,
    skip: Annotated[bool, typer.Option("--skip", help="Do not run it on this device any more.")] = False,
    known: options.KnownFile = None,
) -> None:
    """Add an entry for a finding, on its device and in its mode. Comments in the file are kept."""
    from pydantic import ValidationError

    from apitest.report.text import printable
    from apitest.results.known import DEFAULT_PATH, Acceptance, Entry
    from apitest.results.known_editing import add_entry, format_entry
    from apitest.results.store import read_store

    one_of("--scope", scope, _SCOPES)
    with read_store(folder) as store:
        result = store.find(result_id)
        if result.status is Status.PARSE_ERROR or (result.status is Status.PASS and not (skip or result.measures)):
            raise UsageError(f"{result.id} is a {result.status}, so there is nothing to accept")
        fields = {"device": store.provenance.device, "mode": result.mode, **_narrowing(store, result, scope, skip)}
        try:
            entry = Entry(**fields, versions=versions, skip=skip, reason=reason, link=link)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UsageError(f"--{problem['loc'][0]}: {problem['msg'].removeprefix('Value error, ')}") from None
        if not entry.applies_to(store.provenance):
            raise UsageError(f"--versions {versions} leaves out this run's Paddle, {store.provenance.paddle}")
        path = known or DEFAULT_PATH
        if not add_entry(path, entry):
            print(f"{path} has this entry already")
            return
        print(f"Added to {path}:\n{printable(format_entry(entry))}", end="")
        if not skip:
            accepted = sum(Acceptance([entry]).entry_for(it) is not None for it in store.results(entry.statuses))
            print(f"It accepts {accepted:,} of this run's results.")


def _narrowing(store: "Store", result: "Result", scope: str, skip: bool) -> dict[str, Any]:
    from apitest.results.causes import cause_of

    status = {} if skip else {"status": result.status}
    if scope == "api":
        return {"api": result.api, **status}
    if scope == "case":
        return {"api": result.api, "case": result.case, "variation": result.variation, **status}
    cause = cause_of(result, result.message)
    members = [
        it for it in store.results([result.status]) if it.mode == result.mode and cause_of(it, it.message) == cause
    ]
    fields: dict[str, Any] = {"api": sorted({member.api for member in members})}
    if skip:
        return fields | {"case": sorted({member.case for member in members})}
    is_telling = result.status in FINDINGS and cause.signature.strip("* ")
    return fields | status | ({"stage": result.stage, "message": cause.signature} if is_telling else {})


@app.command("list")
def list_entries(
    folders: Annotated[list[Path] | None, typer.Argument(metavar="[DIR]...", help="Runs to hold them against.")] = None,
    known: options.KnownFile = None,
) -> None:
    """List the entries and, given runs, what each matches in them."""
    uses = _uses(folders or [], known)
    for use in uses:
        _print(use, bool(folders))
    print(f"{len(uses):,} {'entry' if len(uses) == 1 else 'entries'}")


@app.command()
def stale(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders.")],
    known: options.KnownFile = None,
) -> None:
    """List the entries that match nothing in these runs. Exits 1 if the cases of one were checked: it is stale."""
    uses = _uses(folders, known)
    unmatched = [use for use in uses if not use.matched]
    for use in unmatched:
        _print(use, True)
    count = sum(use.is_stale for use in uses)
    print(f"{count:,} stale, {len(unmatched) - count:,} unused, {len(uses) - len(unmatched):,} in use")
    raise typer.Exit(Exit.FINDINGS if count else Exit.CLEAN)


def _uses(folders: list[Path], known: Path | None) -> list["Use"]:
    from apitest.results.known import load_known
    from apitest.results.store import read_store

    with ExitStack() as cleanup:
        return load_known(known).uses([cleanup.enter_context(read_store(folder)) for folder in folders])


def _print(use: "Use", with_state: bool) -> None:
    from apitest.report.text import printable
    from apitest.results.known_editing import format_entry

    print(printable(f"{use.place}{f': {use.state}' * with_state}\n{format_entry(use.entry)}"))
