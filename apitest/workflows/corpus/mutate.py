from dataclasses import dataclass

from apitest.engine.parallel_map import run_errands


@dataclass
class Mutated:
    cases: list[str]
    # How many of the originals gave at least one.
    parents: int


def mutate(texts: list[str], kind: str) -> Mutated:
    """The `zero-size` or `big-tensor` cases that derive from canonical case texts."""
    task = f"apitest.workflows.corpus.tasks.mutation:{kind.replace('-', '_')}"
    families = [
        family for part in run_errands(task, texts, preload="reference-only", chunk=20, seconds=40) for family in part
    ]
    return Mutated(sorted({text for family in families for text in family}), sum(map(bool, families)))
