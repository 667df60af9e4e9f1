"""Running the commands that only read results inside the test process, which saves an interpreter's start."""

import io
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest import mock

from apitest.cli.app import main
from apitest.results.known import Known
from apitest.results.run import Run
from apitest.results.store import read_store
from apitest.results.summary import summarise_run


def command(*arguments):
    out, errors, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["apitest", *map(str, arguments)]),
        mock.patch.object(signal, "signal"),
        redirect_stdout(out),
        redirect_stderr(errors),
    ):
        try:
            main()
        except SystemExit as done:
            status = done.code
    return CompletedProcess(arguments, status, out.getvalue(), errors.getvalue())


def groups_of(folder):
    """The groups of a run's first section."""
    with read_store(folder) as store:
        return summarise_run(Run(store, Known()), Known()).sections[0].groups


def known_file(folder, *entries):
    """Each entry is the inside of a YAML mapping; a reason is added."""
    path = folder / "known.yaml"
    path.write_text("version: 1\nfindings:\n" + "".join(f"  - {{{entry}, reason: on file}}\n" for entry in entries))
    return path
