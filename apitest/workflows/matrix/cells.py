"""A cell: one build, one device and one mode, with its options of `apitest run`."""

import re
from dataclasses import fields, replace
from pathlib import Path

from pydantic import Field, TypeAdapter, ValidationError

from apitest.builds.schema import Name
from apitest.core.errors import UsageError
from apitest.results.measures import MEASURING_MODES
from apitest.system.yaml_files import Schema, suggest
from apitest.workflows.run_options import RunOptions

# The source that stands for cases of the APIs that a pair's head has and its base lacks.
NEW_APIS = "new-apis"
_RUN_OPTIONS = TypeAdapter(RunOptions)
_KEYS_OF_A_CELL = {"mode": "modes", "device": "device", "shard": "shards", "plugin": "plugins"}
RUN_FLAGS = {field.name.replace("_", "-"): field for field in fields(RunOptions)}


class Cell(Schema):
    build: Name
    device: Name
    mode: Name
    # The id without the build. Cells of one column are compared.
    column: Name
    sources: tuple[str, ...]
    shards: int = Field(ge=1)
    env: dict[str, str]
    # Options of `apitest run`, by their flags without the dashes.
    options: dict[str, str]
    plugins: tuple[str, ...]
    nightly: bool
    # The id of the cell that it is compared with.
    base: str | None = None

    @property
    def id(self) -> str:
        return f"{self.build}.{self.column}"

    @property
    def shares_a_job(self) -> bool:
        """Measures are comparable only on one machine, and it takes both builds to tell which APIs are new."""
        return self.mode in MEASURING_MODES or NEW_APIS in self.sources

    def part_id(self, shard: int) -> str:
        return self.id if self.shards == 1 else f"{self.id}.{shard}of{self.shards}"


class BadOption(UsageError):
    def __init__(self, name: str | None, cause: str) -> None:
        super().__init__(cause)
        self.name = name


def options_of(cell: Cell, shard: int = 1) -> RunOptions:
    for name in cell.options:
        if name in _KEYS_OF_A_CELL:
            raise BadOption(name, f"this is set by the cell's own key `{_KEYS_OF_A_CELL[name]}`")
        if name not in RUN_FLAGS:
            raise BadOption(name, f"apitest run has no option --{name}{suggest(name, list(RUN_FLAGS))}")
    given = {RUN_FLAGS[name].name: value for name, value in cell.options.items()}
    try:
        chosen = _RUN_OPTIONS.validate_python(given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0]).replace("_", "-")
        raise BadOption(name, f"--{name} does not take {cell.options[name]!r}: {error.errors()[0]['msg']}") from None
    part = f"{shard}/{cell.shards}" if cell.shards > 1 else None
    return replace(chosen, mode=cell.mode, device=cell.device, shard=part, plugin=[*map(Path, cell.plugins)] or None)


def check_options(cell: Cell) -> None:
    """All that can be checked without the files, which may exist only on the machine that runs the cell."""
    chosen = options_of(cell)
    # Any file that exists will do for the plug-ins.
    plugin = [Path(__file__)] if cell.plugins else None
    try:
        replace(chosen, plugin=plugin, tolerances=None, known=None, against=None).check()
    except UsageError as error:
        flag = re.search(r"--([\w-]+)", str(error))
        raise BadOption(flag and flag[1], f"in {cell.id}, {error}") from None
