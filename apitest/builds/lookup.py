"""What a user means by a build: a name in the matrix, a version, a wheel or an interpreter."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from apitest.builds.index import list_nightlies, mirrored, stamp_of, wheel_name
from apitest.builds.schema import NIGHTLY, BuildEntry, Catalog, Reference
from apitest.core.errors import IncompleteError, UsageError
from apitest.core.modes import mode_of
from apitest.system.yaml_files import suggest

DEFAULT_BUILD = "release-cpu"
_NUMPY_FOR_PADDLE_2 = "1.26.4"
# A release branch's nightlies are named as in `3.4.0.post20260730`.
_LEAST_DATE = 2000_01_01


@dataclass(frozen=True)
class Build:
    name: str
    reference: Reference
    # The interpreter from which its environment is made.
    python: Path = Path(sys.executable)
    # What to install, as pip takes it. None if `python` already has Paddle and NumPy.
    paddle: str | None = None
    numpy: str | None = None
    version: str | None = None
    device: str = "cpu"
    # The only place from which Paddle may come. None stands for pip's own index.
    index: str | None = None
    # For a wheel: what tells it from an earlier one of the same name.
    stamp: str | None = None
    packages: tuple[str, ...] = ()
    packages_index: str | None = None
    # What the work at hand needs beyond the build itself.
    requirements: tuple[str, ...] = ()
    needs_compiler: bool = False
    # Whether other machines install it too. Shards with different builds of torch cannot be merged.
    is_shared: bool = False

    @property
    def origin(self) -> str:
        return self.index or self.paddle or ""

    def for_mode(self, *modes: str) -> "Build":
        names = (name for mode in modes for name in mode_of(mode).requirements)
        # Which TensorRT fits can be told only of a GPU wheel that is installed here.
        takes_tensorrt = self.device == "gpu" and self.paddle and not any(map(is_tensorrt, self.packages))
        wanted = (name for name in names if takes_tensorrt or not is_tensorrt(name))
        return replace(self, requirements=tuple(dict.fromkeys(wanted)))


def is_tensorrt(requirement: str) -> bool:
    return requirement.lower().startswith("tensorrt")


def resolve_build(
    spec: str, matrix: Catalog, device: str = "cpu", in_image: Callable[[], bool] = lambda: False
) -> Build:
    """`device` chooses the package and the index for a bare version. A nightly build asks its index for the newest."""
    name, entry = find_entry(spec, matrix, device)
    return _build_of(name, pinned(name, entry, matrix, in_image), matrix)


def default_build(matrix: Catalog, device: str) -> str:
    names = [name for name, entry in matrix.builds.items() if entry.device == device]
    return f"release-{device}" if f"release-{device}" in names else next(iter(names), DEFAULT_BUILD)


def nightly_builds(matrix: Catalog, device: str = "cpu", index: str | None = None) -> list[Build]:
    """Every nightly on the device's index, oldest first, each named by its version."""
    entry = _sibling(matrix, device, is_nightly=True) or BuildEntry(device=device, paddle="0")
    if (index := index or entry.index) is None:
        raise UsageError(f"matrix.yaml has no nightly build for {device}")
    versions = list_nightlies(index, entry.package_name)
    return [_build_of(name, entry.model_copy(update={"paddle": name, "index": index}), matrix) for name in versions]


def find_entry(spec: str, matrix: Catalog, device: str) -> tuple[str, BuildEntry]:
    """A name for the build, and the entry that matrix.yaml has or would have for it."""
    if entry := matrix.builds.get(spec):
        return spec, entry
    if wheel_name(spec).endswith(".whl"):
        like = _sibling(matrix, device, is_nightly=True) or BuildEntry(device=device, wheel=spec)
        return f"wheel-{_wheel_version(spec)}", like.model_copy(update={"paddle": None, "index": None, "wheel": spec})
    try:
        version = Version(spec)
    except InvalidVersion:
        if (python := _find_interpreter(spec)) is None:
            names = list(matrix.builds)
            kinds = f"a version, a wheel, a Python interpreter or a build in matrix.yaml ({', '.join(names)})"
            raise UsageError(f"{spec} is not {kinds}{suggest(spec, names)}") from None
        return python.parents[1].name or "python", BuildEntry(device=device, python=str(python))
    is_nightly = version.is_devrelease or (version.post or 0) >= _LEAST_DATE
    like = _sibling(matrix, device, is_nightly) or BuildEntry(device=device, paddle=spec)
    return str(version), like.model_copy(update={"paddle": str(version), "numpy": None})


def pinned(name: str, entry: BuildEntry, matrix: Catalog, in_image: Callable[[], bool]) -> BuildEntry:
    """With the version that `nightly` stands for now. Some nightlies are built for one Python only."""
    if entry.paddle != NIGHTLY or entry.index is None:
        return entry
    python = matrix.image_python(entry.device) if in_image() else None
    try:
        newest = list_nightlies(entry.index, entry.package_name, python)[-1]
    except IncompleteError as error:
        raise IncompleteError(f"cannot find the newest nightly for {name}: {error}") from None
    return entry.model_copy(update={"paddle": newest})


def _build_of(name: str, entry: BuildEntry, matrix: Catalog) -> Build:
    packages_index = entry.packages_index and mirrored(entry.packages_index)
    build = Build(name, matrix.reference, device=entry.device, packages=entry.packages, packages_index=packages_index)
    if entry.python:
        if (python := _find_interpreter(entry.python)) is None:
            raise UsageError(f"{name}: there is no Python interpreter at {entry.python}")
        return replace(build, python=python)
    if wheel := entry.wheel:
        version, place = str(_wheel_version(wheel)), wheel if "://" in wheel else os.path.abspath(wheel)
        build = replace(build, paddle=place, version=version, stamp=stamp_of(wheel))
    else:
        paddle, index = f"{entry.package_name}=={entry.paddle}", entry.index and mirrored(entry.index)
        build = replace(build, paddle=paddle, version=entry.paddle, index=index)
    is_paddle_2 = str(build.version).startswith("2.")
    return replace(build, numpy=entry.numpy or (_NUMPY_FOR_PADDLE_2 if is_paddle_2 else matrix.reference.numpy))


def _sibling(matrix: Catalog, device: str, is_nightly: bool) -> BuildEntry | None:
    """The entry whose package and index serve other versions too."""
    usual = matrix.builds.get(f"{'develop' if is_nightly else 'release'}-{device}")
    entries = (entry for entry in (usual, *matrix.builds.values()) if entry and entry.paddle and entry.device == device)
    return next((entry for entry in entries if (entry.paddle == NIGHTLY) == is_nightly), None)


def _wheel_version(wheel: str) -> Version:
    if "://" not in wheel and not Path(wheel).is_file():
        raise UsageError(f"{wheel}: no such wheel")
    try:
        return parse_wheel_filename(wheel_name(wheel))[1]
    except InvalidWheelFilename as error:
        raise UsageError(f"{wheel}: {error}") from None


def _find_interpreter(spec: str) -> Path | None:
    found = shutil.which(spec) or shutil.which(str(Path(spec) / "bin" / "python"))
    # Not resolved: a virtual environment's interpreter is a link, and following it would leave the environment.
    return Path(os.path.abspath(found)) if found else None
