"""From matrix.yaml to cells, jobs and nox sessions. Nothing here runs Paddle."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from apitest.core.errors import UsageError
from apitest.core.modes import MODES
from apitest.workflows.matrix.cells import options_of
from apitest.workflows.matrix.github import job_matrix
from apitest.workflows.matrix.jobs import commands_of
from apitest.workflows.matrix.plan import add_to_plan, load_plan, save_plan
from apitest.workflows.matrix.request import Request
from tests.command_line import ROOT, apitest
from tests.matrix_files import request

BOTH = "  - builds: [old, new]\n    modes: [accuracy, performance]\n"


def ids(items):
    return [item.id for item in items]


def shipped(**chosen):
    return Request(ROOT / "matrix.yaml", **chosen)


def test_the_shipped_matrix_compares_develop_with_release_in_every_mode():
    plan = shipped(nightly=True).plan()
    compared = [cell for cell in plan.cells if cell.base]
    assert {cell.mode for cell in compared} == set(MODES)
    assert {(cell.build, cell.base.partition(".")[0]) for cell in compared} == {
        (f"develop-{device}", f"release-{device}") for device in ("cpu", "gpu", "xpu")
    }
    for job in job_matrix(plan, plan.jobs())["include"]:
        assert ("self-hosted" in job["runner"]) == (job["device"] != "cpu")
    assert all(os.path.isfile(plugin) for cell in plan.cells for plugin in cell.plugins)


def test_a_group_is_a_product_with_exclusions_and_inclusions(tmp_path):
    cells = request(tmp_path, """\
  - builds: [old, new]
    modes: [accuracy, static]
    sources: [core, cases/mine.txt]
    flags: {use_stride_kernel: false}
    env: {GLOG_v: 1}
    options: {max-elements: 1000, amp: yes}
    exclude: [{build: old, mode: "st*"}]
    include:
      - {build: new, mode: static, shards: 3, options: {dynamic_shapes: true}}
      - {build: new, mode: device, name: fake, device: npu, vary: all}
