"""Checking, tidying, moving and counting the cases in files."""

import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from apitest.cases import editing
from apitest.cases.printer import format_case
from apitest.cases.sources import SUITES, BadLine, open_sources, read_cases
from apitest.core.errors import Exit, UsageError
from apitest.core.program import Program
from apitest.plugins.plugin_discovery import discover_plugins
from apitest.report.text import printable
from apitest.results.store import read_store
from apitest.system.messages import say
from apitest.system.text_files import decode_argument
from apitest.workflows.in_build import continue_in_build
from apitest.workflows.run_options import status_set


def read_sources(sources: list[str]) -> tuple[list[Program], list[BadLine]]:
    with open_sources(sources) as files:
        entries = list(read_cases(files))
    return [it for it in entries if isinstance(it, Program)], [it for it in entries if isinstance(it, BadLine)]


def write_lines(lines: Iterable[str], out: Path | None) -> None:
    if out is None:
        print(*lines, sep="\n", flush=True)
    else:
        editing.save_lines(out, lines)


def apis_of(case: Program) -> list[str]:
    return list(dict.fromkeys(call.api for call in case.calls))


def check_files(sources: list[str], plugin: list[Path] | None) -> Exit:
    cases, bad = read_with_plugins(sources, plugin)
    for line in bad:
        print(printable(line.message))
    repeats = len(cases) - len(set(map(format_case, cases)))
    print(f"{len(cases):,} cases, {repeats:,} of them repeats; {len(bad):,} bad lines")
    return Exit.FINDINGS if bad else Exit.CLEAN


def tidy_files(sources: list[str], out: Path | None, cap: int | None, plugin: list[Path] | None) -> None:
    cases, bad = read_with_plugins(sources, plugin)
    for line in bad:
        say(printable(f"kept as it is: {line.message}"))
    lines = editing.tidy(cases, cap)
    write_lines([*lines, *dict.fromkeys(line.text for line in bad)], out)
    say(f"{len(lines):,} of {len(cases):,} cases")


def move_cases(
    sources: list[str], to: Path | None, apis: list[str], pattern: str, run: Path | None, status: str | None
) -> None:
    """Without `to`, each file's cases are set aside next to it. Steps match `apis` by any of their calls."""
    try:
        expression = re.compile(decode_argument(pattern))
    except re.error as error:
        raise UsageError(f"--pattern is not a regular expression: {error}") from None
    with_status = None
    if run and status:
        with read_store(run) as store:
            with_status = {result.case for result in store.results(status_set("--status", status))}

    def is_chosen(entry: Program | BadLine) -> bool:
        text = entry.text if isinstance(entry, BadLine) else format_case(entry)
        called = [text.partition("(")[0]] if isinstance(entry, BadLine) else apis_of(entry)
        is_named = not apis or any(fnmatchcase(api, wanted) for api in called for wanted in apis)
        return is_named and bool(expression.search(text)) and (with_status is None or text in with_status)

    with open_sources(sources) as files:
        if any(file.source not in sources or file.path.is_relative_to(SUITES) for file in files):
            raise UsageError("cases can be moved only out of your own files, not a pipe or a built-in suite")
        paths = [file.path for file in files]
    for group, target in [(paths, to)] if to else [([path], Path(f"{path}.removed")) for path in paths]:
        print(f"{editing.move(group, target, is_chosen):,} lines moved to {target}")


def print_statistics(sources: list[str], top: int, plugin: list[Path] | None) -> None:
    """A case counts once for each API that it calls, and once for each dtype that it has."""
    cases, bad = read_with_plugins(sources, plugin)
    apis = Counter(api for case in cases for api in apis_of(case))
    dtypes = Counter(dtype for case in cases for dtype in {tensor.dtype for tensor in case.tensors})
    sizes = Counter(map(_size_class, cases))
    print(f"{len(cases):,} cases of {len(apis):,} APIs; {len(bad):,} bad lines")
    by_size = [(name, count) for (_, name), count in sorted(sizes.items())]
    for title, rows in (
        ("API", apis.most_common(top or None)),
        ("dtype", dtypes.most_common()),
        ("input elements", by_size),
    ):
        print(f"\nBy {title}", *(f"{count:>11,}  {name}" for name, count in rows), sep="\n")


def read_with_plugins(sources: list[str], plugins: list[Path] | None = None) -> tuple[list[Program], list[BadLine]]:
    if plugins:
        continue_in_build(None, None, "paddle")
    discover_plugins(plugins or [])
    return read_sources(sources)


def _size_class(case: Program) -> tuple[int, str]:
    if not case.tensors:
        return -2, "no tensors"
    if any(tensor.size == 0 for tensor in case.tensors):
        return -1, "with a 0-size tensor"
    bound = next((bound for bound in (100, 10_000, 1_000_000, 100_000_000, 2**31) if case.elements <= bound), None)
    return (bound, f"up to {bound:,}") if bound else (2**32, "over 2^31")
