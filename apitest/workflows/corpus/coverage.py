"""How much of a Paddle build the rules and a set of cases cover."""

import json
import textwrap
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from apitest.cases.editing import tidy
from apitest.cases.sources import read_line
from apitest.core.errors import UsageError
from apitest.core.program import Program
from apitest.core.result import Result
from apitest.core.status import VERDICTS, Status
from apitest.engine.resource_estimate import elements_of
from apitest.results.store import Store, read_store
from apitest.workflows.corpus.case_files import apis_of, read_sources
from apitest.workflows.corpus.run_tasks import inventory, run_task

_MOST_NAMES = 30
# Kernels are found by replaying cases under the profiler, so big corpora are sampled.
_REPLAYED_PER_API = 40
_MOST_REPLAYED_ELEMENTS = 1_000_000


@dataclass
class Coverage:
    paddle: str
    apis: set[str]
    with_rule: set[str]
    with_cases: set[str]
    reached: set[str]
    kernels: set[str]
    kernels_reached: set[str]


def print_coverage(sources: list[str], run: Path | None, in_full: bool, as_json: bool) -> None:
    with read_store(run) if run else nullcontext() as store:
        if store is not None and not sources:
            cases = [case for result in store.results() for case in _cases_of(result)]
        else:
            cases, _ = read_sources(sources or ["core"])
        measured = _measure(cases, store)
    if as_json:
        _print_rows(measured)
    else:
        _print_summary(measured, in_full)


def _measure(cases: list[Program], run: Store | None) -> Coverage:
    """With a run, an API is reached if it got a verdict there. Without, if Paddle carries out one of its cases."""
    found = inventory("probing:inventory")
    if run is not None and run.provenance.paddle != found["paddle"]:
        advice = f"add --build {run.provenance.paddle}"
        raise UsageError(f"{run.folder} is a run of Paddle {run.provenance.paddle}, not {found['paddle']}: {advice}")
    replayed = tidy((case for case in cases if elements_of(case) <= _MOST_REPLAYED_ELEMENTS), _REPLAYED_PER_API)
    if run is not None:
        survived = {result.case for result in run.results(VERDICTS - {Status.CRASH, Status.TIMEOUT})}
        replayed = [text for text in replayed if text in survived]
    reached: set[str] = set()
    kernels_reached: set[str] = set()
    for apis, kernels in run_task("probing:reach", replayed, chunk=100, fresh=True):
        reached |= apis
        kernels_reached |= kernels
    if run is not None:
        reached = {api for result in run.results(VERDICTS) for api in _judged_apis(result)}
    public, registered = set(found["has_rule"]), set(found["kernels"])
    with_rule = {api for api in public if found["has_rule"][api]}
    with_cases = public & {api for case in cases for api in apis_of(case)}
    return Coverage(
        found["paddle"], public, with_rule, with_cases, reached & public, registered, kernels_reached & registered
    )


def _cases_of(result: Result) -> list[Program]:
    return [entry for entry in read_line(result.case, "") if isinstance(entry, Program)]


def _judged_apis(result: Result) -> list[str]:
    """Of steps that ended early, only the one that is blamed is known to have run."""
    if result.status in (Status.CRASH, Status.TIMEOUT, Status.PADDLE_ERROR):
        return [result.api]
    return [result.api, *(api for case in _cases_of(result) for api in apis_of(case))]


def _print_rows(measured: Coverage) -> None:
    for api in sorted(measured.apis):
        facts = {
            "rule": api in measured.with_rule,
            "cases": api in measured.with_cases,
            "reached": api in measured.reached,
        }
        print(json.dumps({"kind": "api", "name": api, **facts}))
    for kernel in sorted(measured.kernels):
        print(json.dumps({"kind": "kernel", "name": kernel, "reached": kernel in measured.kernels_reached}))


def _print_summary(measured: Coverage, in_full: bool) -> None:
    gaps = {
        "APIs with no rule": measured.apis - measured.with_rule,
        "APIs with no cases": measured.apis - measured.with_cases,
        "APIs with cases, but not reached": measured.with_cases - measured.reached,
        "Kernels not reached": measured.kernels - measured.kernels_reached,
    }
    for title, names in gaps.items():
        if names:
            shown = sorted(names)[: None if in_full else _MOST_NAMES]
            rest = f" and {len(names) - len(shown):,} more (--missing lists them)" if len(names) > len(shown) else ""
            print(f"{title}:\n{textwrap.indent(textwrap.fill(' '.join(shown) + rest, 116), '  ')}\n")

    def share(part: set[str], whole: set[str], what: str) -> None:
        print(f"{len(part):>9,} {len(part) / max(len(whole), 1):>7.1%}  {what}")

    print(f"Paddle {measured.paddle} has {len(measured.apis):,} public tensor APIs")
    share(measured.with_rule, measured.apis, "have a rule")
    share(measured.with_cases, measured.apis, "have cases")
    share(measured.reached, measured.apis, "are reached")
    print(f"and {len(measured.kernels):,} CPU kernels")
    share(measured.kernels_reached, measured.kernels, "are reached")
