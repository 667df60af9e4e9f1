"""`apitest doctor`."""

import itertools
import json as json_format
from typing import Annotated

import typer

from apitest.cli import options
from apitest.core.errors import IncompleteError
from apitest.workflows.in_build import continue_in_build


def doctor(
    device: Annotated[
        str | None, typer.Option(metavar="DEVICE", help="Also start a worker on each such card; exit 3 if one fails.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON Lines, one row for each check.")] = False,
    build: options.BuildName = None,
    matrix: options.MatrixFile = None,
) -> None:
    """Explain what this machine can run, and what is missing for the rest. Without --build it installs nothing."""
    from apitest.report.text import printable
    from apitest.workflows.doctor import diagnose, try_workers

    if build is not None:
        continue_in_build(build, matrix, "paddle")
    section, has_failed = None, False
    trials = try_workers(device) if device else ()
    for check in itertools.chain(diagnose(), trials):
        has_failed |= check.section == "Workers" and not check.ok
        if json:
            print(json_format.dumps(check._asdict()))
            continue
        if check.section != section:
            print(("\n" if section else "") + check.section)
            section = check.section
        print(printable(f"  {'yes' if check.ok else 'no':<4}{check.name:<18} {check.detail}".rstrip()), flush=True)
    if has_failed:
        raise IncompleteError(f"not every worker starts on {device}")
