"""What a user means by a build: a name in the matrix, a version, a wheel or an interpreter."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from apitest.errors import UsageError
from apitest.matrix.schema import Matrix, Reference
from apitest.yaml_files import suggest

DEFAULT_BUILD = "release-cpu"
_NUMPY_FOR_PADDLE_2 = "1.26.4"


@dataclass(frozen=True)
class Build:
    name: str
    reference: Reference
    # The interpreter from which its environment is made.
    python: Path = Path(sys.executable)
    # What to install, as pip takes it. None if `python` already has Paddle and NumPy.
    paddle: str | None = None
    numpy: str | None = None


def resolve_build(spec: str, matrix: Matrix) -> Build:
    if entry := matrix.builds.get(spec):
        numpy = entry.numpy or _numpy_for(Version(entry.paddle), matrix)
        return Build(spec, matrix.reference, paddle=f"paddlepaddle=={entry.paddle}", numpy=numpy)
    if spec.endswith(".whl"):
        return _wheel(Path(spec), matrix)
    try:
        version = Version(spec)
    except InvalidVersion:
        return _interpreter(spec, matrix)
    return Build(str(version), matrix.reference, paddle=f"paddlepaddle=={version}", numpy=_numpy_for(version, matrix))


def _wheel(path: Path, matrix: Matrix) -> Build:
    if not path.is_file():
        raise UsageError(f"{path}: no such wheel")
    try:
        version = parse_wheel_filename(path.name)[1]
    except InvalidWheelFilename as error:
        raise UsageError(f"{path}: {error}") from None
    return Build(f"wheel-{version}", matrix.reference, paddle=str(path.resolve()), numpy=_numpy_for(version, matrix))


def _interpreter(spec: str, matrix: Matrix) -> Build:
    found = shutil.which(spec) or shutil.which(str(Path(spec) / "bin" / "python"))
    if found is None:
        names = list(matrix.builds)
        kinds = f"a version, a wheel, a Python interpreter or a build in matrix.yaml ({', '.join(names)})"
        raise UsageError(f"{spec} is not {kinds}{suggest(spec, names)}")
    # Not resolved: a virtual environment's interpreter is a link, and following it would leave the environment.
    python = Path(os.path.abspath(found))
    return Build(python.parents[1].name or "python", matrix.reference, python)


def _numpy_for(paddle: Version, matrix: Matrix) -> str:
    return _NUMPY_FOR_PADDLE_2 if paddle.major == 2 else matrix.reference.numpy
