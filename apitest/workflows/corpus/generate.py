"""Making the built-in suites from the installed Paddle."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from apitest.cases.editing import save_lines, tidy
from apitest.cases.parser import parse_case
from apitest.core.program import Program
from apitest.core.result import Result
from apitest.core.settings import Capacity, Settings
from apitest.core.status import VERDICTS, Status
from apitest.engine.job import Job
from apitest.engine.pool import open_pool
from apitest.engine.resource_estimate import elements_of
from apitest.system.messages import say
from apitest.workflows.corpus.case_files import read_sources
from apitest.workflows.corpus.mutate import mutate
from apitest.workflows.corpus.run_tasks import gather, inventory

_SEEDS_PER_API = 5
_CASES_PER_API = 16
# Methods, in-place forms and other names mostly share their function's kernel.
_CASES_PER_OTHER_FORM = 4
_MUTATED_PER_API = 3
_MUTANTS_PER_API = {"zero-size": 5, "big-tensor": 2}
_MOST_SECONDS, _BATCH = 3, 400
_MOST_ELEMENTS = 300_000


def generate_suites(out: Path) -> None:
    """Writes `core`, `zero-size` and `big-tensor` under `out`."""
    seeds = seeds_among(_trace_paddle() + read_sources(["smoke"])[0])
    say(f"widening {len(seeds):,} seeds")
    widened = _accepted(tidy(map(parse_case, gather("widening:widen", seeds)), 3 * _CASES_PER_API), keep=set(seeds))
    functions = tidy(map(parse_case, {*seeds, *widened}), _CASES_PER_API)
    say(f"deriving the other forms of {len(functions):,} cases")
    candidates = gather("widening:other_forms", tidy(map(parse_case, functions), 6))
    forms = _accepted(tidy(map(parse_case, candidates), 3 * _CASES_PER_OTHER_FORM), keep=set())
    core = sorted({*functions, *tidy(map(parse_case, forms), _CASES_PER_OTHER_FORM)})
    _save(out / "core", core)
    sample = _sample_to_mutate(core)
    for kind, cap in _MUTANTS_PER_API.items():
        _save(out / kind, mutate(sample, kind, cap)[0])


def seeds_among(cases: Iterable[Program]) -> list[str]:
    """A few small cases of each API, to be widened."""
    return tidy((case for case in cases if elements_of(case) <= _MOST_ELEMENTS), _SEEDS_PER_API)


def _sample_to_mutate(core: list[str]) -> list[str]:
    ordinary = (case for case in map(parse_case, core) if all(tensor.size for tensor in case.tensors))
    return tidy((case for case in ordinary if not case.tensors or _is_common(case)), _MUTATED_PER_API)


def _is_common(case: Program) -> bool:
    return case.tensors[0].dtype not in ("bfloat16", "float16") and len(case.tensors[0].shape) > 0


def _trace_paddle() -> list[Program]:
    found = inventory("harvest:inventory")
    say(f"tracing {len(found['examples']):,} examples and {len(found['models'])} models")
    lines = gather("harvest:trace_examples", found["examples"], fresh=True)
    lines += gather("harvest:trace_models", found["models"], chunk=1, fresh=True)
    return [parse_case(line) for line in sorted(set(lines))]


def _accepted(candidates: Iterable[str], keep: set[str]) -> list[str]:
    """Drops made-up variants that Paddle refuses or hangs on. Those that it crashes on, or fails inside, stay."""
    jobs = [Job(text, text.partition("(")[0], "plain", 0, _MOST_SECONDS) for text in sorted(set(candidates) - keep)]
    with open_pool(Settings(mode="paddle-only"), Capacity(), len(jobs), confirms=False) as pool:
        batches = pool.run(jobs[start : start + _BATCH] for start in range(0, len(jobs), _BATCH))
        return [result.case for _, results in batches for result in results if _is_kept(result)]


def _is_kept(result: Result) -> bool:
    if result.status is Status.UNSUPPORTED:
        # A CPU build has few float16 kernels, but the suite is for other devices too.
        return '"float16"' in result.case
    return result.status in VERDICTS - {Status.TIMEOUT}


def _save(folder: Path, lines: list[str]) -> None:
    """One file for each namespace."""
    files = defaultdict(list)
    for line in lines:
        files[line.partition("(")[0].rpartition(".")[0]].append(line)
    for stale in folder.glob("paddle*.txt"):
        if stale.stem not in files:
            stale.unlink()
    for namespace, own in files.items():
        save_lines(folder / f"{namespace}.txt", own)
    say(f"{folder}: {len(lines):,} cases of {len({line.partition('(')[0] for line in lines}):,} APIs")
