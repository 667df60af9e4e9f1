"""`matrix.yaml`."""

from pathlib import Path
from typing import Annotated

from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, Field

from apitest.yaml_files import Schema, YamlFile, suggest

FORMAT_VERSION = 1
FILE_NAME = "matrix.yaml"


def _checked_version(text: str) -> str:
    try:
        return str(Version(text))
    except InvalidVersion:
        raise ValueError(f"{text!r} is not a version such as 3.3.1") from None


VersionText = Annotated[str, AfterValidator(_checked_version)]


class Reference(Schema):
    torch: VersionText
    # Where CPU wheels are. Without it, or if it cannot be reached, torch comes from pip's own index.
    torch_index: str | None = Field(None, pattern=r"^(https?|file)://")
    numpy: VersionText


class BuildEntry(Schema):
    paddle: VersionText
    numpy: VersionText | None = None


class Pair(Schema):
    base: str
    head: str


class Matrix(Schema):
    version: int = Field(ge=1)
    reference: Reference
    builds: dict[str, BuildEntry]
    compare: tuple[Pair, ...] = ()


def load_matrix(path: Path | None = None) -> Matrix:
    """From `path`, or else the working directory, or else the copy that ships with apitest."""
    file = YamlFile(path or _default_path())
    matrix = file.parse(Matrix, FORMAT_VERSION)
    for number, pair in enumerate(matrix.compare):
        for side, name in pair:
            if name not in matrix.builds:
                raise file.error(
                    ["compare", number, side], f"no build is named {name}{suggest(name, list(matrix.builds))}"
                )
    return matrix


def _default_path() -> Path:
    here = Path(__file__).resolve().parent
    # A wheel holds the file in this package, and a checkout at its top.
    return next(path for folder in (Path(), here, here.parents[1]) if (path := folder / FILE_NAME).is_file())
