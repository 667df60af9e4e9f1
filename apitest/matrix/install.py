"""Installing a build's packages for an interpreter."""

import importlib.metadata
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from apitest.errors import IncompleteError
from apitest.matrix.builds import Build

Say = Callable[[str], None]

_PROBE_SECONDS = 3


def own_requirements() -> list[str]:
    return [line for line in importlib.metadata.requires("apitest") or [] if "extra ==" not in line]


def install_paddle(build: Build, python: Path) -> None:
    """The build's Paddle and NumPy, if it names them, and what apitest itself needs."""
    # Paddle imports setuptools without declaring it.
    frameworks = [build.paddle, f"numpy=={build.numpy}", "setuptools"] if build.paddle else []
    _pip_install(build, python, *frameworks, *own_requirements())


def install_torch(build: Build, python: Path, say: Say) -> None:
    torch, index = f"torch=={build.reference.torch}", build.reference.torch_index
    if index and is_reachable(index):
        with suppress(IncompleteError):
            _pip_install(build, python, "--index-url", index, torch)
            return
    if index:
        say(f"{build.name}: torch's CPU index is not available, so torch comes from pip's own")
    _pip_install(build, python, torch)


def _pip_install(build: Build, python: Path, *arguments: str) -> None:
    # Bytecode is left to the first import, which needs a small part of it.
    run_step(build, [sys.executable, "-m", "pip", f"--python={python}", "install", "--no-compile", "-q", *arguments])


def is_reachable(index: str) -> bool:
    """pip would retry for minutes. A thread sets the limit here, since a name look-up takes no timeout."""
    answered = threading.Event()

    def probe() -> None:
        with (
            suppress(OSError, ValueError),
            urllib.request.urlopen(f"{index.rstrip('/')}/torch/", timeout=_PROBE_SECONDS),
        ):
            answered.set()

    thread = threading.Thread(target=probe, daemon=True)
    thread.start()
    thread.join(_PROBE_SECONDS)
    return answered.is_set()


def run_step(build: Build, command: list[str]) -> None:
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if finished.returncode:
        lines = [
            line
            for line in (finished.stdout + finished.stderr).splitlines()
            if not line.startswith("WARNING: Location")
        ]
        raise IncompleteError(f"cannot install {build.name}:\n" + "\n".join(lines[-12:]))
