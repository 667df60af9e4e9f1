"""Moving a command into a build's own environment."""

import importlib.util
import os
import sys
from pathlib import Path

import typer

from apitest.errors import IncompleteError
from apitest.matrix import IN_BUILD_VARIABLE


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def continue_in_build(spec: str | None, matrix: Path | None, *needed: str) -> None:
    """Returns if the command should run here. Otherwise runs it again in the build's environment, and exits.

    With no build named and no Paddle installed, that is the release build. A Paddle that is installed is never
    passed over, since it is the one that the user means.
    """
    missing = [name for name in needed if importlib.util.find_spec(name) is None]
    if os.environ.get(IN_BUILD_VARIABLE) or (spec is None and (not missing or importlib.util.find_spec("paddle"))):
        if missing:
            advice = f"install it, or add `--build {sys.executable}` to have it installed apart"
            raise IncompleteError(f"this needs {missing[0]} beside Paddle: {advice}")
        return

    from apitest.matrix import venv
    from apitest.matrix.builds import DEFAULT_BUILD, resolve_build
    from apitest.matrix.schema import load_matrix

    if spec is None:
        say(f"Paddle is not installed for {sys.executable}, so the build {DEFAULT_BUILD} is used")
    python = venv.prepare(resolve_build(spec or DEFAULT_BUILD, load_matrix(matrix)), say)
    raise typer.Exit(venv.run_apitest(python, sys.argv[1:]))
