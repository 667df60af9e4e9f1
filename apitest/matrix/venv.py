"""The venv runtime: one cached virtual environment for each build."""

import importlib.metadata
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import platformdirs
import xxhash
from filelock import FileLock

import apitest
from apitest.errors import Exit, IncompleteError, UsageError
from apitest.matrix.builds import Build

Say = Callable[[str], None]

_READY = "apitest-ready"
_PROBE_SECONDS = 3
_DESCRIBE_INTERPRETER = """
import importlib.util, json, site, sys
print(json.dumps({
    "version": sys.version_info[:2],
    "sites": site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE),
    "has": [name for name in ("paddle", "torch") if importlib.util.find_spec(name)],
}))
"""


def cache_folder() -> Path:
    return Path(os.environ.get("APITEST_CACHE") or platformdirs.user_cache_dir("apitest")).absolute()


def prepare_all(builds: Sequence[Build], say: Say) -> list[Path]:
    """Each build's interpreter. Environments that are missing are made side by side."""
    with ThreadPoolExecutor(len(builds)) as threads:
        return list(threads.map(lambda build: prepare(build, say), builds))


def prepare(build: Build, say: Say) -> Path:
    interpreter = _describe(build.python)
    if build.paddle is None and "paddle" not in interpreter["has"]:
        raise UsageError(f"{build.python} has no Paddle installed")
    folder = cache_folder() / "envs" / _folder_name(build, interpreter)
    python = folder / "bin" / "python"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not ((folder / _READY).exists() and python.exists()):
            say(f"{build.name}: installing into {folder} (once; this takes a minute or two)")
            started = time.monotonic()
            shutil.rmtree(folder, ignore_errors=True)
            try:
                _create(build, interpreter, folder, say)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            (folder / _READY).touch()
            say(f"{build.name}: installed in {time.monotonic() - started:.0f} s")
    return python


def run_apitest(python: Path, arguments: Sequence[str], stdout: IO[Any] | int | None = None) -> Exit:
    """Runs this very apitest with a build's interpreter, so that an environment never holds a stale copy."""
    with tempfile.TemporaryDirectory(prefix="apitest-") as folder:
        # Only the package is linked: its neighbours in site-packages may include another Paddle.
        Path(folder, "apitest").symlink_to(Path(apitest.__file__).parent)
        launcher = Path(folder, "launch.py")
        launcher.write_text('from apitest.__main__ import main\n\nif __name__ == "__main__":\n    main()\n')
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": path}
        # The packages were installed uncompiled, so without this each start would compile them again.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        with subprocess.Popen([python, launcher, *arguments], env=environment, stdout=stdout) as process:
            try:
                status = process.wait()
            except KeyboardInterrupt:
                process.send_signal(signal.SIGTERM)
                process.wait()
                raise
    return Exit(status) if status in list(Exit) else Exit.INCOMPLETE


def _describe(python: Path) -> dict[str, Any]:
    try:
        output = subprocess.run(
            [python, "-c", _DESCRIBE_INTERPRETER], capture_output=True, check=True, timeout=60
        ).stdout
        description: dict[str, Any] = json.loads(output.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        raise UsageError(f"{python} does not run as a Python 3 interpreter") from None
    if description["version"] < [3, 10]:
        raise UsageError(f"{python} is older than Python 3.10, which apitest needs")
    return description


def _own_requirements() -> list[str]:
    return [line for line in importlib.metadata.requires("apitest") or [] if "extra ==" not in line]


def _folder_name(build: Build, interpreter: dict[str, Any]) -> str:
    """Named by content, so that `3.3.1` and `release-cpu` share one, and a rebuilt wheel gets its own."""
    recipe = [build.paddle, build.numpy, build.reference.torch, _own_requirements(), str(build.python.resolve())]
    label = "interpreter"
    if build.paddle is None:
        recipe.append(json.dumps(interpreter))
    elif build.paddle.endswith(".whl"):
        stat = os.stat(build.paddle)
        label, recipe = "wheel", [*recipe, f"{stat.st_size} {stat.st_mtime_ns}"]
    else:
        label = build.paddle.replace("==", "-")
    return f"{label}-{xxhash.xxh3_64_hexdigest(json.dumps(recipe).encode())[:10]}"


def _create(build: Build, interpreter: dict[str, Any], folder: Path, say: Say) -> None:
    _run(build, [str(build.python), "-m", "venv", "--without-pip", str(folder)])
    # Bytecode is left to the first import, which needs a small part of it.
    pip = [sys.executable, "-m", "pip", f"--python={folder / 'bin' / 'python'}", "install", "--no-compile", "--quiet"]
    if build.paddle is None:
        # The user's own environment shows through this one, and is never written to.
        (site_packages,) = folder.glob("lib/python*/site-packages")
        lines = [f"import site; site.addsitedir({path!r})\n" for path in interpreter["sites"]]
        (site_packages / "build.pth").write_text("".join(lines))
        _run(build, [*pip, *_own_requirements()])
    else:
        # Paddle imports setuptools without declaring it.
        _run(build, [*pip, build.paddle, f"numpy=={build.numpy}", "setuptools", *_own_requirements()])
    if build.paddle is not None or "torch" not in interpreter["has"]:
        torch, index = f"torch=={build.reference.torch}", build.reference.torch_index
        if index and is_reachable(index):
            with suppress(IncompleteError):
                _run(build, [*pip, "--index-url", index, torch])
                return
        if index:
            say(f"{build.name}: torch's CPU index is not available, so torch comes from pip's own")
        _run(build, [*pip, torch])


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


def _run(build: Build, command: list[str]) -> None:
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if finished.returncode:
        lines = [
            line
            for line in (finished.stdout + finished.stderr).splitlines()
            if not line.startswith("WARNING: Location")
        ]
        raise IncompleteError(f"cannot install {build.name}:\n" + "\n".join(lines[-12:]))
