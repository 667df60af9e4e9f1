"""`apitest compare`, with the builds of matrix.yaml and three modes, unless the arguments name others."""

import argparse
import os
import sys
from pathlib import Path

from apitest.builds.lookup import DEFAULT_BUILD, find_entry
from apitest.builds.schema import Matrix, load_matrix
from apitest.cases.sources import suite_names
from apitest.core.errors import ApitestError, UsageError


def names_builds(words: list[str], matrix: Matrix) -> bool:
    if not words or words[0].startswith("-") or words[0] in suite_names():
        return False
    try:
        find_entry(words[0], matrix, "cpu")
    except UsageError:
        # A misspelt build is best reported as one.
        return not (Path(words[0]).exists() or "*" in words[0])
    return True


def default_pair(head: str | None, matrix: Matrix) -> list[str]:
    for pair in matrix.compare:
        if head in (None, pair.head):
            device = matrix.builds[pair.head].device
            return [pair.base, pair.head] if device == "cpu" else [pair.base, pair.head, f"--device={device}"]
    if head is None:
        raise UsageError("matrix.yaml has no pair under `compare`; name two builds after --")
    return [DEFAULT_BUILD, head]


parser = argparse.ArgumentParser(prog="nox -s regression --", add_help=False, allow_abbrev=False)
parser.add_argument("--runtime", default="auto")
parser.add_argument("--build")
parser.add_argument("--matrix", type=Path)
own, rest = parser.parse_known_args()
try:
    known = load_matrix(own.matrix)
    builds = [] if not own.build and names_builds(rest, known) else default_pair(own.build, known)
except ApitestError as error:
    print(f"apitest: {error}", file=sys.stderr)
    sys.exit(error.exit_status)
# A later --mode takes the place of this one. A saved model has no mixed precision.
modes = "accuracy" if "--amp" in rest else "accuracy,to-static,inference"
options = [f"--mode={modes}", f"--runtime={own.runtime}", *([f"--matrix={own.matrix}"] if own.matrix else [])]
os.execv(sys.executable, [sys.executable, "-m", "apitest", "compare", *options, *builds, *rest])
