"""Expanding the groups of `matrix.yaml` into cells."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from apitest.builds.schema import CellChoices, CellGroup, Exclusion, Matrix, beside, no_such_build
from apitest.cases.sources import suite_names
from apitest.core.modes import MODES
from apitest.core.settings import VARIATIONS
from apitest.system.yaml_files import Location, YamlFile, suggest
from apitest.workflows.matrix.cells import NEW_APIS, BadOption, Cell, check_options

_PATH_OPTIONS = ("known", "tolerances", "record", "against")


def expand(file: YamlFile, matrix: Matrix) -> list[Cell]:
    cells: dict[str, Cell] = {}
    origins: dict[str, Location] = {}
    for number, group in enumerate(matrix.cells):
        own = {cell.id: (cell, where) for cell, where in _expand_group(file, matrix, group, ["cells", number])}
        for cell, where in own.values():
            if cell.id in cells:
                raise file.error(where, f"the cell {cell.id} is defined twice; give one of them a `name`")
            try:
                check_options(cell)
            except BadOption as error:
                raise file.error(_option_location(group, where, error.name), str(error)) from None
            cells[cell.id], origins[cell.id] = cell, where
    for pair in reversed(matrix.compare):
        for cell in [cell for cell in cells.values() if cell.build == pair.head]:
            if base := cells.get(f"{pair.base}.{cell.column}"):
                cells[cell.id] = cell.model_copy(update={"base": base.id})
    for cell in cells.values():
        if cause := _why_not_comparable(cell, cells):
            raise file.error(origins[cell.id], cause)
    return list(cells.values())


def _expand_group(file: YamlFile, matrix: Matrix, group: CellGroup, where: Location) -> Iterator[tuple[Cell, Location]]:
    """An inclusion comes after, and so replaces, a cell of the same id."""
    _check_choices(file, group, where)
    for index, build in enumerate(group.builds):
        _check_build(file, matrix, build, [*where, "builds", index])
    for index, mode in enumerate(group.modes):
        _check_mode(file, group, mode, [*where, "modes", index])
    product = [(build, mode) for build in group.builds for mode in group.modes]
    for index, exclusion in enumerate(group.exclude):
        if not any(_matches(exclusion, *combination) for combination in product):
            hint = suggest(exclusion.build, group.builds) or suggest(exclusion.mode, group.modes)
            raise file.error([*where, "exclude", index], f"this matches no cell of its group{hint}")
    for build, mode in product:
        if not any(_matches(exclusion, build, mode) for exclusion in group.exclude):
            yield _cell(file, matrix, build, mode, group), where
    for index, inclusion in enumerate(group.include):
        at = [*where, "include", index]
        changes = {key: getattr(inclusion, key) for key in inclusion.model_fields_set - {"build", "mode"}}
        changes |= {key: getattr(group, key) | getattr(inclusion, key) for key in ("flags", "env", "options")}
        choices = group.model_copy(update=changes)
        _check_choices(file, inclusion, at)
        _check_build(file, matrix, inclusion.build, [*at, "build"])
        _check_mode(file, choices, inclusion.mode, [*at, "mode"])
        yield _cell(file, matrix, inclusion.build, inclusion.mode, choices), at


def _matches(exclusion: Exclusion, build: str, mode: str) -> bool:
    return fnmatchcase(build, exclusion.build) and fnmatchcase(mode, exclusion.mode)


def _cell(file: YamlFile, matrix: Matrix, build: str, mode: str, choices: CellChoices) -> Cell:
    own_device = matrix.builds[build].device
    device = choices.device or own_device
    flags = {f"FLAGS_{name.removeprefix('FLAGS_')}": value for name, value in choices.flags.items()}
    options = {
        name.lstrip("-").replace("_", "-"): beside(file, value) if name.lstrip("-") in _PATH_OPTIONS else value
        for name, value in choices.options.items()
    }
    built_in = (*suite_names(), NEW_APIS)
    return Cell(
        build=build,
        device=device,
        mode=mode,
        column=".".join(filter(None, [mode, None if device == own_device else f"on-{device}", choices.name])),
        sources=tuple(source if source in built_in else _as_path(beside(file, source)) for source in choices.sources),
        shards=choices.shards,
        env=choices.env | flags,
        options={"vary": ",".join(choices.vary)} | options,
        plugins=tuple(beside(file, plugin) for plugin in choices.plugins),
        nightly=choices.nightly,
    )


def _as_path(source: str) -> str:
    """So that the file `./core` does not turn into the suite."""
    return source if "/" in source else f"./{source}"


def _check_build(file: YamlFile, matrix: Matrix, build: str, where: Location) -> None:
    if build not in matrix.builds:
        raise file.error(where, no_such_build(build, matrix))


def _check_mode(file: YamlFile, choices: CellChoices, mode: str, where: Location) -> None:
    if mode not in MODES and not choices.plugins:
        raise file.error(where, f"there is no mode {mode}{suggest(mode, list(MODES))}")


def _check_choices(file: YamlFile, choices: CellChoices, where: Location) -> None:
    for index, variation in enumerate(choices.vary):
        if variation not in (known := [*VARIATIONS, "all"]):
            raise file.error([*where, "vary", index], f"there is no variation {variation}{suggest(variation, known)}")
    if not choices.sources:
        raise file.error([*where, "sources"], "name a suite or a case file")
    for index, source in enumerate(choices.sources):
        # A path may exist only on the machine that runs the cell, but a bare word is most likely a suite's name.
        is_word = not set(source) & set("/.*") and not (file.path.parent / source).exists()
        if is_word and source not in (known := [*suite_names(), NEW_APIS]):
            hint = suggest(source, known) or f"; the suites are {', '.join(known)}, in a list such as [core, smoke]"
            raise file.error([*where, "sources", index], f"there is no suite or file {source}{hint}")


def _option_location(group: CellGroup, where: Location, name: str | None) -> Location:
    inclusion = [(group.include[int(where[-1])], where)] if len(where) > 2 else []
    for choices, at in [*inclusion, (group, where[:2])]:
        for key in choices.options:
            if key.lstrip("-").replace("_", "-") == name:
                return [*at, "options", key]
    return [*where, "options"]


def _why_not_comparable(cell: Cell, cells: dict[str, Cell]) -> str | None:
    heads = [other.id for other in cells.values() if other.base == cell.id]
    if NEW_APIS in cell.sources and not (cell.base or heads):
        return f"{NEW_APIS} needs both builds of a pair under `compare`, and {cell.id} has no partner"
    if NEW_APIS in cell.sources and (len(cell.sources) > 1 or cell.shards > 1):
        return f"{NEW_APIS} takes a cell of its own, with one shard"
    if cell.shares_a_job and len(heads) + bool(cell.base) > 1:
        return f"{cell.id} shares a job with the cell that it is compared with, so it can be in only one pair"
    if cell.base:
        base = cells[cell.base]
        if (cell.sources, cell.options["vary"]) != (base.sources, base.options["vary"]):
            return f"{cell.id} is compared with {base.id}, so they need the same sources and variations"
        shared = ("device", "shards", "options", "plugins")
        if cell.shares_a_job and any(getattr(cell, key) != getattr(base, key) for key in shared):
            return f"{cell.id} shares a job with {base.id}, so they need the same {', '.join(shared)}"
    return None
