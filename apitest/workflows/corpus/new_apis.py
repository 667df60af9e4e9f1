"""Cases for the APIs that a pair's head has and its base lacks. The two builds take turns in one folder."""

from pathlib import Path

from apitest.builds import NEW_CASES
from apitest.cases.editing import save_lines, tidy
from apitest.cases.parser import parse_case
from apitest.system.messages import say
from apitest.workflows.corpus.case_files import read_sources
from apitest.workflows.corpus.generate import seeds_among
from apitest.workflows.corpus.run_tasks import gather, inventory

_BASE_APIS = "base-apis.txt"
_CASES_PER_API = 24


def list_apis(folder: Path) -> None:
    save_lines(folder / _BASE_APIS, sorted(inventory("harvest:examples_by_api")))


def write_new_cases(folder: Path) -> None:
    examples = inventory("harvest:examples_by_api")
    new = set(examples) - set((folder / _BASE_APIS).read_text().split())
    cases = _cases_for(new, examples) if new else []
    save_lines(folder / NEW_CASES, cases)
    say(f"{len(new):,} new APIs, {len(cases):,} cases")
    if without := sorted(new - {parse_case(text).api for text in cases}):
        say(f"No example gave a case for {', '.join(without)}")


def _cases_for(apis: set[str], examples: dict[str, list[str]]) -> list[str]:
    """Traced from their docstring examples, or taken from `core`, and then widened."""
    written = [case for case in read_sources(["core"])[0] if case.api in apis]
    traced = gather("harvest:trace_examples", sorted({code for api in apis for code in examples[api]}), fresh=True)
    # A new method or in-place form often has only its function's example.
    traced += gather("widening:other_forms", seeds_among(map(parse_case, traced)))
    seeds = seeds_among(case for case in map(parse_case, traced) if case.api in apis)
    return tidy([*written, *map(parse_case, seeds + gather("widening:widen", seeds))], _CASES_PER_API)
