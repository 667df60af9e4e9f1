"""`apitest coverage`."""

import json as json_format
import textwrap
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from apitest.cli import options
from apitest.workflows.in_build import continue_in_build

if TYPE_CHECKING:
    from apitest.workflows.corpus.coverage import Coverage

_MOST_NAMES = 30


def coverage(
    sources: options.Sources = None,
    run: Annotated[Path | None, typer.Option(metavar="DIR", help="Count what this run reached.")] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="List all that is missing, not just the first few.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON Lines, one row for each API and kernel.")] = False,
    build: options.BuildName = None,
    matrix: options.MatrixFile = None,
) -> None:
    """Show which of a build's APIs and kernels have a rule, have cases, and are reached (by default, by core)."""
    from apitest.cases.sources import open_sources, read_cases, read_line, require_sources
    from apitest.core.program import Program
    from apitest.results.store import read_store
    from apitest.workflows.corpus.coverage import measure

    require_sources(sources or [])
    continue_in_build(build, matrix, "paddle", "torch")
    with ExitStack() as cleanup:
        store = cleanup.enter_context(read_store(run)) if run else None
        if store is not None and not sources:
            entries = [entry for result in store.results() for entry in read_line(result.case, "")]
        else:
            entries = list(read_cases(cleanup.enter_context(open_sources(sources or ["core"]))))
        measured = measure((entry for entry in entries if isinstance(entry, Program)), store)
    if json:
        _print_rows(measured)
    else:
        _print_summary(measured, missing)


def _print_rows(measured: "Coverage") -> None:
    for api in sorted(measured.apis):
        facts = {
            "rule": api in measured.with_rule,
            "cases": api in measured.with_cases,
            "reached": api in measured.reached,
        }
        print(json_format.dumps({"kind": "api", "name": api, **facts}))
    for kernel in sorted(measured.kernels):
        print(json_format.dumps({"kind": "kernel", "name": kernel, "reached": kernel in measured.kernels_reached}))


def _print_summary(measured: "Coverage", in_full: bool) -> None:
    gaps = {
        "APIs with no rule": measured.apis - measured.with_rule,
        "APIs with no cases": measured.apis - measured.with_cases,
        "APIs with cases, but not reached": measured.with_cases - measured.reached,
        "Kernels not reached": measured.kernels - measured.kernels_reached,
    }
    for title, names in gaps.items():
        if names:
            shown = sorted(names)[: None if in_full else _MOST_NAMES]
            rest = f" and {len(names) - len(shown):,} more (--missing lists them)" * (len(names) > len(shown))
            print(f"{title}:\n{textwrap.indent(textwrap.fill(' '.join(shown) + rest, 116), '  ')}\n")

    def share(part: set[str], whole: set[str], what: str) -> None:
        print(f"{len(part):>9,} {len(part) / max(len(whole), 1):>7.1%}  {what}")

    print(f"Paddle {measured.paddle} has {len(measured.apis):,} public tensor APIs")
    share(measured.with_rule, measured.apis, "have a rule")
    share(measured.with_cases, measured.apis, "have cases")
    share(measured.reached, measured.apis, "are reached")
    print(f"and {len(measured.kernels):,} CPU kernels")
    share(measured.kernels_reached, measured.kernels, "are reached")
