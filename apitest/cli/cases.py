"""`apitest cases ...`."""

import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer

from apitest.cases.printer import format_case
from apitest.cases.sources import SUITES, BadLine, open_sources, read_cases, require_sources
from apitest.cli import options
from apitest.core.errors import Exit, UsageError
from apitest.core.program import Program
from apitest.core.status import Status
from apitest.report.text import printable
from apitest.system.messages import say
from apitest.system.text_files import decode_argument
from apitest.workflows.in_build import continue_in_build
from apitest.workflows.option_values import comma_list

app = typer.Typer(help="Check, tidy, move, count, mutate and generate case files.", no_args_is_help=True)

Sources = Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Case files, folders, globs, - or suites.")]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="[default: standard output]")]
Plugins = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Accept its APIs too; may be repeated.")]
Cap = Annotated[int | None, typer.Option(min=1, metavar="N", help="Keep at most the N most varied cases of each API.")]


@app.command()
def check(sources: Sources, plugin: Plugins = None) -> None:
    """Report each line that is not a case. Exits 1 if there is one."""
    cases, bad = _read(sources, plugin)
    for line in bad:
        print(printable(line.message))
    repeats = len(cases) - len(set(map(format_case, cases)))
    print(f"{len(cases):,} cases, {repeats:,} of them repeats; {len(bad):,} bad lines")
    raise typer.Exit(Exit.FINDINGS if bad else Exit.CLEAN)


@app.command()
def tidy(sources: Sources, out: Out = None, cap: Cap = None, plugin: Plugins = None) -> None:
    """Merge, de-duplicate and sort. Lines that do not parse are kept, at the end; comments are not."""
    from apitest.cases import editing

    cases, bad = _read(sources, plugin)
    for line in bad:
        say(printable(f"kept as it is: {line.message}"))
    lines = editing.tidy(cases, cap)
    _write([*lines, *dict.fromkeys(line.text for line in bad)], out)
    say(f"{len(lines):,} of {len(cases):,} cases")


@app.command()
def move(
    sources: Annotated[list[str], typer.Argument(metavar="FILE...", help="The case files to take lines from.")],
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="Where they go; it is added to.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Set them aside in FILE.removed instead.")] = False,
    api: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="This API; * is a wildcard. Repeatable.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="Cases whose canonical text has a match.")
    ] = None,
    run: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder for --status.")] = None,
    status: Annotated[str | None, typer.Option(metavar="STATUS,...", help="Cases with such a result in --run.")] = None,
) -> None:
    """Move the cases that meet every given condition to another file."""
    from apitest.cases import editing

    if (to is not None) == remove:
        raise UsageError("give either --to FILE or --remove")
    if not (api or pattern or status) or (run is None) != (status is None):
        raise UsageError("choose cases with --api, --pattern, or --run together with --status")
    try:
        expression = re.compile(decode_argument(pattern or ""))
    except re.error as error:
        raise UsageError(f"--pattern is not a regular expression: {error}") from None
    with_status = _cases_with_status(run, status) if run and status else None

    def is_chosen(entry: Program | BadLine) -> bool:
        text = entry.text if isinstance(entry, BadLine) else format_case(entry)
        is_named = not api or any(fnmatchcase(text.partition("(")[0], name) for name in api)
        return is_named and bool(expression.search(text)) and (with_status is None or text in with_status)

    with open_sources(sources) as files:
        if any(file.source not in sources or file.path.is_relative_to(SUITES) for file in files):
            raise UsageError("cases can be moved only out of your own files, not a pipe or a built-in suite")
        paths = [file.path for file in files]
    for group, target in [(paths, to)] if to else [([path], Path(f"{path}.removed")) for path in paths]:
        print(f"{editing.move(group, target, is_chosen):,} lines moved to {target}")


@app.command()
def stats(
    sources: Sources,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many APIs to list; 0 for all.")] = 20,
    plugin: Plugins = None,
) -> None:
    """Count cases by API, dtype and size."""
    cases, bad = _read(sources, plugin)
    apis = Counter(case.api for case in cases)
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


@app.command()
def mutate(
    sources: Sources,
    zero_size: Annotated[bool, typer.Option("--zero-size", help="Make dimensions 0.")] = False,
    big_tensor: Annotated[bool, typer.Option("--big-tensor", help="Grow past 2^31 and 2^32 elements.")] = False,
    out: Out = None,
    cap: Cap = None,
    build: options.BuildName = None,
    matrix: options.MatrixFile = None,
) -> None:
    """Derive cases of other sizes that are still valid calls."""
    from apitest.cases import editing
    from apitest.cases.parser import parse_case
    from apitest.workflows.corpus.mutate import mutate as derive

    if zero_size == big_tensor:
        raise UsageError("give either --zero-size or --big-tensor")
    if out is not None and out.resolve() in (file.path.resolve() for file in require_sources(sources)):
        raise UsageError(f"--out {out} would overwrite the cases that it derives from")
    require_sources(sources)
    continue_in_build(build, matrix, "torch")
    cases, bad = _read(sources)
    for line in bad:
        say(printable(f"left out: {line.message}"))
    originals = editing.tidy(cases)
    mutated = derive(originals, "zero-size" if zero_size else "big-tensor")
    lines = editing.tidy(map(parse_case, mutated.cases), cap)
    _write(lines, out)
    say(f"{len(lines):,} cases from {mutated.parents:,} of {len(originals):,}; the rest have no valid form or no rule")


@app.command()
def generate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the folders core, zero-size and big-tensor.")],
    build: options.BuildName = None,
    matrix: options.MatrixFile = None,
) -> None:
    """Make the suites from a build's own docstring examples and models."""
    from apitest.workflows.corpus.generate import generate as make_suites

    continue_in_build(build, matrix, "paddle", "torch")
    make_suites(out, say)


def _read(sources: list[str], plugins: list[Path] | None = None) -> tuple[list[Program], list[BadLine]]:
    from apitest.plugins.plugin_discovery import learn

    if plugins:
        continue_in_build(None, None, "paddle")
    learn(plugins or [])
    with open_sources(sources) as files:
        entries = list(read_cases(files))
    return [item for item in entries if isinstance(item, Program)], [
        item for item in entries if isinstance(item, BadLine)
    ]


def _write(lines: Iterable[str], out: Path | None) -> None:
    from apitest.cases.editing import save_lines

    if out is None:
        print(*lines, sep="\n", flush=True)
    else:
        save_lines(out, lines)


def _cases_with_status(run: Path, statuses: str) -> set[str]:
    from apitest.results.store import read_store

    with read_store(run) as store:
        wanted = [Status(name) for name in comma_list("--status", statuses, list(Status))]
        return {result.case for result in store.results(wanted)}


def _size_class(case: Program) -> tuple[int, str]:
    if not case.tensors:
        return -2, "no tensors"
    if any(tensor.size == 0 for tensor in case.tensors):
        return -1, "with a 0-size tensor"
    bound = next((bound for bound in (100, 10_000, 1_000_000, 100_000_000, 2**31) if case.elements <= bound), None)
    return (bound, f"up to {bound:,}") if bound else (2**32, "over 2^31")
