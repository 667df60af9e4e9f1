"""Joining a Ray cluster, starting an engine on each node, and refusing nodes that would test something else."""

import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from apitest.core.errors import ApitestError, IncompleteError, UsageError
from apitest.core.settings import Capacity, Settings
from apitest.devices.probe import installed_commit
from apitest.engine.node import Node, NodeFacts, code_digests

# One running and one waiting, so that no worker idles while an answer travels.
BATCHES_PER_WORKER = 2
_MOST_WORKERS = 1024
_CONNECT_SECONDS = 10
_PLACEMENT_SECONDS = 120
_CLOSE_SECONDS = 20


@dataclass(frozen=True, eq=False)
class RayNode:
    name: str
    actor: Any
    facts: NodeFacts


@contextmanager
def connect(address: str) -> Iterator[None]:
    if address != "auto":
        _require_listening(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise IncompleteError(f"cannot join the Ray cluster at {address}: {first_line(error)}") from None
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
def start_nodes(settings: Settings, capacity: Capacity, expected_jobs: int) -> Iterator[list[RayNode]]:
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
        actor = ray.remote(Node).options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            max_concurrency=BATCHES_PER_WORKER * _MOST_WORKERS,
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


def first_line(error: Exception) -> str:
    return str(getattr(error, "cause", None) or error).strip().partition("\n")[0]
