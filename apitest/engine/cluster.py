"""Spreading batches over the nodes of a Ray cluster, and refusing nodes that would test something else."""

import itertools
import logging
import os
import signal
import socket
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from apitest.core.errors import ApitestError, IncompleteError, UsageError
from apitest.core.result import Result
from apitest.core.settings import Capacity, Settings
from apitest.devices.probe import installed_commit
from apitest.engine.job import Job
from apitest.engine.launching import can_fork
from apitest.engine.node import Node, NodeFacts, code_digests
from apitest.results.provenance import Provenance, joint_hardware

# One running and one waiting, so that no worker idles while an answer travels.
_BATCHES_PER_WORKER = 2
_MOST_WORKERS = 1024
_CONNECT_SECONDS = 10
_PLACEMENT_SECONDS = 120
_CLOSE_SECONDS = 20
# Older releases of Ray empty these for an actor that reserves no such card. Kunlun's runtime reads CUDA's too.
_BLANKED = {"GPU": "CUDA_VISIBLE_DEVICES", "NPU": "ASCEND_RT_VISIBLE_DEVICES"}


@dataclass(frozen=True, eq=False)
class RayNode:
    name: str
    actor: Any
    facts: NodeFacts


@contextmanager
def _connect(address: str) -> Iterator[None]:
    if address != "auto":
        _require_listening(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise IncompleteError(f"cannot join the Ray cluster at {address}: {_first_line(error)}") from None
    # Ray puts in a handler of its own.
    signal.signal(signal.SIGTERM, on_termination)
    try:
        yield
    finally:
        ray.shutdown()


def _require_listening(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise UsageError(f"--ray takes HOST:PORT, ray://HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise IncompleteError(f"no Ray cluster answers at {address}: {error.strerror or error}") from None


@contextmanager
def _start_nodes(settings: Settings, capacity: Capacity, expected_jobs: int) -> Iterator[list[RayNode]]:
    started = dict(_start_actors(settings, capacity))
    try:
        own = code_digests(settings.plugins)
        asked = {name: actor.digests.remote(settings.plugins) for name, (actor, _) in started.items()}
        ready, _ = ray.wait(list(asked.values()), num_returns=len(asked), timeout=_PLACEMENT_SECONDS)
        opening = {}
        for name, (actor, share) in started.items():
            if asked[name] not in ready:
                print(f"apitest: the node {name} is busy with other work, and is left out", file=sys.stderr)
                ray.kill(actor)
                continue
            for code, digest in _answer(name, asked[name]).items():
                if digest != own[code]:
                    raise UsageError(f"the node {name} has {'another' if digest else 'no'} copy of {code}")
            opening[name] = actor, actor.open.remote(settings, share, expected_jobs)
        nodes = [RayNode(name, actor, _answer(name, facts)) for name, (actor, facts) in opening.items()]
        if not nodes:
            raise IncompleteError("no node of the cluster is free")
        _refuse_other_builds(nodes)
        for node in nodes:
            print(f"node {node.name}: {node.facts.workers} at a time", file=sys.stderr, flush=True)
        yield nodes
    finally:
        closing = [actor.close.remote() for actor, _ in started.values()]
        ray.wait(closing, num_returns=len(closing), timeout=_CLOSE_SECONDS)


def _start_actors(settings: Settings, capacity: Capacity) -> list[tuple[str, tuple[Any, Capacity]]]:
    """An actor on each node that has the device. It reserves what it uses, so Ray shows it just those cards."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    card = settings.device.upper()
    # Ray does not know every kind of card. Then each node finds its own.
    has_cards = card != "CPU" and any(card in node["Resources"] for node in nodes)
    actors = []
    for node in sorted(nodes, key=lambda node: (node["NodeManagerAddress"], node["NodeID"])):
        cores, cards = int(node["Resources"]["CPU"]), int(node["Resources"].get(card, 0))
        options: dict[str, Any] = {"num_cpus": min(cores, (capacity.workers or cores) * settings.threads)}
        if has_cards:
            if not cards:
                continue
            cards = cards if capacity.card_ids else min(cards, capacity.cards or cards)
            options |= {"num_gpus": cards} if card == "GPU" else {"resources": {card: cards}}
        if not can_fork(settings):
            reserved = card if has_cards else None
            kept = {f"RAY_EXPERIMENTAL_NOSET_{name}": "1" for kind, name in _BLANKED.items() if kind != reserved}
            options["runtime_env"] = {"env_vars": kept}
        actor = ray.remote(Node).options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            max_concurrency=_BATCHES_PER_WORKER * _MOST_WORKERS,
            **options,
        )
        workers = capacity.workers or (max(1, cores // settings.threads) if card == "CPU" else None)
        name = f"{node['NodeManagerAddress']} ({node['NodeID'][:8]})"
        actors.append((name, (actor.remote(), replace(capacity, workers=workers))))
    if not actors:
        raise IncompleteError("the cluster has no node with a CPU to offer")
    return actors


def _answer(name: str, call: Any) -> Any:
    try:
        return ray.get(call)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, ApitestError):
            raise type(cause)(f"on the node {name}: {cause}") from None
        reason = str(error).strip().splitlines()[-1]
        raise IncompleteError(f"apitest does not start on the node {name}: {reason}") from None


def _refuse_other_builds(nodes: list[RayNode]) -> None:
    first, build = nodes[0].name, nodes[0].facts.build
    for node in nodes[1:]:
        if conflicts := build.conflicts_with(node.facts.build):
            raise UsageError(f"the node {node.name} has another build than {first}: its {'; its '.join(conflicts)}")
    # A Paddle beside the coordinator is the one that the user means.
    if (commit := installed_commit()) and commit != build.paddle_commit:
        raise UsageError(f"the nodes have {build.title}, not the build that is installed here ({commit[:8]})")


def _first_line(error: Exception) -> str:
    return str(getattr(error, "cause", None) or error).strip().partition("\n")[0]


class Cluster:
    """Stands in for a `Pool`."""

    def __init__(self, nodes: list[RayNode]) -> None:
        self._nodes = nodes
        self._losses: dict[RayNode, str] = {}
        self._calls = itertools.count()
        facts = [node.facts for node in nodes]
        self.workers = sum(own.workers for own in facts)
        # The smallest node's, so that no result depends on where its case ran.
        self.memory_budget = min(own.memory_budget for own in facts)
        cards = [own.card_memory_budget for own in facts if own.card_memory_budget is not None]
        self.card_memory_budget: int | None = min(cards, default=None)

    def losses(self) -> list[str]:
        return list(self._losses.values())

    def describe_build(self) -> Provenance:
        builds = [node.facts.build for node in self._nodes]
        return replace(builds[0], hardware=joint_hardware(build.hardware for build in builds))

    def run(self, batches: Iterable[list[Job]]) -> Iterator[tuple[list[Job], list[Result]]]:
        """A lost node's batches get one more try. A second loss may be their doing, and must not spread."""
        # Each call starts at another node, so that calls from several threads do not all wait for the first.
        first = next(self._calls) % len(self._nodes)
        alive = [node for node in self._nodes[first:] + self._nodes[:first] if node not in self._losses]
        running: dict[Any, tuple[RayNode, list[Job], bool]] = {}
        load: Counter[RayNode] = Counter()
        retries: deque[list[Job]] = deque()
        remaining = iter(batches)
        abandoned = 0
        while alive:
            node = min(alive, key=lambda other: load[other] / other.facts.workers)
            has_room = load[node] < _BATCHES_PER_WORKER * node.facts.workers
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
                if node not in self._losses:
                    self._losses[node] = f"lost the node {node.name}: {_first_line(error)}"
                    print(f"apitest: {self._losses[node]}", file=sys.stderr, flush=True)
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
    with _connect(address), _start_nodes(settings, capacity, expected_jobs) as nodes:
        yield Cluster(nodes)
