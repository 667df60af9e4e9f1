"""Three nights in a row from the steps of nightly.yml, in Docker, with releases on a loopback index as the nightlies.

One cell can never run. On the second night one job is cancelled, and another is killed outright.
Run it as `tools/with-docker python benchmarks/nights.py`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from apitest.builds.container import connect
from apitest.core.status import FINDINGS, Status
from apitest.results.store import read_store

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))
from tests import github_actions  # noqa: E402
from tests.matrix_files import serving  # noqa: E402

RELEASE, NIGHTLIES = "3.0.0", ("3.1.1", "3.2.2", "3.3.1")
CASES = [
    'paddle.abs(Tensor([3],"float32"), )',
    'paddle.gather(Tensor([3, 5],"float64"), Tensor([2],"int64"), axis=1, )',
    'paddle.cummin(Tensor([2, 0],"float32"), axis=1, )',
    'paddle.where(Tensor([8],"bool"), Tensor([8],"float64"), 0.1, )',
    'paddle.Tensor.__getitem__(Tensor([3, 4],"float32"), tuple(slice(None,None,-1),list[2,0,],), )',
]
CELLS = """
- {builds: [release-cpu, develop-cpu], modes: [accuracy, paddle-only], sources: cases.txt, options: {workers: 1}}
- {builds: develop-cpu, modes: tensorrt, sources: cases.txt, options: {workers: 1}}
- {builds: [release-cpu, develop-cpu], name: fuzz, modes: accuracy, sources: seeds.txt, fuzz: calls, vary: plain,
   options: {workers: 1, budget: 5s}}
"""
NEVER_RUNS = "develop-cpu.tensorrt"
STOPPED = {"develop-cpu.paddle-only": github_actions.cancel, "release-cpu.paddle-only": github_actions.kill}
WORKFLOW = github_actions.load("nightly.yml")
problems: list[str] = []


def expect(claim: str, got: object, expected: object) -> None:
    print(f"  {'ok   ' if got == expected else 'WRONG'} {claim}: {got}", flush=True)
    if got != expected:
        problems.append(f"{claim}: expected {expected}")


def containers() -> list[str]:
    return [found["Id"] for found in connect().api.containers(all=True, filters={"label": "apitest.owner"})]


@dataclass
class Repository:
    """With one runner, and GitHub's artifacts and Paddle's index on one loopback server."""

    folder: Path
    address: str
    kept: list[dict[str, Any]] = field(default_factory=list)

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    def check_out(self) -> None:
        """apitest is installed by the first job alone, and then stays."""
        shutil.rmtree(self.workspace / "reports", ignore_errors=True)
        if not self.workspace.exists():
            left_out = shutil.ignore_patterns(".*", "__pycache__", "reports")
            shutil.copytree(ROOT, self.workspace, ignore=left_out)
            matrix = yaml.safe_load((ROOT / "matrix.yaml").read_text())
            matrix["builds"]["release-cpu"]["paddle"], matrix["cells"] = RELEASE, yaml.safe_load(CELLS)
            # The loopback server has no torch, so it comes from pip's own index.
            matrix["reference"]["torch_index"] = f"{self.address}/torch"
            (self.workspace / "matrix.yaml").write_text(yaml.safe_dump(matrix))
            (self.workspace / "cases.txt").write_text("\n".join(CASES))
            (self.workspace / "seeds.txt").write_text(CASES[1])

    def publish(self, version: str) -> None:
        page = self.folder / "site/nightly/cpu/paddlepaddle"
        wheel = ["--python-version=3.11", "--only-binary=:all:", "--no-deps", f"paddlepaddle=={version}"]
        subprocess.run([sys.executable, "-m", "pip", "download", "-qq", f"--dest={page}", *wheel], check=True)

    def keep(self, artifact: Path) -> None:
        """Lists it as GitHub's API does."""
        number, listing = len(self.kept) + 1, self.folder / "site/repos/paddle/apitest/actions/artifacts"
        if artifact.exists():
            shutil.make_archive(str(self.folder / f"site/{number}"), "zip", artifact)
            run = {"repository_id": 1, "head_repository_id": 1, "head_branch": "main"}
            facts = {"created_at": f"2026-01-0{number}T00:00:00Z", "expired": False, "workflow_run": run}
            self.kept.append({**facts, "archive_download_url": f"{self.address}/{number}.zip"})
        listing.parent.mkdir(parents=True, exist_ok=True)
        listing.write_text(json.dumps({"artifacts": self.kept}))

    def run_job(self, name: str, artifacts: Path, row: dict[str, Any], stop: Any = None) -> github_actions.Job:
        def meddle(step: str, process: "subprocess.Popen[bytes]") -> bool:
            if is_due := bool(stop and step == "Run the cell" and connect().api.containers()):
                stop(process)
            return is_due

        stand_ins: dict[str, Callable[[], object]] = {"actions/checkout": self.check_out}
        if (self.workspace / ".venv").exists():
            stand_ins["Install apitest"] = lambda: None
        variables = {"GITHUB_API_URL": self.address, "GITHUB_REPOSITORY": "paddle/apitest", "GITHUB_REF_NAME": "main"}
        variables |= {"APITEST_CACHE": str(self.folder / "cache"), "APITEST_DOCKER_NETWORK": "host", "PYTHONPATH": ""}
        contexts = {
            "github": {"event_name": "schedule"},
            "vars": {"APITEST_PADDLE_MIRROR": self.address},
            "matrix": row,
        }
        job = github_actions.Job(
            WORKFLOW, name, self.workspace, artifacts, contexts, variables, stand_ins, meddle
        ).run()
        (self.folder / f"{artifacts.name}.{row.get('id', name)}.log").write_text(job.log)
        return job


