"""Cases for the APIs that the installed Paddle has and another build lacks."""

from collections.abc import Collection

from apitest.cases.editing import tidy
from apitest.cases.parser import parse_case
from apitest.cases.sources import open_sources, read_cases
from apitest.core.errors import IncompleteError
from apitest.core.program import Program
from apitest.engine.parallel_map import run_errands
from apitest.engine.resource_estimate import elements_of

_TASKS = "apitest.workflows.corpus.tasks"
_SEEDS_PER_API = 5
_CASES_PER_API = 24
_MOST_ELEMENTS = 300_000


def examples_by_api() -> dict[str, list[str]]:
    """Every public tensor API, with the examples in its docstring."""
    found: dict[str, list[str]] | None = next(
        run_errands(f"{_TASKS}.examples:by_api", [None], preload="accuracy"), None
    )
    if found is None:
        raise IncompleteError("Paddle died while its APIs were being listed")
    return found


def cases_for(apis: Collection[str], examples: dict[str, list[str]]) -> list[str]:
    """Traced from their docstring examples, or taken from `core`, and then widened."""
    with open_sources(["core"]) as files:
        written = [entry for entry in read_cases(files) if isinstance(entry, Program) and entry.api in apis]
    code = sorted({example for api in apis for example in examples[api]})
    traced = _gather("harvest:trace_examples", code, fresh=True)
    # A new method or in-place form often has only its function's example.
    traced += _gather("widening:other_forms", _seeds(traced))
    seeds = _seeds([text for text in traced if text.partition("(")[0] in apis])
    widened = _gather("widening:widen", seeds)
    return tidy([*written, *map(parse_case, seeds + widened)], _CASES_PER_API)


def _seeds(texts: list[str]) -> list[str]:
    return tidy((case for case in map(parse_case, texts) if elements_of(case) <= _MOST_ELEMENTS), _SEEDS_PER_API)


def _gather(task: str, items: list[str], fresh: bool = False) -> list[str]:
    parts = run_errands(f"{_TASKS}.{task}", items, preload="accuracy", chunk=10, fresh=fresh)
    return [line for part in parts for line in part]
