"""How much of a Paddle build the rules and a set of cases cover."""

from collections.abc import Iterable
from dataclasses import dataclass

from apitest.cases.editing import tidy
from apitest.core.errors import IncompleteError, UsageError
from apitest.core.program import Program
from apitest.core.status import VERDICTS, Status
from apitest.engine.parallel_map import run_errands
from apitest.engine.resource_estimate import elements_of
from apitest.results.store import Store

_PROBING = "apitest.workflows.corpus.tasks.probing"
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


def measure(cases: Iterable[Program], run: Store | None) -> Coverage:
    """With a run, an API is reached if it got a verdict there. Without, if Paddle carries out one of its cases."""
    found = next(run_errands(f"{_PROBING}:inventory", [None], preload="accuracy"), None)
    if found is None:
        raise IncompleteError("Paddle died while its APIs were being listed")
    if run is not None and run.provenance.paddle != found["paddle"]:
        advice = f"add --build {run.provenance.paddle}"
        raise UsageError(f"{run.folder} is a run of Paddle {run.provenance.paddle}, not {found['paddle']}: {advice}")
    cases = list(cases)
    replayed = tidy((case for case in cases if elements_of(case) <= _MOST_REPLAYED_ELEMENTS), _REPLAYED_PER_API)
    if run is not None:
        survived = {result.case for result in run.results(VERDICTS - {Status.CRASH, Status.TIMEOUT})}
        replayed = [text for text in replayed if text in survived]
    reached: set[str] = set()
    kernels_reached: set[str] = set()
    for apis, kernels in run_errands(f"{_PROBING}:reach", replayed, preload="accuracy", chunk=100, fresh=True):
        reached |= apis
        kernels_reached |= kernels
    if run is not None:
        reached = {result.api for result in run.results(VERDICTS)}
    public, registered = set(found["has_rule"]), set(found["kernels"])
    with_rule = {api for api in public if found["has_rule"][api]}
    with_cases = public & {case.api for case in cases}
    return Coverage(
        found["paddle"], public, with_rule, with_cases, reached & public, registered, kernels_reached & registered
    )
