"""The Docker runtime on a real engine: `APITEST_TEST_DOCKER=1 tools/with-docker nox -s tests`."""

import json
import os
import shutil
import signal
import subprocess
import time
from unittest.mock import MagicMock

import pytest

from apitest.builds import image
from apitest.builds.container import connect, container_options, run_apitest
from apitest.builds.leftovers import owning, remove_leftovers
from apitest.builds.lookup import resolve_build
from apitest.builds.schema import DeviceEntry, load_matrix
from tests.command_line import COMMAND, ROOT, apitest, case_file, stored, unary

needs_engine = pytest.mark.skipif(not os.environ.get("APITEST_TEST_DOCKER"), reason="it builds a 2 GB image")
CELL = ["matrix", "run", "--only=release-cpu.accuracy", "--shards=1", "--workers=1"]
WHERE = 'paddle.where(Tensor([8],"bool"), Tensor([8],"float64"), 0.1, )'
MATRIX = load_matrix(ROOT / "matrix.yaml")


def test_inputs_are_mounted_read_only_and_outputs_are_made_by_the_caller(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("APITEST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("FLAGS_use_stride_kernel", "0")
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    for folder in ("op", "cases"):
        (tmp_path / folder).mkdir()
    (tmp_path / "op/plugin.py").touch()
    (tmp_path / "cases/link.txt").symlink_to(case_file(tmp_path / "linked.txt", [unary("abs")]))
    case_file(tmp_path / "one.txt", [unary("abs")])
    arguments = ["run", "--plugin=op/plugin.py", "--out=runs/today", "--", "smoke", "cases", "o*.txt"]

    options = container_options("cpu", DeviceEntry(memory="3G"), arguments, {"GLOG_v": "1"})

    mounts = {os.path.relpath(mount["Source"]): mount["ReadOnly"] for mount in options["mounts"]}
    read_only = dict.fromkeys(["op", "cases", "linked.txt", "one.txt"], True)
    assert mounts == {**read_only, "runs/today": False, "cache/containers": False}
    assert (tmp_path / "runs/today").is_dir()
    assert {"FLAGS_use_stride_kernel", "GLOG_v"} <= options["environment"].keys()
    assert "GITHUB_TOKEN" not in options["environment"]


def test_docker_is_never_swapped_for_a_venv_when_it_is_asked_for(tmp_path):
    variables = {"DOCKER_HOST": f"unix://{tmp_path}/absent.sock", "APITEST_CACHE": str(tmp_path / "cache")}
    finished = apitest(*CELL, "--runtime=docker", "--out", tmp_path / "out", "smoke", env=variables)
    assert finished.returncode == 3
    assert "no Docker engine answers" in finished.stderr
    assert not (tmp_path / "cache").exists()


def test_a_run_labels_its_container_and_first_removes_those_with_that_label(tmp_path, monkeypatch):
    monkeypatch.setenv("APITEST_CACHE", str(tmp_path))
    engine = MagicMock()
    engine.api.containers.return_value = [{"Names": ["/apitest-killed"], "Id": "left"}]
    engine.containers.create.return_value.wait.return_value = {"StatusCode": 0}
    assert run_apitest(engine, "image", "cpu", DeviceEntry(), ["doctor"], None, {}, None) == 0
    created = engine.containers.create.call_args.kwargs
    assert [engine.api.containers.call_args.kwargs["filters"]["label"]] == [*map("=".join, created["labels"].items())]
    assert [call.args[0] for call in engine.api.remove_container.call_args_list] == ["left", created["name"]]


@pytest.fixture(scope="module")
def client():
    return connect()


@pytest.fixture(scope="module")
def tag(client):
    return image.prepare(client, resolve_build("release-cpu", MATRIX), MATRIX.device("cpu"))


@needs_engine
def test_a_container_gives_the_same_bits_as_this_interpreter(tag, tmp_path):
    cases = case_file(tmp_path / "my cases.txt", [unary("exp", 100), WHERE])
    finished = apitest(*CELL, "--out", tmp_path / "matrix", cases)
    assert finished.returncode == 1, finished.stderr
    assert "runtime: docker" in finished.stderr
    assert f"reusing the image {tag}" in finished.stderr
    apitest("run", "--workers=1", "--out", tmp_path / "here", cases)
    inside, here = stored(tmp_path / "matrix/release-cpu.accuracy"), stored(tmp_path / "here")
    assert {str(result.status) for result in inside.values()} == {"pass", "imprecise"}
    assert {case: (r.status, r.inputs, r.outputs) for case, r in inside.items()} == {
        case: (r.status, r.inputs, r.outputs) for case, r in here.items()
    }
    assert {path.stat().st_uid for path in (tmp_path / "matrix").rglob("*")} == {os.getuid()}


@needs_engine
def test_a_container_is_confined_and_is_removed_on_ctrl_c(client, tag, tmp_path):
    command = [*COMMAND, *CELL, "--runtime=docker", "--out", tmp_path, "core"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        while not (running := client.containers.list(filters={"volume": f"{tmp_path}/release-cpu.accuracy"})):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert process.returncode == 3
    host = running[0].attrs["HostConfig"]
    assert (host["NetworkMode"], host["ShmSize"], host["Privileged"]) == ("none", 2 * 2**30, False)
    assert host["Memory"] > 0
    assert running[0].id not in [container.id for container in client.containers.list(all=True)]


@needs_engine
def test_a_source_edit_rebuilds_only_the_last_layers(client, tag, tmp_path):
    for name in ("apitest", "images"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "apitest/core/status.py").open("a") as source:
        source.write("# edited\n")
    arguments = ["--only=release-cpu.accuracy", "--runtime=docker", "--matrix", ROOT / "matrix.yaml"]
    finished = apitest("matrix", "build", *arguments, cwd=tmp_path)
    edited = client.images.get(finished.stdout.split()[-1])
    before, after = client.images.get(tag).attrs["RootFS"]["Layers"], edited.attrs["RootFS"]["Layers"]
    edited.remove()
    assert after[:-2] == before[:-2]
    assert after[-2] != before[-2]
    assert edited.labels["apitest.paddle"] == "paddlepaddle==3.3.1"
    assert "torch==2.13.0" in json.dumps(edited.labels)


@needs_engine
def test_only_the_containers_of_this_users_dead_commands_are_removed(client, tag, tmp_path, monkeypatch):
    def create(name, labels):
        return client.containers.create(tag, name=f"{name}-{os.getpid()}", labels=labels)

    monkeypatch.setenv("APITEST_CACHE", str(tmp_path / "another user's"))
    with owning(f"others-{os.getpid()}") as labels:
        others = create("others", labels)
    monkeypatch.setenv("APITEST_CACHE", str(tmp_path / "own"))
    with owning(f"dead-{os.getpid()}") as labels:
        dead = create("dead", labels)
    with owning(f"alive-{os.getpid()}") as labels:
        alive = create("alive", labels)
        remove_leftovers(client)
    left = {container["Id"] for container in client.api.containers(all=True)}
    for container in (others, alive):
        container.remove()
    assert [container.id in left for container in (others, dead, alive)] == [True, False, True]