""").cells  # fmt: skip
    assert ids(cells) == ["old.accuracy", "new.accuracy", "new.static", "new.device.on-npu.fake"]
    assert [cell.base for cell in cells] == [None, "old.accuracy", None, None]
    assert cells[0].sources == ("core", str(tmp_path / "cases/mine.txt"))
    assert cells[0].env == {"GLOG_v": "1", "FLAGS_use_stride_kernel": "false"}
    expected = ["--mode=static", "--shard=2/3", "--max-elements=1000", "--amp", "--dynamic-shapes"]
    assert options_of(cells[2], 2).as_arguments() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("  - builds: [old, neww]\n    modes: accuracy\n", ":9: cells.0.builds.1: no build is named neww; did you mean new?"),
        ("  - builds: old\n    modes:\n      - accuracy\n      - to_static\n", ":12: cells.0.modes.1: there is no mode to_static; did you mean to-static?"),
        (BOTH + "    shard: 2\n", ":11: cells.0.shard: unknown key; did you mean shards?"),
        (BOTH + "    shards: 0\n", ":11: cells.0.shards: Input should be greater than or equal to 1"),
        (BOTH + "    sources: [smok]\n", ":11: cells.0.sources.0: there is no suite or file smok; did you mean smoke?"),
        (BOTH + "    vary: plain,specail\n", ":11: cells.0.vary.1: there is no variation specail; did you mean special?"),
        (BOTH + "    options:\n      seed: 1\n      worker: 2\n", ":13: cells.0.options.worker: apitest run has no option --worker; did you mean workers?"),
        (BOTH + "    options:\n      seed: one\n", ":12: cells.0.options.seed: --seed does not take 'one'"),
        (BOTH + "    options:\n      dynamic-shapes: true\n", ":12: cells.0.options.dynamic-shapes: in old.accuracy, --dynamic-shapes is for modes"),
        (BOTH + "    options: {shard: 1/2}\n", ":11: cells.0.options.shard: this is set by the cell's own key `shards`"),
        (BOTH + "    exclude:\n      - {mode: acuracy}\n", ":12: cells.0.exclude.0: this matches no cell of its group; did you mean accuracy?"),
        (BOTH + "    name: ../up\n", ":11: cells.0.name: '../up' is not a name"),
        (BOTH + BOTH, ":11: cells.1: the cell old.accuracy is defined twice"),
        (BOTH + "    include: [{build: new, mode: accuracy, sources: core}]\n", ":11: cells.0.include.0: new.accuracy is compared with old.accuracy, so they need the same sources"),
        (BOTH + "    include: [{build: new, mode: performance, shards: 2}]\n", ":11: cells.0.include.0: new.performance shares a job with old.performance"),
        ("  - {builds: new, modes: accuracy, sources: new-apis}\n", ":9: cells.0: new-apis needs both builds of a pair"),
    ],
)  # fmt: skip
def test_a_mistake_in_a_cell_names_its_line(tmp_path, cells, message):
    with pytest.raises(UsageError) as raised:
        request(tmp_path, cells).plan()
    assert f"matrix.yaml{message}" in str(raised.value)


def test_a_performance_pair_shares_each_of_its_jobs(tmp_path):
    jobs = request(tmp_path, BOTH, shards=2).jobs()
    assert {job.id: ids(job.cells) for job in jobs} == {
        **{f"{build}.accuracy.{part}of2": [f"{build}.accuracy"] for build in ("old", "new") for part in (1, 2)},
        **{f"new.performance.{part}of2": ["old.performance", "new.performance"] for part in (1, 2)},
    }
    assert [ids(job.cells) for job in request(tmp_path, BOTH, only=["new.performance"]).jobs()] == [
        ["old.performance", "new.performance"]
    ]
    assert [ids(job.cells) for job in request(tmp_path, BOTH, only=["old.perf*"]).jobs()] == [["old.performance"]]


def test_a_memory_pair_shares_its_job(tmp_path):
    jobs = request(tmp_path, "  - builds: [old, new]\n    modes: [memory]\n").jobs()
    assert [ids(job.cells) for job in jobs] == [["old.memory", "new.memory"]]


def test_only_takes_a_cell_a_shard_or_a_build():
    assert ids(shipped(only=["release-cpu.accuracy"]).jobs()) == [f"release-cpu.accuracy.{n}of2" for n in (1, 2)]
    assert ids(shipped(only=["release-cpu.accuracy.2of2,previous-cpu"], shards=2).jobs()) == [
        "previous-cpu.accuracy.1of2",
        "previous-cpu.accuracy.2of2",
        "release-cpu.accuracy.2of2",
    ]
    with pytest.raises(UsageError, match=r"did you mean release-cpu\.onnx"):
        shipped(only=["release-cpu.onx"]).plan()
    with pytest.raises(UsageError, match="no cell is selected"):
        shipped(modes=["cinn"], devices=["cpu"]).plan()


def test_another_build_takes_the_cells_and_the_index_of_its_device():
    plan = shipped(only=["release-gpu.accuracy"], build="3.2.2").plan()
    assert ids(plan.cells) == ["3.2.2.accuracy"]
    assert plan.builds["3.2.2"].package_name == "paddlepaddle-gpu"
    assert "/stable/" in plan.builds["3.2.2"].index
    builds = shipped(use=["develop-gpu=3.3.0", "release-gpu=3.4.0.dev20260102", "develop-cpu="]).plan().builds
    assert ("/stable/" in builds["develop-gpu"].index, "/nightly/" in builds["release-gpu"].index) == (True, True)
    assert builds["develop-cpu"].paddle == "nightly"
    with pytest.raises(UsageError, match="release-gpu is a build for gpu"):
        shipped(only=["release-cpu.accuracy"], build="release-gpu").plan()


def test_sources_and_options_on_the_command_line_replace_the_cells_own(tmp_path):
    words = ["--seed", "7", "my cases.txt", "--bitwise", "--vary=all"]
    (job,) = request(tmp_path, BOTH + "    options: {seed: 1}\n", words=words, only=["old.accuracy"]).jobs()
    assert commands_of(job, ROOT.relative_to(ROOT)) == [
        "apitest run --build=old --seed=7 --vary=all --bitwise --out=old.accuracy -- 'my cases.txt'"
    ]
    with pytest.raises(UsageError, match="there is no option --sed; did you mean seed"):
        request(tmp_path, BOTH, words=["--sed=1"]).plan()


def test_a_saved_plan_needs_no_matrix_file_and_grows_with_its_folder(tmp_path):
    for name in ("new.accuracy", "old.accuracy"):
        asked = request(tmp_path, BOTH, only=[name])
        add_to_plan(asked.plan(), tmp_path / "night", asked.cells)
    (tmp_path / "matrix.yaml").unlink()
    plan = load_plan(tmp_path / "night")
    assert {cell.id: cell.base for cell in plan.cells} == {"new.accuracy": "old.accuracy", "old.accuracy": None}
    save_plan(plan.model_copy(update={"version": 2}), tmp_path / "night")
    with pytest.raises(UsageError, match="newer than this apitest reads"):
        load_plan(tmp_path / "night")


def test_a_plan_over_githubs_limit_is_refused():
    plan = shipped(shards=12).plan()
    with pytest.raises(UsageError, match="at most 256"):
        job_matrix(plan, plan.jobs())


def test_a_device_with_few_machines_gets_one_job_for_each_with_whole_pairs(tmp_path):
    cells = "  - {builds: [new, old], modes: [accuracy, static, memory]}\ndevices: {cpu: {machines: 2}}\n"
    plan = request(tmp_path, cells).plan()
    rows = job_matrix(plan, plan.jobs())["include"]
    assert {row["id"]: row["only"] for row in rows} == {
        "cpu.1of2": "old.accuracy,new.accuracy,new.memory",
        "cpu.2of2": "old.static,new.static",
    }
    assert ids(plan.jobs(rows[1]["only"].split(","))) == ["old.static", "new.static"]
    assert all(row["minutes"] < row["job_minutes"] < 24 * 60 for row in rows)
    plan = shipped(nightly=True).plan()
    waiting = [row["device"] for row in job_matrix(plan, plan.jobs())["include"] if "self-hosted" in row["runner"]]
    assert sorted(waiting) == ["gpu", "npu", "xpu"]


def test_a_dry_run_writes_and_installs_nothing(tmp_path):
    for command in ("run", "build"):
        arguments = ["matrix", command, "--dry-run", "--only=develop-gpu.accuracy", "--matrix", ROOT / "matrix.yaml"]
        finished = apitest(*arguments, cwd=tmp_path, env={"APITEST_CACHE": str(tmp_path)})
        assert (finished.returncode, "develop-gpu" in finished.stdout) == (0, True), finished.stderr
    assert not list(tmp_path.iterdir())


def test_nox_has_a_session_for_each_mode_and_device_of_the_file(tmp_path):
    shutil.copy(ROOT / "noxfile.py", tmp_path)
    request(tmp_path, BOTH + "  - {builds: new, modes: stable, device: mlu}\n")
    nox = [sys.executable, "-m", "nox"]
    listing = subprocess.run([*nox, "--list"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"(\S+) -> Run the cell", listing) == ["accuracy-cpu", "performance-cpu", "stable-mlu"]
    command = [*nox, "-s", "stable-mlu", "--", "--build", "3.0.0", "--dry-run", "core"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "--build=3.0.0 --mode=stable --device=mlu" in printed
    assert printed.endswith("-- core\n")
