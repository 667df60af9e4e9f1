"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from apitest.system.text_files import decode_argument
from apitest.workflows.option_values import one_of
from apitest.workflows.run_options import KNOWN_HELP

Sources = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SOURCE]...", help="Case files, folders, globs, - or built-in suites.", show_default=False),
]
Cases = Annotated[
    list[str] | None, typer.Option("--case", metavar="TEXT", parser=decode_argument, help="A case; may be repeated.")
]
MatrixFile = Annotated[
    Path | None, typer.Option("--matrix", metavar="FILE", help="[default: ./matrix.yaml, or the built-in one]")
]
BuildName = Annotated[
    str | None,
    typer.Option("--build", metavar="BUILD", help="Use this build, named as for compare, not the installed Paddle."),
]
KnownFile = Annotated[Path | None, typer.Option("--known", metavar="FILE", help=KNOWN_HELP)]
Runtime = Annotated[
    str,
    typer.Option(
        metavar="WHERE",
        help="Where builds run: venv, docker, or auto, which is Docker if an engine answers.",
        callback=lambda value: one_of("--runtime", value, ("auto", "docker", "venv")),
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, one row for each change.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained HTML page.")]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a Markdown summary.")]
