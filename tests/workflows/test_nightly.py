"""The nightly workflow's own commands on the installed Paddle, and the indexes and artifacts that it reads."""

import json
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from apitest.builds import NEW_CASES, install
from apitest.builds.index import list_versions
from apitest.builds.lookup import nightly_builds, resolve_build
from apitest.builds.pythons import pythons_for
from apitest.builds.runtimes import Runner, Runtime
from apitest.builds.schema import load_matrix
from apitest.core.errors import Exit, IncompleteError, UsageError
from apitest.workflows.matrix import jobs
from apitest.workflows.matrix.folder import baseline_of, report_folder, save_for_later
from apitest.workflows.matrix.github import fetch_last_night
from apitest.workflows.matrix.listing import print_plan
from apitest.workflows.matrix.plan import load_plan, save_plan
from apitest.workflows.matrix.request import Request
from tests.command_line import ROOT, apitest, case_file, make_run, result, stored, unary
from tests.matrix_files import request, serving

WORKFLOW = yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text())
CASES = [unary(api) for api in ("abs", "exp", "sin", "cos", "tanh", "ceil", "floor", "erf")]
MATRIX = f"""\
version: 1
reference: {{torch: 2.13.0, numpy: 2.2.6}}
builds:
  release-cpu: {{python: {sys.executable}}}
  develop-cpu: {{python: {sys.executable}}}
compare:
  - {{base: release-cpu, head: develop-cpu}}
cells:
  - builds: [release-cpu, develop-cpu]
    modes: accuracy
    sources: cases.txt
    options: {{workers: 1}}
    include:
      - {{build: develop-cpu, mode: accuracy, shards: 2, env: {{PYTHONPATH: fault}}}}
"""
# In develop alone, paddle.abs is wrong.
FAULT = """
import sys
if "forkserver" in " ".join(sys.orig_argv):
    import paddle
    paddle.abs = lambda x, real=paddle.abs: real(x) + 1
"""


def step(job, name, folder, **variables):
    (found,) = (each for each in WORKFLOW["jobs"][job]["steps"] if each.get("name", "").startswith(name))
    environment = {**os.environ, **dict.fromkeys(found.get("env", {}), ""), **variables}
    command = ["bash", "-e", "-c", found["run"]]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=400)


def report(folder):
    return step("report", "Merge", folder, GITHUB_STEP_SUMMARY="step-summary.md")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """After the plan and all its jobs."""
    folder = tmp_path_factory.mktemp("checkout")
    (folder / ".venv").symlink_to(sys.prefix)
    (folder / "matrix.yaml").write_text(MATRIX)
    (folder / "fault").mkdir()
    (folder / "fault/sitecustomize.py").write_text(FAULT)
    case_file(folder / "cases.txt", CASES)
    planned = step("plan", "Plan", folder, DEVICES="cpu,", DEVICE="cpu", GITHUB_OUTPUT="output")
    assert planned.returncode == 0, planned.stderr
    ids = [job["id"] for job in json.loads((folder / "output").read_text().removeprefix("matrix="))["include"]]
    assert ids == ["release-cpu.accuracy", "develop-cpu.accuracy.1of2", "develop-cpu.accuracy.2of2"]
    for name, job in [("Build", ids[0]), *(("Run", job) for job in ids)]:
        finished = step("cell", name, folder, JOB=job)
        assert finished.returncode == 0, finished.stderr
    return folder


@pytest.fixture
def tonight(checkout, tmp_path):
    return Path(shutil.copytree(checkout, tmp_path / "copy", symlinks=True))


def test_the_shards_are_merged_and_a_regression_fails_the_night(tonight):
    finished = report(tonight)
    assert finished.returncode == 1, finished.stderr
    results = stored(tonight / "reports/night/develop-cpu.accuracy")
    assert {case: str(result.status) for case, result in results.items()} == {
        **dict.fromkeys(CASES, "pass"),
        unary("abs"): "mismatch",
    }
    assert "paddle.abs" in (tonight / "step-summary.md").read_text()
    assert "develop-cpu.accuracy" in (tonight / "reports/night/report.html").read_text()
    assert stored(tonight / "reports/complete-night/develop-cpu.accuracy").keys() == results.keys()

    (tonight / "reports/complete-night").rename(tonight / "reports/last-night")
    assert report(tonight).returncode == 1
    assert "still open" in (tonight / "reports/night/summary.md").read_text().lower()


