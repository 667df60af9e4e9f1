"""A cell's options of `apitest run`, from matrix.yaml and from the command line."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from apitest.core.errors import UsageError
from apitest.system.yaml_files import suggest
from apitest.workflows.matrix.cells import BadOption, Cell
from apitest.workflows.run_options import RunOptions

_RUN_OPTIONS = TypeAdapter(RunOptions)
_KEYS_OF_A_CELL = {"mode": "modes", "device": "device", "shard": "shards", "plugin": "plugins"}
_FLAGS = {field.name.replace("_", "-"): field for field in fields(RunOptions)}


def options_of(cell: Cell, shard: int = 1) -> RunOptions:
    for name in cell.options:
        if name in _KEYS_OF_A_CELL:
            raise BadOption(name, f"this is set by the cell's own key `{_KEYS_OF_A_CELL[name]}`")
        if name not in _FLAGS:
            raise BadOption(name, f"apitest run has no option --{name}{suggest(name, list(_FLAGS))}")
    given = {_FLAGS[name].name: value for name, value in cell.options.items()}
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
    try:
        replace(chosen, plugin=[Path(__file__)] * bool(cell.plugins), tolerances=None, known=None, against=None).check()
    except UsageError as error:
        flag = re.search(r"--([\w-]+)", str(error))
        raise BadOption(flag and flag[1], f"in {cell.id}, {error}") from None


def split_arguments(words: Sequence[str]) -> tuple[list[str], dict[str, str], list[str]]:
    """The sources, the options of `run` and the plug-ins among what a matrix command does not know itself."""
    sources, options, plugins = [], {}, []
    remaining = iter(words)
    for word in remaining:
        if word == "-":
            raise UsageError("a matrix reads its sources once for each cell, so save standard input to a file first")
        if not word.startswith("-"):
            sources.append(word)
            continue
        name, has_value, value = word.removeprefix("--").partition("=")
        if name not in _FLAGS:
            hint = suggest(name, [*_FLAGS, "only", "build", "use", "shards", "plan", "runtime", "out", "dry-run"])
            raise UsageError(f"there is no option {word.partition('=')[0]}{hint}")
        if not has_value and not (value := "true" if _FLAGS[name].default is False else next(remaining, "")):
            raise UsageError(f"{word} needs a value")
        if name == "plugin":
            plugins.append(value)
        else:
            options[name] = value
    return sources, options, plugins
