"""Adding an entry to `known.yaml` as text, so that its comments and layout stay."""

import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from textwrap import indent

import yaml

from apitest.cases.editing import lines_of, save_lines
from apitest.core.errors import UsageError
from apitest.results.known import FORMAT_VERSION, Entry, as_mapping, load_known
from apitest.system.yaml_files import YamlFile

_EMPTY_LIST = re.compile(r"^(findings:) *(?:\[ *\]|null|~)(?= *(#|$))")


def format_entry(entry: Entry) -> str:
    return yaml.safe_dump([as_mapping(entry)], sort_keys=False, allow_unicode=True, width=sys.maxsize)


def add_entry(path: Path, entry: Entry) -> bool:
    """False if the file has it already."""
    lines, before = (lines_of(path), list(load_known(path).entries)) if path.exists() else ([], [])
    if entry in before:
        return False
    if not lines or YamlFile(path).is_empty:
        lines.append(f"version: {FORMAT_VERSION}")
    with suppress(yaml.YAMLError):
        lines = _with_entry(lines, entry)
    if _entries_in(lines) != [*before, entry]:
        raise UsageError(f"{path} is laid out so that an entry cannot be added safely; add it:\n{format_entry(entry)}")
    save_lines(path, lines)
    return True


def _with_entry(lines: list[str], entry: Entry) -> list[str]:
    lines = [_EMPTY_LIST.sub(r"\1", line) for line in lines]
    # Bytes that are not UTF-8 can only be in comments.
    root = yaml.compose("\n".join(lines).encode(errors="replace").decode(), yaml.SafeLoader)
    assert root is not None
    keys = {key.value: (key.start_mark.line, value) for key, value in root.value}
    if "findings" not in keys:
        return [*lines, "findings:", *indent(format_entry(entry), "  ").splitlines()]
    start, items = keys["findings"]
    end = min((line for line, _ in keys.values() if line > start), default=len(lines))
    margin = " " * (items.start_mark.column if isinstance(items, yaml.SequenceNode) else 2)
    return [*lines[:end], *indent(format_entry(entry), margin).splitlines(), *lines[end:]]


def _entries_in(lines: list[str]) -> list[Entry] | None:
    with tempfile.TemporaryDirectory() as folder:
        save_lines(trial := Path(folder, "known.yaml"), lines)
        try:
            return list(load_known(trial).entries)
        except UsageError:
            return None