def test_a_head_takes_its_bases_run_as_its_baseline_or_else_its_own_last_one(tonight):
    night, kept = tonight / "reports/night", tonight / "kept"
    assert all("release-cpu.accuracy spared" in path.read_text() for path in night.glob("develop*/log.txt"))
    base, head, _ = load_plan(night).jobs()
    make_run(kept / "develop-cpu.accuracy", [])
    assert (baseline_of(base, night, kept), baseline_of(head, night, kept)) == (None, night / base.id)
    shutil.rmtree(night / base.id)
    assert baseline_of(head, night, kept) == kept / "develop-cpu.accuracy"


def test_a_missing_shard_fails_the_night_and_its_cell_keeps_the_earlier_baseline(tonight):
    (shard,) = (path for path in tonight.glob("reports/night/*of2") if unary("abs") in stored(path))
    shutil.rmtree(shard)
    assert report(tonight).returncode == 3
    assert f"shard {shard.name[-4]} of 2 is missing" in (tonight / "step-summary.md").read_text()
    kept = tonight / "reports/complete-night"
    assert [path.name for path in kept.iterdir() if path.is_dir()] == ["release-cpu.accuracy"]

    for cell in ("release-cpu.accuracy", "develop-cpu.accuracy"):
        shutil.rmtree(kept / cell, ignore_errors=True)
        make_run(kept / cell, [result(unary("log"), "pass")])
    assert report_folder(tonight / "reports/night", last_night=kept, keep=kept) == 3
    assert stored(kept / "release-cpu.accuracy").keys() == set(CASES)
    assert stored(kept / "develop-cpu.accuracy").keys() == {unary("log")}


def test_a_job_that_fails_leaves_its_reason_for_the_report(tonight):
    (tonight / "cases.txt").unlink()
    assert step("cell", "Run", tonight, JOB="release-cpu.accuracy").returncode == 2
    report(tonight)
    assert "no such file" in (tonight / "step-summary.md").read_text()


def test_a_cell_that_checked_nothing_is_not_green(tmp_path):
    save_plan(request(tmp_path, "  - {builds: [old, new], modes: accuracy}\n").plan(), tmp_path)
    for build in ("old", "new"):
        make_run(tmp_path / f"{build}.accuracy", [result(unary("abs"), "unsupported")])
    finished = apitest("matrix", "report", tmp_path, "--keep", tmp_path / "kept")
    assert (finished.returncode, "no case was checked" in finished.stdout) == (3, True), finished.stderr
    assert not (tmp_path / "kept").exists()


