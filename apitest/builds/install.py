"""What pip is asked to install for a build, in a venv and in an image alike."""

import importlib.metadata
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from apitest.builds.index import is_reachable, list_versions, project_page, without_password
from apitest.builds.lookup import Build, is_tensorrt
from apitest.core.errors import IncompleteError
from apitest.system.messages import say

# The arguments of one `pip install`.
Step = list[str]
# Before this, pip rejects wheels on torch's index whose names have an underscore or a capital.
PIP = "pip>=23.2"
IMPORT_CHECK = Path(__file__).with_name("check_imports.py")
# What Paddle's wheels are compiled against, by the major version of CUDA.
_TENSORRT = {"11": "tensorrt==8.6.1.post1", "12": "tensorrt-cu12==10.5.0", "13": "tensorrt-cu13==10.13.*"}


def own_requirements() -> list[str]:
    return [line for line in importlib.metadata.requires("apitest") or [] if "extra ==" not in line]


def numpy_pin(build: Build) -> Step:
    return [f"numpy=={build.numpy}"] if build.numpy else []


def paddle_steps(build: Build, beside: Sequence[str] = ()) -> list[Step]:
    # Paddle imports setuptools without declaring it.
    steps = [[build.paddle, *numpy_pin(build), "setuptools", *beside] if build.paddle else [*beside]]
    if build.paddle and build.index:
        # First alone, from the one page, so that no other index can stand in for this one.
        page = project_page(build.index, build.paddle.partition("==")[0])
        steps[0].append(f"--extra-index-url={build.index}")
        steps.insert(0, ["--no-deps", "--no-index", f"--find-links={page}", build.paddle])
    if build.packages:
        origin = ["--pre", f"--index-url={build.packages_index}"] if build.packages_index else []
        steps.append([*origin, *build.packages, *numpy_pin(build)])
    return steps


def torch_steps(build: Build) -> list[Step]:
    """Alternatives, the best first."""
    torch, index, has_device = f"torch=={build.reference.torch}", torch_index(build), build.device != "cpu"
    if index is None:
        return [[torch]]
    # pip's own index has the CUDA build, whose NCCL and cuDNN would replace those that Paddle needs.
    fallback = [f"{torch.partition('+')[0]}+cpu" if has_device else torch]
    if is_reachable(index, is_patient=has_device or build.is_shared):
        return [[f"--index-url={index}", torch], *([] if has_device else [fallback])]
    if has_device:
        advice = "a device's build takes only a CPU wheel of torch; set APITEST_TORCH_INDEX to a mirror of them"
        say(f"{build.name}: {without_password(index)} is not available, and {advice}")
    else:
        say(f"{build.name}: torch's CPU index is not available, so torch comes from pip's own")
    return [fallback]


def torch_index(build: Build) -> str | None:
    return os.environ.get("APITEST_TORCH_INDEX") or build.reference.torch_index


def with_versions(requirements: Sequence[str], paddle_version: str | None, origin: str = "") -> Step:
    """Those that fit a Paddle. `origin` is its index or its wheel's address, which names its CUDA."""
    cuda = re.search(r"\bcu(?:da)?(1[123])", origin, re.IGNORECASE)
    pins = {
        # Each generation of Paddle saves models that only its own Paddle2ONNX reads.
        "paddle2onnx": "paddle2onnx==1.3.1" if str(paddle_version).startswith("2.") else "paddle2onnx==2.1.0",
        "tensorrt": _TENSORRT[cuda[1] if cuda else "12"],
    }
    return [pins.get(requirement, requirement) for requirement in requirements]


def require_on_index(build: Build) -> None:
    """Says at once what pip would say obscurely, after minutes of retries."""
    if build.paddle and build.index:
        try:
            versions = list_versions(build.index, build.paddle.partition("==")[0])
        except IncompleteError as error:
            raise IncompleteError(f"cannot install {build.name}: {error}") from None
        if not any(build.version in (version, version.partition("+")[0]) for version in versions):
            has = f"{without_password(build.index)} has no {build.version}; its newest are {', '.join(versions[-3:])}"
            raise IncompleteError(f"cannot install {build.name}: {has}")


def install_paddle(build: Build, python: Path) -> None:
    """The build's Paddle and NumPy, if it names them, and what apitest itself needs."""
    require_on_index(build)
    for step in paddle_steps(build, own_requirements()):
        pip_install(build, python, step)


def install_torch(build: Build, python: Path) -> None:
    *preferred, last = torch_steps(build)
    for step in preferred:
        with suppress(IncompleteError):
            return pip_install(build, python, step)
    pip_install(build, python, last)


def pip_install(build: Build, python: Path, step: Step) -> None:
    # Bytecode is left to the first import, which needs a small part of it.
    options = ["--no-compile", "-q"]
    if any(map(is_tensorrt, step)):
        # Building its wheel is what installs its libraries, so a cached wheel would leave a second venv without them.
        options.append("--no-cache-dir")
    run_step(build, [sys.executable, "-m", "pip", f"--python={python}", "install", *options, *step])


def run_step(build: Build, command: list[str]) -> None:
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if finished.returncode:
        raise IncompleteError(f"cannot install {build.name}:\n{last_lines(finished.stdout + finished.stderr)}")


def last_lines(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and not line.startswith("WARNING: Location")]
    return without_password("\n".join(lines[-12:]))
