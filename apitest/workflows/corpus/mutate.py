"""Deriving `zero-size` or `big-tensor` cases from others."""

from pathlib import Path

from apitest.cases.editing import tidy
from apitest.cases.parser import parse_case
from apitest.core.program import Call
from apitest.report.text import printable
from apitest.system.messages import say
from apitest.workflows.corpus.case_files import read_with_plugins, write_lines
from apitest.workflows.corpus.run_tasks import gather


def mutate_files(sources: list[str], kind: str, out: Path | None, cap: int | None) -> None:
    cases, bad = read_with_plugins(sources)
    for line in bad:
        say(printable(f"left out: {line.message}"))
    calls = [case for case in cases if isinstance(case, Call)]
    if len(calls) < len(cases):
        say(f"left out: {len(cases) - len(calls):,} in the form of steps, since only a single call can be resized")
    originals = tidy(calls)
    lines, parents = mutate(originals, kind, cap)
    write_lines(lines, out)
    say(f"{len(lines):,} cases from {parents:,} of {len(originals):,}; the rest have no valid form or no rule")


def mutate(texts: list[str], kind: str, cap: int | None) -> tuple[list[str], int]:
    """The cases that derive from canonical texts, and how many of the texts gave at least one."""
    families = gather(f"mutation:{kind.replace('-', '_')}", texts, preload="reference-only", chunk=20, seconds=40)
    return tidy((parse_case(text) for family in families for text in family), cap), sum(map(bool, families))
