"""One machine of a Ray cluster: the ordinary pool, behind an actor."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import xxhash

import apitest
from apitest.core.result import Result
from apitest.core.settings import Capacity, Settings
from apitest.engine.job import Job
from apitest.engine.launching import START_SECONDS
from apitest.engine.pool import open_pool
from apitest.plugins.plugin_discovery import discover_plugins
from apitest.results.provenance import Provenance


class NodeFacts(NamedTuple):
    build: Provenance
    workers: int
    memory_budget: int
    card_memory_budget: int | None


def code_digests(plugins: tuple[str, ...]) -> dict[str, str | None]:
    """Of apitest's source and of each plug-in; None for one that is missing. A version number would hide edits."""
    source = xxhash.xxh3_64()
    for path in sorted(Path(apitest.__file__).parent.rglob("*.py")):
        source.update(path.read_bytes())
    found = {name: xxhash.xxh3_64_hexdigest(Path(name).read_bytes()) for name in plugins if Path(name).is_file()}
    return {"apitest": source.hexdigest(), **dict.fromkeys(plugins), **found}


class Node:
    """`run` is called from several of the actor's threads at once."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()

    def digests(self, plugins: tuple[str, ...]) -> dict[str, str | None]:
        return code_digests(plugins)

    def open(self, settings: Settings, capacity: Capacity, expected_jobs: int) -> NodeFacts:
        # The run's flags are the coordinator's, whatever the node was started with.
        for name in [name for name in os.environ if name.startswith("FLAGS_")]:
            del os.environ[name]
        os.environ.update(settings.flags)
        # The coordinator has loaded them within the run's own limit.
        discover_plugins(settings.plugins, START_SECONDS)
        self._pool = pool = self._cleanup.enter_context(open_pool(settings, capacity, expected_jobs))
        return NodeFacts(pool.describe_build(), pool.workers, pool.memory_budget, pool.card_memory_budget)

    def run(self, batch: list[Job]) -> list[Result]:
        return [result for _, results in self._pool.run([batch]) for result in results]

    def close(self) -> None:
        self._cleanup.close()
