"""Spreading batches over the nodes of a Ray cluster."""

import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ray

from apitest.core.errors import IncompleteError
from apitest.core.result import Result
from apitest.core.settings import Capacity, Settings
from apitest.engine.job import Job
from apitest.engine.ray_nodes import BATCHES_PER_WORKER, RayNode, connect, first_line, start_nodes
from apitest.results.provenance import Provenance, joint_hardware


class Cluster:
    """Stands in for a `Pool`."""

    def __init__(self, nodes: list[RayNode]) -> None:
        self._nodes = nodes
        self._losses: list[str] = []
        facts = [node.facts for node in nodes]
        self.workers = sum(own.workers for own in facts)
        # The smallest node's, so that no result depends on where its case ran.
        self.memory_budget = min(own.memory_budget for own in facts)
        cards = [own.card_memory_budget for own in facts if own.card_memory_budget is not None]
        self.card_memory_budget: int | None = min(cards, default=None)

    def losses(self) -> list[str]:
        return self._losses

    def describe_build(self) -> Provenance:
        builds = [node.facts.build for node in self._nodes]
        return replace(builds[0], hardware=joint_hardware(build.hardware for build in builds))

    def run(self, batches: Iterable[list[Job]]) -> Iterator[tuple[list[Job], list[Result]]]:
        """A lost node's batches get one more try. A second loss may be their doing, and must not spread."""
        alive = list(self._nodes)
        running: dict[Any, tuple[RayNode, list[Job], bool]] = {}
        load: Counter[RayNode] = Counter()
        retries: deque[list[Job]] = deque()
        remaining = iter(batches)
        abandoned = 0
        while alive:
            node = min(alive, key=lambda other: load[other] / other.facts.workers)
            has_room = load[node] < BATCHES_PER_WORKER * node.facts.workers
            is_retry = bool(retries)
            if has_room and (batch := retries.popleft() if is_retry else next(remaining, None)) is not None:
                running[node.actor.run.remote(batch)] = node, batch, is_retry
                load[node] += 1
                continue
            if not running:
                break
            (answer,), _ = ray.wait(list(running))
            node, batch, is_retry = running.pop(answer)
            load[node] -= 1
            try:
                results = ray.get(answer)
            except ray.exceptions.RayError as error:
                if node in alive:
                    alive.remove(node)
                    self._losses.append(f"lost the node {node.name}: {first_line(error)}")
                    print(f"apitest: {self._losses[-1]}", file=sys.stderr, flush=True)
                if is_retry:
                    abandoned += len(batch)
                else:
                    retries.append(batch)
            else:
                yield batch, results
        if not alive or abandoned:
            cause = f"{abandoned:,} cases were on two nodes that were lost" if alive else "every node was lost"
            raise IncompleteError(f"{cause}; the results so far are kept, and running again with this --out resumes")


@contextmanager
def open_cluster(address: str, settings: Settings, capacity: Capacity, expected_jobs: int) -> Iterator[Cluster]:
    """`capacity` holds for each node. Ray ends the actors if this process dies, and their workers die with them."""
    with connect(address), start_nodes(settings, capacity, expected_jobs) as nodes:
        yield Cluster(nodes)
