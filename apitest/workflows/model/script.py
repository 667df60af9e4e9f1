"""Tracing a user's script, and counting its launches, with one build's Paddle and the user's other packages."""

import os
import shlex
import shutil
import signal
import site
import subprocess
import sys
from pathlib import Path

from apitest.builds.lookup import Build
from apitest.cases.tracing.children import request_tracing
from apitest.cases.tracing.options import TraceOptions
from apitest.core.errors import IncompleteError, UsageError
from apitest.system.package_path import importable_apitest
from apitest.workflows.model.folder import ModelFolder

# What the script takes from the build even if the user has it too. Paddle works only with some releases of NumPy.
_OF_THE_BUILD = ("paddle", "paddlepaddle*", "numpy", "numpy.libs", "numpy-*", "nvidia")
_ADD_USERS_PACKAGES = """import site, sys

if sys.prefix == {prefix!a}:
    for folder in {sites!a}:
        site.addsitedir(folder)
    sys.path.sort(key=lambda entry: entry == {own!a})
"""
_COUNT_LAUNCHES = """
if sys.version_info >= (3, 10):
    from apitest.workflows.model.counting import count_into

    count_into({folder!a})
"""


def require_program(program: list[str]) -> None:
    first = program[0]
    if not (_is_command(first) or first.startswith("-") or Path(first).exists()):
        raise UsageError(f"{first}: no such script or command")


def run_script(program: list[str], build: Build, python: Path, folder: ModelFolder, budget: int) -> None:
    """`python` is that of the build's environment. All the script's output goes to standard error."""
    folder.launches.mkdir()
    folder.programs.touch()
    with importable_apitest() as (scratch, environment):
        options = TraceOptions(programs=True, values=True, budget=budget)
        request_tracing(scratch, environment, folder.programs.absolute(), options)
        if build.paddle is None:
            python, first = build.python, ""
        else:
            first = _with_users_packages(python, scratch)
        start_up = scratch / "sitecustomize.py"
        start_up.write_text(
            first + start_up.read_text() + _COUNT_LAUNCHES.format(folder=str(folder.launches.absolute()))
        )
        environment["PATH"] = os.pathsep.join([str(python.parent), environment.get("PATH", os.defpath)])
        command = program if _is_command(program[0]) else [str(python), *program]
        with subprocess.Popen(command, env=environment, stdout=sys.stderr) as process:
            try:
                process.wait()
            except KeyboardInterrupt:
                process.terminate()
                raise
    if status := process.returncode:
        ending = f"exited with status {status}" if status > 0 else f"died ({signal.strsignal(-status)})"
        raise IncompleteError(
            f"`{shlex.join(program)}` {ending} on {build.name}, so nothing was checked; its own output is above"
        )


def _is_command(word: str) -> bool:
    return not word.endswith(".py") and (word == "python" or shutil.which(word) is not None)


def _with_users_packages(python: Path, first_on_path: Path) -> str:
    """Start-up code that puts the user's packages before those that the build's environment has for apitest."""
    prefix = python.parents[1]
    (own,) = prefix.glob("lib/python*/site-packages")
    for path in {path for pattern in _OF_THE_BUILD for path in own.glob(pattern)}:
        (first_on_path / path.name).symlink_to(path)
    # Installed as a tool, apitest is not in the environment that the user has activated.
    active = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    sites = [str(folder / own.relative_to(prefix)) for folder in active[:1]]
    sites += ([site.getusersitepackages()] if site.ENABLE_USER_SITE else []) + site.getsitepackages()
    return _ADD_USERS_PACKAGES.format(prefix=str(prefix), sites=list(filter(os.path.isdir, sites)), own=str(own))