def kept_runs(folder: Path) -> dict[str, str]:
    """The Paddle version of each cell's run."""
    versions = {}
    for path in sorted(folder.glob("*-cpu.*")):
        with read_store(path) as run:
            versions[path.name] = run.provenance.paddle
    return versions


def run_night(repository: Repository, number: int) -> None:
    version, artifacts = NIGHTLIES[number - 1], repository.folder / f"night-{number}"
    print(f"night {number}: develop is {version}", flush=True)
    repository.publish(version)
    plan = repository.run_job("plan", artifacts, {})
    if plan.result != "success":
        sys.exit(plan.log)
    stopped, ended = STOPPED if number == 2 else {}, {}
    for row in json.loads(plan.outputs["matrix"])["include"]:
        job = repository.run_job("cell", artifacts, row, stopped.get(row["id"]))
        if job.result != "success":
            ended[row["id"]] = job.statuses.get("Run the cell")
        if left := containers():
            problems.append(f"{row['id']} left the containers {left}")
    # Status 3 of a cancelled step shows that apitest got the signal, and ended by itself.
    statuses = {name: 3 if stop is github_actions.cancel else -9 for name, stop in stopped.items()}
    expect("jobs that did not succeed", ended, {NEVER_RUNS: 3, **statuses})
    expect("containers left", containers(), [])

    report = repository.run_job("report", artifacts, {})
    print(f"  {report.summary.partition(chr(10))[0]}")
    expect("the night is red", report.result, "failure")
    incomplete = {line.split()[2].rstrip(":") for line in report.summary.splitlines() if "**Incomplete:**" in line}
    expect("incomplete cells", incomplete, {NEVER_RUNS, *stopped})
    kept = {name: paddle for name, paddle in kept_runs(artifacts / "complete-night").items() if "fuzz" not in name}
    baselines = {f"release-cpu.{mode}": RELEASE for mode in ("accuracy", "paddle-only")}
    baselines |= {"develop-cpu.accuracy": version, "develop-cpu.paddle-only": NIGHTLIES[0] if stopped else version}
    expect("baselines", kept, baselines)
    expect("pages", sorted(path.name for path in artifacts.glob("report/*.html")), ["history.html", "report.html"])
    logs = [
        (artifacts / f"run-{name}/{name}/log.txt").read_text()
        for name in ("release-cpu.accuracy", "develop-cpu.accuracy")
    ]
    expect("runs that had a baseline", ["spared the reference" in log for log in logs], [number > 1] * 2)
    repository.keep(artifacts / "complete-night")


def check_history(folder: Path) -> None:
    """Sets what the last night carries against the statuses in each night's own runs."""
    expected: dict[str, list[str | None]] = {}
    for mode in ("accuracy", "paddle-only"):
        for night, build in [(1, "release"), *((number + 1, "develop") for number in range(len(NIGHTLIES)))]:
            name = f"{build}-cpu.{mode}"
            if night == 2 and name in STOPPED:
                continue
            with read_store(folder / f"night-{night}/run-{name}/{name}") as run:
                version = run.provenance.paddle
                for result in run.results():
                    if result.status in FINDINGS:
                        expected[result.id] = [expected.get(result.id, [version])[0], version, None]
                    elif result.status is Status.PASS and result.id in expected:
                        expected[result.id][2] = expected[result.id][2] or version
    command = [sys.executable, "-m", "apitest", "history", "--json", str(folder / "night-3/complete-night")]
    rows = [json.loads(line) for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines()]
    shown = {row["id"]: [row["first_seen"], row["last_seen"], row["fixed_in"]] for row in rows if row["case"] in CASES}
    print("the history:")
    expect("first seen, last seen and fixed in", shown, expected)
    expect("it has a fix", any(fixed for _, _, fixed in expected.values()), True)
    expect("it has a later finding", any(first in NIGHTLIES[1:] for first, _, _ in expected.values()), True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the logs and the artifacts")
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.path.abspath(out or scratch))
        (folder / "site").mkdir(parents=True)
        with serving(folder / "site") as address:
            repository = Repository(folder, address)
            repository.keep(folder / "nothing yet")
            for number in range(1, len(NIGHTLIES) + 1):
                run_night(repository, number)
        check_history(folder)
        plans = [json.loads(path.read_bytes()) for path in folder.glob("night-*/plan/plan.json")]
        expect("different seeds", len({plan["seed"] for plan in plans}), len(NIGHTLIES))
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
