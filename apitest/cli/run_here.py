"""`apitest run` on this interpreter's own Paddle."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from apitest.cases.model import Case
from apitest.cases.printer import format_case
from apitest.cases.sources import BadLine, CaseFile, count_lines, read_cases, read_line
from apitest.cli.run_options import RunOptions
from apitest.engine.budget import Budget
from apitest.engine.planner import Entries, Selection
from apitest.engine.run import run_cases
from apitest.errors import Exit, IncompleteError, UsageError
from apitest.report.progress import RunProgress
from apitest.report.terminal import make_console, print_account, print_run
from apitest.results.groups import Kind
from apitest.results.known import Acceptance, load_known
from apitest.results.result import Result, result_id
from apitest.results.store import Store, read_store, write_store
from apitest.status import Status


def run_here(
    files: list[CaseFile], texts: list[str], out: Path, is_kept: bool, chosen: RunOptions, retest: frozenset[Status]
) -> Exit:
    variations, known = chosen.variations(), load_known(chosen.known)
    lines = [line for text in texts for line in text.encode(errors="replace").decode().splitlines()]
    given = [entry for number, line in enumerate(lines, 1) for entry in read_line(line, f"--case:{number}")]
    seconds = chosen.budget_seconds()
    budget = None if seconds is None else Budget(seconds, files, chosen.shard_numbers())
    cases = budget.cases(given) if budget else itertools.chain(given, read_cases(files))
    entries: Entries = ((entry, variations) for entry in cases)
    expected = (len(given) + count_lines(files)) * len(variations)
    if retest:
        with read_store(out) as store:
            if not (files or given):
                entries = _stored_entries(store, chosen.mode, retest)
                expected = len(entries)

    settings = chosen.settings(explain=bool(given) and not files)
    selection = Selection(
        variations=variations,
        shard=chosen.shard_numbers(),
        retest=retest,
        max_elements=chosen.max_elements,
        timeout=chosen.timeout,
        has_sources=bool(files),
        skip=known.skips(),
        budget=budget,
    )
    with write_store(out) as store:
        try:
            with RunProgress(quiet=settings.explain, budget_seconds=seconds) as progress:
                run_cases(entries, expected, store, settings, selection, chosen.capacity(), progress, chosen.ray)
        except KeyboardInterrupt:
            kept = f"; {store.counts().total():,} results are kept, and running again with --out {out} resumes"
            raise IncompleteError("interrupted" + kept * is_kept) from None
        acceptance = known.on(store.provenance)
        shown = _print_accounts(store, given, chosen.mode, variations, acceptance)
        statuses, has_findings = {result.status for result in shown}, any(map(acceptance.is_open, shown))
        if not settings.explain:
            summary = print_run(make_console(), store, known)
            statuses = set(summary.runs[0].counts)
            has_findings = any(section.kind is Kind.FINDINGS for section in summary.sections)
        if budget:
            make_console().print(budget.account())
        if is_kept:
            make_console().print(f"Run folder: {out}")
        return _exit_status(statuses, has_findings, store, chosen.shard is not None)


def _stored_entries(store: Store, mode: str, statuses: frozenset[Status]) -> list[tuple[Case | BadLine, Iterable[str]]]:
    """A stored line that still does not parse keeps its result, which says where in its file it is."""
    return [
        (entry, [result.variation])
        for result in store.results(statuses)
        if result.mode == mode
        for entry in read_line(result.case, "")
        if isinstance(entry, Case)
    ]


def _print_accounts(
    store: Store, given: list[Case | BadLine], mode: str, variations: tuple[str, ...], acceptance: Acceptance
) -> list[Result]:
    console = make_console()
    shown = []
    for entry in given:
        text, kinds = (entry.text, ("plain",)) if isinstance(entry, BadLine) else (format_case(entry), variations)
        results = [result for kind in kinds if (result := store.get(result_id(text, mode, kind)))]
        for result in results:
            print_account(console, result, acceptance.entry_for(result))
        shown += results
        if not results:
            console.print(f"{text}\nleft out: it is in another shard, or no chosen variation applies to it\n")
    return shown


def _exit_status(statuses: set[Status], has_findings: bool, store: Store, is_shard: bool) -> Exit:
    if unfinished := [part for part, is_finished in store.provenance.parts.items() if not is_finished]:
        advice = "run it again on its sources to finish it"
        raise IncompleteError(f"{store.folder} holds a run that was interrupted ({', '.join(unfinished)}); {advice}")
    if statuses == {Status.PARSE_ERROR} and not is_shard:
        raise UsageError("no line could be read as a case")
    return Exit.FINDINGS if has_findings else Exit.CLEAN
