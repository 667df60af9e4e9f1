"""Adding entries to `known.yaml` as text, so that its comments and layout stay."""

import codecs
import re
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import indent

import yaml

from apitest.cases.editing import lines_of, save_lines
from apitest.core.errors import UsageError
from apitest.results.known import Entry, as_mapping, load_known
from apitest.system.yaml_files import YamlFile

_EMPTY_LIST = re.compile(r"^(findings:) *(?:\[ *\]|null|~)(?= *(#|$))")
_FIRST_VERSION = re.compile(r"""^(version: *["']?)1\b""")


def format_entries(entries: Sequence[Entry]) -> str:
    return yaml.safe_dump(list(map(as_mapping, entries)), sort_keys=False, allow_unicode=True, width=sys.maxsize)


def add_entries(path: Path, entries: Sequence[Entry]) -> list[Entry]:
    """Gives those that the file did not have already."""
    lines, before = (lines_of(path), list(load_known(path).entries)) if path.exists() else ([], [])
    if not (added := [entry for entry in dict.fromkeys(entries) if entry not in before]):
        return []
    if not lines or YamlFile(path).is_empty:
        lines.append("version: 1")
    # Only if need be, so that an earlier apitest can go on reading the file.
    if (version := max(entry.oldest_format for entry in added)) > 1:
        lines = [_FIRST_VERSION.sub(rf"\g<1>{version}", line) for line in lines]
    text = format_entries(added)
    with suppress(yaml.YAMLError):
        lines = _with_entries(lines, text)
    if _entries_in(lines) != [*before, *added]:
        raise UsageError(f"{path} is laid out so that an entry cannot be added safely; add it:\n{text}")
    save_lines(path, _as_saved(lines, path.read_bytes() if path.exists() else b""))
    return added


def _as_saved(lines: list[str], old: bytes) -> list[str]:
    """With the file's own BOM and line ends, so that a review shows only the new lines."""
    first, *rest = (f"{line}\r" for line in lines) if b"\r\n" in old else lines
    return ["\ufeff" * old.startswith(codecs.BOM_UTF8) + first, *rest]


def _with_entries(lines: list[str], text: str) -> list[str]:
    lines = [_EMPTY_LIST.sub(r"\1", line) for line in lines]
    # Bytes that are not UTF-8 can only be in comments.
    root = yaml.compose("\n".join(lines).encode(errors="replace").decode(), yaml.SafeLoader)
    assert root is not None
    keys = {key.value: (key.start_mark.line, value) for key, value in root.value}
    if "findings" not in keys:
        return [*lines, "findings:", *indent(text, "  ").splitlines()]
    start, items = keys["findings"]
    end = min((line for line, _ in keys.values() if line > start), default=len(lines))
    margin = " " * (items.start_mark.column if isinstance(items, yaml.SequenceNode) else 2)
    return [*lines[:end], *indent(text, margin).splitlines(), *lines[end:]]


def _entries_in(lines: list[str]) -> list[Entry] | None:
    with tempfile.TemporaryDirectory() as folder:
        save_lines(trial := Path(folder, "known.yaml"), lines)
        try:
            return list(load_known(trial).entries)
        except UsageError:
            return None
