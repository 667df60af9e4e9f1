"""A whole `apitest fuzz`: sources in, a run folder and `found.txt` out."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from apitest.cases.parser import parse_case
from apitest.cases.sources import BadLine, open_sources, read_cases
from apitest.core.errors import Exit, IncompleteError, UsageError
from apitest.core.program import Program
from apitest.engine.budget import Budget
from apitest.engine.planner import Planner, Selection
from apitest.engine.run import continuing, open_workers
from apitest.report.fuzz_progress import FuzzProgress
from apitest.report.terminal import make_console, print_run
from apitest.report.text import printable
from apitest.results.groups import Kind
from apitest.results.known import Known, load_known
from apitest.results.provenance import part_name
from apitest.results.requests import Request, with_requests
from apitest.results.run import Run
from apitest.results.store import Store, write_store
from apitest.system.messages import say
from apitest.workflows.fuzz.found import FOUND, Found
from apitest.workflows.fuzz.plugin_calls import PluginCalls
from apitest.workflows.fuzz.schedule import Schedule
from apitest.workflows.fuzz.search import CASES_IN_A_ROUND, Search
from apitest.workflows.fuzz.targets import Target, call_targets, program_targets
from apitest.workflows.run import in_child_process
from apitest.workflows.run_options import RunOptions
from apitest.workflows.selection.choosing import choose
from apitest.workflows.selection.wanted import DEFAULT_SOURCES, Wanted

_ALL_APIS = ("core", "objects")
# With fewer targets for each shard than this, the shards all draw from every target, each with a seed of its own.
_FEWEST_TARGETS_TO_SHARE_OUT = 20
_JOBS_FOR_A_CASE = 4
_MOST_WORKERS = 1024


def fuzz(sources: list[str], out: Path, chosen: RunOptions, programs: bool, wanted: Wanted) -> Exit:
    chosen.load_plugin_names()
    known = load_known(chosen.known)
    targets = _targets(sources, chosen, programs, wanted)
    with ExitStack() as cleanup:
        if chosen.ray:
            cleanup.enter_context(in_child_process())
        store = cleanup.enter_context(write_store(out))
        too_short = {}
        try:
            for mode in chosen.modes():
                if _search(mode, targets, store, chosen, known, programs) <= 0 and not store.counts(mode):
                    too_short[mode] = f"in mode {mode}, no case finished within the budget"
        except KeyboardInterrupt:
            kept = f"{store.counts().total():,} results are kept in {out}, and what was found is in its {FOUND}"
            raise IncompleteError(f"interrupted; {kept}") from None
        run = Run(store, known)
        summary = print_run(console := make_console(), run, known)
        console.print(f"Run folder: {out}\nThe smallest case of each cause: {out / FOUND}")
        if causes := run.unchecked | too_short:
            raise IncompleteError("; ".join(causes.values()))
        return Exit.FINDINGS if any(section.kind is Kind.FINDINGS for section in summary.sections) else Exit.CLEAN


def _targets(sources: list[str], chosen: RunOptions, programs: bool, wanted: Wanted) -> list[Target]:
    defaults = DEFAULT_SOURCES if wanted else () if programs else _ALL_APIS
    described = PluginCalls(chosen.plugin or [], f"{chosen.seed}|{chosen.shard}", chosen.timeout)
    with open_sources(sources or defaults) as files:
        cases = _readable(read_cases(files))
        if not sources:
            cases = itertools.chain(described.seeds, cases)
        if wanted:
            (choice := choose(cases, wanted, chosen)).announce()
            cases = map(parse_case, choice.cases)
        targets = program_targets(cases) if programs else call_targets(cases)
    if not targets:
        raise UsageError("the sources have no case to start from")
    index, count = chosen.shard_numbers() or (1, 1)
    return targets[index - 1 :: count] if len(targets) >= _FEWEST_TARGETS_TO_SHARE_OUT * count else targets


def _readable(entries: Iterable[Program | BadLine]) -> Iterator[Program]:
    for entry in entries:
        if isinstance(entry, BadLine):
            say(printable(f"left out: {entry.message}"))
        else:
            yield entry


def _search(
    mode: str, targets: Sequence[Target], store: Store, chosen: RunOptions, known: Known, programs: bool
) -> float:
    """Gives the seconds that are left."""
    # The seed picks the cases. Their values are those of the default seed, so that `found.txt` replays as it is.
    settings, variations = replace(chosen.settings_of(mode), seed=0), chosen.variations()
    budget = Budget((chosen.budget_seconds() or 0) / len(chosen.modes()), [])
    with open_workers(settings, chosen.capacity(), _MOST_WORKERS * CASES_IN_A_ROUND, chosen.ray) as pool:
        build = continuing(store, pool.describe_build(), chosen.modes())
        # A search owes no case, so its folder is complete whenever it ends.
        request = Request(part_name(mode, chosen.shard_numbers()), variations, "a search", b"", is_done=True)
        build = store.set_requests(build, with_requests(store.requests(), [request]))
        limits = Selection(max_elements=chosen.max_elements, timeout=chosen.timeout, skip=known.skips(), budget=budget)
        planner = Planner(store, build, settings, limits, pool, _JOBS_FOR_A_CASE * CASES_IN_A_ROUND * pool.workers)
        schedule = Schedule(targets, f"{chosen.seed}|{chosen.shard}", variations, varies_all=not programs)
        found = Found(store, acceptance := known.on(build))
        title = f"{build.title}, mode {mode}, seed {chosen.seed}"
        try:
            with FuzzProgress(title, lambda: budget.remaining, len(found)) as progress:
                Search(pool, planner, schedule, budget, found, acceptance, progress, variations[0]).run()
        finally:
            found.save()
        build.losses += pool.losses()
        store.set_provenance(build)
        return budget.remaining
