"""`--ray`, on real Ray nodes that listen on loopback only."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

from apitest.core.errors import IncompleteError
from apitest.results.store import read_store
from tests.command_line import COMMAND, ROOT, apitest, case_file, stored, unary
from tests.loopback_ray import LOCAL_ONLY, loopback_cluster, node_options

# Imported by each Python process of a node. In its fork server, it changes the node's Paddle.
NODE_FAULTS = """
import itertools, os, pathlib, sys, time
if "multiprocessing.forkserver" in " ".join(sys.orig_argv):
    import paddle
    if os.environ.get("OTHER_COMMIT"):
        paddle.version.commit = os.environ["OTHER_COMMIT"]
    if marker := os.environ.get("STALL_MARKER"):
        real, calls = paddle.abs, itertools.count()
        def stalling(x):
            # Within a node's first batch: a slow node may get no more than its first two.
            if next(calls) == 20:
                pathlib.Path(marker).write_text(str(os.getpid()))
                time.sleep(3600)
            return real(x)
        paddle.abs = stalling
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its head has a Kunlun card, and empties CUDA_VISIBLE_DEVICES as Ray did before April 2026."""
    tool = tmp_path_factory.mktemp("tools") / "xpu-smi"
    tool.write_text("#!/bin/sh\necho '|  3 | 0000:b1:00.0 | R200 | 384 / 16384 MB |'\n")
    tool.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(tool.parent), prepend=":")
        patch.setenv("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "1")
        with loopback_cluster() as nodes:
            yield nodes


def add_faulty_node(cluster, folder, **variables):
    (folder / "sitecustomize.py").write_text(NODE_FAULTS)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {**variables, "PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}.items():
            patch.setenv(name, str(value))
        return cluster.add_node(**node_options())


@pytest.fixture
def add_node(cluster, tmp_path):
    yield partial(add_faulty_node, cluster, tmp_path)
    for node in list(cluster.worker_nodes):
        cluster.remove_node(node)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def comparable(folder):
    return {case: replace(result, seconds=0, detail="") for case, result in stored(folder).items()}


def test_with_one_of_two_nodes_killed_the_results_equal_a_local_run(cluster, add_node, tmp_path):
    crash = 'paddle.Tensor.__getitem__(Tensor([3, 4],"float32"), tuple(slice(None,None,-1),list[2,0,],), )'
    cases = case_file(tmp_path / "cases.txt", [crash, "paddle.abs(?", *(unary("abs", n) for n in range(600))])
    arguments = ["run", str(cases), "--mode", "paddle-only", "--workers", "1", "--timeout", "600", "--out"]
    marker = tmp_path / "stalled"
    doomed = add_node(STALL_MARKER=marker)
    command = [*COMMAND, *arguments, str(tmp_path / "ray"), "--ray", cluster.address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, cwd=ROOT) as run:
        try:
            wait_until(lambda: (marker.exists() and marker.read_text()) or run.poll() is not None)
            assert run.poll() is None, run.stderr.read()
            worker = psutil.Process(int(marker.read_text()))
            cluster.remove_node(doomed, allow_graceful=False)
            errors = run.communicate(timeout=300)[1]
        finally:
            run.kill()
    assert (run.returncode, errors.count("lost the node")) == (1, 1), errors
    assert apitest(*arguments, tmp_path / "local").returncode == 1
    assert len(stored(tmp_path / "ray")) == 602
    assert comparable(tmp_path / "ray") == comparable(tmp_path / "local")
    with read_store(tmp_path / "ray") as on_ray, read_store(tmp_path / "local") as local:
        (loss,) = on_ray.provenance.losses
        assert loss.startswith("lost the node")
        assert replace(on_ray.provenance, losses=[]) == local.provenance
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


@contextmanager
def stalled_run(cluster, folder):
    """A run that has stored some results and waits for a node that will never answer."""
    cases = case_file(folder / "cases.txt", [unary("abs", n) for n in range(600)])
    marker = folder / "stalled"
    add_faulty_node(cluster, folder, STALL_MARKER=marker)
    arguments = ["run", str(cases), "--mode", "paddle-only", "--workers", "1", "--timeout", "600"]
    arguments += ["--out", str(folder / "run")]
    command = [*COMMAND, *arguments, "--ray", cluster.address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, cwd=ROOT) as run:
        try:
            wait_until(lambda: (marker.exists() and stored(folder / "run")) or run.poll() is not None)
            assert run.poll() is None, run.stderr.read()
            yield run, arguments
        finally:
            run.kill()


def test_a_run_that_loses_its_head_is_incomplete_and_resumes(tmp_path):
    with (
        loopback_cluster(gcs_rpc_server_reconnect_timeout_s=3) as cluster,
        stalled_run(cluster, tmp_path) as (run, arguments),
    ):
        cluster.head_node.kill_gcs_server()
        errors = run.communicate(timeout=300)[1]
    assert run.returncode == 3, errors
    assert "resumes" in errors.splitlines()[-1]
    assert apitest(*arguments).returncode == 0
    assert len(stored(tmp_path / "run")) == 600


def test_a_killed_coordinator_leaves_no_process(cluster, add_node, tmp_path):
    with stalled_run(cluster, tmp_path) as (run, _):
        left = [psutil.Process(int((tmp_path / "stalled").read_text())), *psutil.Process(run.pid).children()]
        run.send_signal(signal.SIGKILL)
        wait_until(lambda: not any(item.is_running() and item.status() != psutil.STATUS_ZOMBIE for item in left))
    assert len(left) == 2


def test_a_node_finds_the_cards_that_ray_does_not_know(cluster):
    code = f"from apitest.engine.cluster import *; open_cluster({cluster.address!r}, Settings(device='xpu'), Capacity(card_ids=(5,)), 1).__enter__()"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT, timeout=300)
    assert "there is no card 5; the visible cards are 3" in finished.stderr


def test_a_node_with_another_build_is_refused(cluster, add_node, tmp_path):
    add_node(OTHER_COMMIT="0123abcd")
    refused = apitest("run", "--case", unary("abs"), "--mode", "paddle-only", "--ray", cluster.address)
    assert refused.returncode == 2
    assert "has another build" in refused.stderr
    assert "0123abcd" in refused.stderr


@pytest.mark.parametrize(("nodes", "finished", "cause"), [(3, 5, "1 cases were on two nodes"), (2, 0, "every node was lost")])  # fmt: skip
def test_a_batch_that_takes_its_node_with_it_is_tried_twice_and_no_more(monkeypatch, nodes, finished, cause):
    from apitest.engine import cluster as spreading
    from apitest.engine.node import NodeFacts

    def answer(batch):
        if batch[0] == "deadly":
            tries.append(batch)
            raise spreading.ray.exceptions.RayError("it died")
        return []

    tries, done = [], []
    monkeypatch.setattr(spreading.ray, "wait", lambda calls: (sorted(calls)[:1], None))
    monkeypatch.setattr(spreading.ray, "get", answer)
    actor = SimpleNamespace(run=SimpleNamespace(remote=tuple))
    joined = [spreading.RayNode(str(number), actor, NodeFacts(None, 1, 1, None)) for number in range(nodes)]
    batches = [["deadly"], *([f"sound {number}"] for number in range(finished))]
    with pytest.raises(IncompleteError, match=cause):
        done.extend(spreading.Cluster(joined).run(batches))
    assert (len(tries), len(done)) == (2, finished)


def test_single_batches_spread_over_the_nodes_and_a_lost_one_stays_out(monkeypatch):
    from apitest.engine import cluster as spreading
    from apitest.engine.node import NodeFacts

    def answer(name):
        asked.append(name)
        if name == "lost":
            raise spreading.ray.exceptions.RayError("it died")
        return []

    def node(name):
        actor = SimpleNamespace(run=SimpleNamespace(remote=lambda batch: name))
        return spreading.RayNode(name, actor, NodeFacts(None, 1, 1, None))

    asked = []
    monkeypatch.setattr(spreading.ray, "wait", lambda calls: (calls[:1], None))
    monkeypatch.setattr(spreading.ray, "get", answer)
    nodes = spreading.Cluster([node("lost"), node("a"), node("b")])
    assert [len(list(nodes.run([["job"]]))) for _ in range(6)] == [1] * 6
    assert (set(asked), asked.count("lost"), len(nodes.losses())) == ({"lost", "a", "b"}, 1, 1)


def test_a_wrong_address_is_a_clear_error():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        finished = apitest("run", "--case", unary("abs"), "--ray", address, env=LOCAL_ONLY)
    assert finished.returncode == 3
    assert f"no Ray cluster answers at {address}" in finished.stderr
