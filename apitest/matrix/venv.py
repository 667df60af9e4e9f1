"""The venv runtime: one cached virtual environment for each build."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import platformdirs
import xxhash
from filelock import FileLock

from apitest.errors import Exit, UsageError
from apitest.lending import lend_apitest
from apitest.matrix import IN_BUILD_VARIABLE
from apitest.matrix.builds import Build
from apitest.matrix.install import Say, install_paddle, install_torch, own_requirements, run_step

_READY = "apitest-ready"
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


def run_apitest(python: Path, arguments: Sequence[str], stdout: int | None = None) -> Exit:
    """Runs this very apitest with a build's interpreter, so that an environment never holds a stale copy."""
    with lend_apitest() as (folder, environment):
        launcher = folder / "launch.py"
        launcher.write_text('from apitest.__main__ import main\n\nif __name__ == "__main__":\n    main()\n')
        environment[IN_BUILD_VARIABLE] = "1"
        # The packages were installed uncompiled, so without this each start would compile them again.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        # Descriptors stay open, since a source may be one: `<(grep abs cases.txt)`.
        with subprocess.Popen(
            [python, launcher, *arguments], env=environment, stdout=stdout, close_fds=False
        ) as process:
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


def _folder_name(build: Build, interpreter: dict[str, Any]) -> str:
    """Named by content, so that `3.3.1` and `release-cpu` share one, and a rebuilt wheel gets its own."""
    recipe = [build.paddle, build.numpy, build.reference.torch, own_requirements(), str(build.python.resolve())]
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
    run_step(build, [str(build.python), "-m", "venv", "--without-pip", str(folder)])
    python = folder / "bin" / "python"
    if build.paddle is None:
        # The user's own environment shows through this one, and is never written to.
        (site_packages,) = folder.glob("lib/python*/site-packages")
        lines = [f"import site; site.addsitedir({path!r})\n" for path in interpreter["sites"]]
        (site_packages / "build.pth").write_text("".join(lines))
    install_paddle(build, python)
    if build.paddle is not None or "torch" not in interpreter["has"]:
        install_torch(build, python, say)
