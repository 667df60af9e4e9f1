"""Adding to the file of accepted findings, and holding its entries against runs."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from apitest.core.errors import Exit, UsageError
from apitest.core.result import Result
from apitest.core.status import FINDINGS, Status
from apitest.report.text import printable
from apitest.results.known import DEFAULT_PATH, Acceptance, Entry, Use, load_known
from apitest.results.known_editing import add_entries, format_entries
from apitest.results.known_scopes import Fields, Groups, for_api, for_case, for_group
from apitest.results.store import Store, read_store, sides_of

# What a page, a manual or a template has in place of a reason.
_PLACEHOLDER = re.compile(r"WHY|REASON|TEXT|(?i:todo|tbd|fixme|xxx+)|<[^<>]*>|\W*")


def accept(
    folder: Path,
    ids: str | Sequence[str],
    scope: str,
    known: Path | None,
    skip: bool,
    draw: str | None = None,
    **given: Any,
) -> None:
    """`ids` are those of results or of groups, and `given` the fields that the user writes. All are added, or none."""
    if _PLACEHOLDER.fullmatch(given["reason"].strip()):
        raise UsageError(f"--reason {given['reason']!r} says nothing; write why the finding is accepted")
    if skip and draw is not None:
        raise UsageError("--skip leaves out a whole variation, so it cannot go with --draw")
    with read_store(_run_in(folder)) as store:
        groups, build = Groups(store), store.provenance
        asked = (_fields(store, groups, name, scope, skip, draw) for name in ([ids] if isinstance(ids, str) else ids))
        entries = [_entry(device=build.device, skip=skip, **fields, **given) for own in asked for fields in own]
        if not all(entry.applies_to(build) for entry in entries):
            raise UsageError(f"--versions {given['versions']} leaves out this run's Paddle, {build.paddle}")
        path = known or DEFAULT_PATH
        if not (added := add_entries(path, entries)):
            print(f"{path} has {'this entry' if len(entries) == 1 else 'these entries'} already")
            return
        print(f"Added to {path}:\n{printable(format_entries(added))}", end="")
        if not skip:
            _print_effect(added, store)


def _run_in(folder: Path) -> Path:
    """Of a comparison, head."""
    return sides[1] if (sides := sides_of(folder)) else folder


def _fields(store: Store, groups: Groups, name: str, scope: str, skip: bool, draw: str | None) -> list[Fields]:
    if store.starting_with(name):
        result = store.find(name)
        if result.status is Status.PARSE_ERROR or (result.status is Status.PASS and not (skip or result.measures)):
            raise UsageError(f"{result.id} is a {result.status}, so there is nothing to accept")
        result = result if draw is None else _with_draw(result, draw)
        if scope != "group":
            return [(for_case if scope == "case" else for_api)(result, skip, draw)]
        members = groups.around(result)
    elif not (members := groups.find(name)):
        raise UsageError(f"{store.folder} has no result with the id {name!r}, and no such group that can be accepted")
    if scope == "api":
        return [for_api(member, skip, draw) for member in members]
    if not (fields := list(for_group(members, skip, draw))):
        raise UsageError(f"--draw: no result of the group {name} has a failing draw {draw!r}")
    return fields


def _entry(**fields: Any) -> Entry:
    try:
        return Entry(**fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(f"--{problem['loc'][0]}: {problem['msg'].removeprefix('Value error, ')}") from None


def _with_draw(result: Result, name: str) -> Result:
    failing = {draw.name: draw for draw in result.failing_draws}
    if name not in failing:
        others = f"those that fail are: {', '.join(failing)}" if failing else "it keeps no failing draws apart"
        raise UsageError(f"--draw: {result.id} has no failing draw {name!r}; {others}")
    return result.as_draw(failing[name])


def _print_effect(entries: Sequence[Entry], store: Store) -> None:
    acceptance = Acceptance(entries)
    results = store.results(FINDINGS.union(*(entry.statuses for entry in entries)))
    found = [it for it in results if any(entry.describes_any(it) for entry in acceptance.naming(it.api))]
    accepted = sum(acceptance.entry_for(result) is not None for result in found)
    partly = f", and some of the failing draws of {len(found) - accepted:,} more" if len(found) > accepted else ""
    print(f"{'It' if len(entries) == 1 else 'That'} accepts {accepted:,} of this run's results{partly}.")


def print_entries(folders: list[Path], known: Path | None) -> None:
    uses = _uses(folders, known)
    for use in uses:
        _print(use, bool(folders))
    print(f"{len(uses):,} {'entry' if len(uses) == 1 else 'entries'}")


def print_stale(folders: list[Path], known: Path | None) -> Exit:
    uses = _uses(folders, known)
    unmatched = [use for use in uses if not use.matched]
    for use in unmatched:
        _print(use, True)
    count = sum(use.is_stale for use in uses)
    print(f"{count:,} stale, {len(unmatched) - count:,} unused, {len(uses) - len(unmatched):,} in use")
    return Exit.FINDINGS if count else Exit.CLEAN


def _uses(folders: list[Path], known: Path | None) -> list[Use]:
    with ExitStack() as cleanup:
        return load_known(known).uses([cleanup.enter_context(read_store(_run_in(folder))) for folder in folders])


def _print(use: Use, with_state: bool) -> None:
    title = f"{use.place}: {use.state}" if with_state else use.place
    print(printable(f"{title}\n{format_entries([use.entry])}"))