def test_keeping_a_night_never_replaces_other_files(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.json").write_text("{}")
    for target in (tmp_path / "mine", tmp_path / "mine/notes.json", tmp_path):
        with pytest.raises(UsageError, match="would replace"):
            save_for_later([], tmp_path / "night", target)
    assert (tmp_path / "mine/notes.json").exists()


def test_cases_are_made_for_the_apis_that_the_base_lacks(tmp_path):
    from apitest.cases.catalog import public_apis

    new = {"paddle.sinc", "paddle.Tensor.sinc_"}
    case_file(tmp_path / "base-apis.txt", set(public_apis()) - new)
    finished = apitest("matrix", "apis", "--new", "--out", tmp_path)
    assert "2 new APIs" in finished.stderr
    cases = (tmp_path / NEW_CASES).read_text().splitlines()
    assert {case.partition("(")[0] for case in cases} == new
    assert len(cases) > 10


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Puts empty files with wheels' names on a mirror of Paddle's CPU nightlies."""
    page = tmp_path / "nightly/cpu/paddlepaddle"
    page.mkdir(parents=True)

    def publisher(version, tags=f"cp3{sys.version_info.minor}-none-any"):
        (page / f"paddlepaddle-{version}-{tags}.whl").touch()

    with serving(tmp_path) as address:
        monkeypatch.setenv("APITEST_PADDLE_MIRROR", address)
        yield publisher


def test_develop_is_the_newest_nightly_for_this_python(publish):
    matrix = load_matrix(ROOT / "matrix.yaml")
    versions = ["3.4.0.dev20260109", "3.4.0.dev20260110", "3.10.0.dev20260111"]
    for version in versions[:2]:
        publish(version)
    publish("3.4.0.dev20260112", "cp27-none-win_amd64")
    assert resolve_build("develop-cpu", matrix).paddle == f"paddlepaddle=={versions[1]}"
    publish(versions[2])
    assert resolve_build("develop-cpu", matrix).version == versions[2]
    assert [build.name for build in nightly_builds(matrix)] == versions
    with pytest.raises(IncompleteError, match=r"has no 3\.4\.0\.dev20250101; its newest are"):
        install.require_on_index(resolve_build("3.4.0.dev20250101", matrix))


def test_a_plan_takes_develops_newest_nightly_for_the_images_python(publish, tmp_path):
    linux = f"linux_{platform.machine()}"
    publish("3.4.0.dev20260109", f"cp310-cp310-{linux}")
    publish("3.4.0.dev20260110", f"cp312-cp312-{linux}")
    publish("3.4.0.dev20260111", f"cp311-cp311-{linux}")
    publish("3.4.0.dev20260112", "cp312-cp312-win_amd64")
    publish("3.4.0.post20260113+0fbc62db73b", "py3-none-any")
    text = (ROOT / "matrix.yaml").read_text().replace("  cpu:\n", "  cpu:\n    python: 3.12\n")
    print_plan(request(tmp_path, "", text.partition("cells:")[0] + "cells: [{builds: develop-cpu, modes: stable}]"), False, tmp_path)  # fmt: skip
    assert load_plan(tmp_path).builds["develop-cpu"].paddle == "3.4.0.dev20260110"
    matrix = load_matrix(ROOT / "matrix.yaml")
    assert [matrix.image_python(device) for device in ("gpu", "xpu")] == ["3.11", "3.10"]
    assert pythons_for(resolve_build("3.4.0.dev20260109", matrix)) == ["3.10"]
    install.require_on_index(branch := resolve_build("3.4.0.post20260113", matrix))
    assert "/nightly/" in branch.index


def test_pip_takes_a_nightly_from_its_index_alone(publish):
    """pip's own index has a 3.3.1 that would install, and the mirror's is an empty file."""
    publish("3.3.1")
    build = resolve_build("develop-cpu", load_matrix(ROOT / "matrix.yaml"))
    with pytest.raises(IncompleteError, match=r"(?i)invalid|zip"):
        install.pip_install(build, Path(sys.executable), [*install.paddle_steps(build)[0], "--dry-run", "-I"])


def test_an_unreachable_index_is_an_error_and_nothing_is_installed(tmp_path):
    with serving(tmp_path) as address, pytest.raises(IncompleteError, match=r"cannot reach http://127.*HTTP 404"):
        list_versions(address.replace("//", "//user:secret@"), "paddlepaddle")
    variables = {"APITEST_PADDLE_MIRROR": address, "APITEST_CACHE": str(tmp_path / "cache")}
    arguments = ["--only=develop-cpu.onnx", "--runtime=venv", "--allow-findings", "--out", tmp_path / "night"]
    finished = apitest("matrix", "run", *arguments, env=variables)
    assert finished.returncode == 3
    assert f"cannot find the newest nightly for develop-cpu: cannot reach {address}" in finished.stderr
    assert not (tmp_path / "cache").exists()


def test_a_mode_brings_the_packages_that_fit_the_build():
    matrix = load_matrix(ROOT / "matrix.yaml")
    for version, exporter in (("2.6.2", "paddle2onnx==1.3.1"), ("3.0.0", "paddle2onnx==2.1.0")):
        build = resolve_build(version, matrix)
        assert exporter in install.with_versions(build.for_mode("onnx").requirements, build.version)
        assert replace(build.for_mode("onnx"), requirements=()) == build.for_mode("accuracy")


def test_the_last_night_comes_only_from_the_repositorys_own_branch(tmp_path, monkeypatch):
    listing = tmp_path / "repos/paddle/apitest/actions/artifacts"
    listing.parent.mkdir(parents=True)
    with serving(tmp_path) as address:
        artifacts = []
        for day, (name, branch, origin, expired) in enumerate(
            [("older", "main", 1, False), ("right", "main", 1, False), ("fork", "main", 2, False), ("branch", "try", 1, False), ("expired", "main", 1, True)], 1
        ):  # fmt: skip
            with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
                archive.writestr("plan.json", name)
            run = {"repository_id": 1, "head_repository_id": origin, "head_branch": branch}
            facts = {"created_at": f"2026-01-0{day}T00:00:00Z", "expired": expired, "workflow_run": run}
            artifacts.append({**facts, "archive_download_url": f"{address}/{name}.zip"})
        listing.write_text(json.dumps({"artifacts": artifacts}))
        monkeypatch.setenv("GITHUB_API_URL", address)
        assert fetch_last_night("paddle/apitest", "other", tmp_path / "night") is None
        assert fetch_last_night("paddle/apitest", "main", tmp_path / "night") == "2026-01-02T00:00:00Z"
    assert (tmp_path / "night/plan.json").read_text() == "right"


def test_runners_are_pinned_and_a_cancel_reaches_apitest():
    assert not [path for path in (ROOT / "matrix.yaml", *ROOT.glob(".github/*/*")) if "-latest" in path.read_text()]
    commands = [each["run"] for each in WORKFLOW["jobs"]["cell"]["steps"] if "--plan" in each.get("run", "")]
    assert [command.split()[0] for command in commands] == ["exec", "exec"]


@pytest.mark.parametrize("commands", [[None], [["old.accuracy"], ["new.accuracy"]]])
def test_a_head_gets_its_base_whatever_the_files_order_and_from_an_earlier_command(tmp_path, monkeypatch, commands):
    baselines = {}

    def launch(arguments, *_):
        flags = dict(argument.partition("=")[::2] for argument in arguments)
        out = make_run(Path(flags["--out"]), [result(unary("abs"), "pass")])
        baselines[out.name] = Path(flags.get("--baseline", "")).name
        return Exit.CLEAN

    monkeypatch.setattr(Runtime, "prepare", lambda *_: [Runner("build", "", launch)])
    monkeypatch.setattr(jobs, "report_folder", lambda folder: None)
    for only in commands:
        asked = request(tmp_path, "  - {builds: [new, old], modes: accuracy, shards: 2}\n", only=only)
        assert jobs.run_jobs(asked, None, tmp_path / "night", "venv", dry_run=False) is Exit.CLEAN
    assert baselines == {
        **{f"old.accuracy.{shard}of2": "" for shard in (1, 2)},
        **{f"new.accuracy.{shard}of2": f"old.accuracy.{shard}of2" for shard in (1, 2)},
    }


def test_the_jobs_of_a_saved_plan_wait_for_torchs_index_so_that_their_shards_merge(tmp_path, monkeypatch):
    steps = []

    def prepare(self, builds, *_):
        steps.append(install.torch_steps(*builds)[0])
        return [Runner("build", "", None)]

    monkeypatch.setenv("APITEST_TORCH_INDEX", "slow")
    monkeypatch.setattr(install, "is_reachable", lambda index, is_patient: is_patient)
    monkeypatch.setattr(Runtime, "prepare", prepare)
    alone = request(tmp_path, "  - {builds: new, modes: accuracy, shards: 2}\n")
    save_plan(alone.plan(), tmp_path)
    for asked in (alone, Request(None, saved=tmp_path)):
        jobs.prepare_builds(asked, "venv", prune=False, dry_run=False)
    assert steps == [["torch==2.13.0"], ["--index-url=slow", "torch==2.13.0"]]
