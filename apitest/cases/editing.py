"""Tidying case files, and moving lines between them."""

import gzip
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from apitest.cases.printer import format_case
from apitest.cases.sources import BadLine, read_line
from apitest.cases.variety import most_varied
from apitest.core.errors import UsageError
from apitest.core.program import Program
from apitest.system.text_files import read_lines
from apitest.system.writing import write_whole


def tidy(cases: Iterable[Program], cap: int | None = None) -> list[str]:
    """Canonical, distinct and sorted, with at most `cap` for each API."""
    by_api: dict[str, dict[str, Program]] = defaultdict(dict)
    for case in cases:
        by_api[case.api][format_case(case)] = case
    if cap is None:
        return sorted(text for distinct in by_api.values() for text in distinct)
    chosen = (most_varied([distinct[text] for text in sorted(distinct)], cap) for distinct in by_api.values())
    return sorted(format_case(case) for kept in chosen for case in kept)


def move(paths: Iterable[Path], target: Path, is_chosen: Callable[[Program | BadLine], bool]) -> int:
    """Moves the chosen lines to the end of `target`. Every other line stays as it was written.

    The target is saved first, so an interruption can leave a line in both files but never in neither.
    """
    moved: list[str] = []
    remainders: dict[Path, list[str]] = {}
    for path in dict.fromkeys(path.resolve() for path in paths):
        if path == target.resolve():
            raise UsageError(f"{target} is both a source and the destination")
        kept: list[str] = []
        before = len(moved)
        for line in lines_of(path):
            # An undecodable byte is read as it would be in a run.
            entries = list(read_line(line.encode(errors="surrogateescape").decode(errors="replace"), ""))
            choices = [is_chosen(entry) for entry in entries]
            if all(choices) and entries:
                moved.append(line)
            elif any(choices) and all(isinstance(entry, Program) for entry in entries):
                # Glued calls part here.
                for entry, goes in zip(entries, choices, strict=True):
                    assert isinstance(entry, Program)
                    (moved if goes else kept).append(format_case(entry))
            else:
                kept.append(line)
        if len(moved) > before:
            remainders[path] = kept
    if moved:
        earlier = lines_of(target) if target.exists() else []
        present = set(earlier)
        save_lines(target, [*earlier, *(line for line in dict.fromkeys(moved) if line not in present)])
    for path, kept in remainders.items():
        save_lines(path, kept)
    return len(moved)


def lines_of(path: Path) -> list[str]:
    """Bytes that are not UTF-8, such as a GBK comment, come back unchanged through `save_lines`."""
    return [line.removesuffix("\n") for line in read_lines(path, str(path), errors="surrogateescape")]


def save_lines(path: Path, lines: Iterable[str]) -> None:
    content = "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")
    write_whole(path, gzip.compress(content, mtime=0) if path.resolve().suffix == ".gz" else content)
