"""matrix.yaml, the venv runtime, and `compare` on real releases."""

import subprocess
import sys

import pytest

from apitest.builds.index import is_reachable
from apitest.builds.lookup import resolve_build
from apitest.builds.schema import load_matrix
from apitest.core.errors import IncompleteError, UsageError
from apitest.workflows.in_build import builds_for
from apitest.workflows.run_options import RunOptions
from tests.command_line import ROOT, apitest, case_file, rows, stored, unary
from tests.matrix_files import serving
from tests.reporting import command

MATRIX = "version: 1\nreference:\n  torch: 2.13.0\n  numpy: 2.2.6\nbuilds:\n  old:\n    paddle: 3.10\n"
SEGFAULT = 'paddle.Tensor.__getitem__(Tensor([3, 4],"float32"), tuple(slice(None,None,-1),list[2,0,],), )'
WHERE = 'paddle.where(Tensor([8],"bool"), Tensor([8],"float64"), 0.1, )'
GATHER = 'paddle.gather(Tensor([3, 5],"float64"), Tensor([2],"int64"), axis=1, )'
CUMMIN = 'paddle.cummin(Tensor([2, 0],"float32"), axis=1, )'
NEW_FORMS = [
    'paddle.ones(2, 3, 1, dtype="float64", )',
    'paddle.nn.functional.one_hot(Tensor([4],"int64"), )',
    'paddle.gather(Tensor([4, 5],"float32"), 1, Tensor([3, 7],"int64"), )',
    'paddle.expand(Tensor([1, 3],"float32"), 6, 3, )',
    'paddle.expand(Tensor([],"float32"), 6, 3, )',
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_version_stays_as_written(tmp_path, encoding):
    (tmp_path / "matrix.yaml").write_bytes(f"# 版本\n{MATRIX}".replace("\n", "\r\n").encode(encoding))
    assert load_matrix(tmp_path / "matrix.yaml").builds["old"].paddle == "3.10"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MATRIX.replace("paddle:", "padle:"), ":7: builds.old.padle: unknown key; did you mean paddle?"),
        (MATRIX.replace("3.10", "newest"), ":7: builds.old.paddle: 'newest' is not a version"),
        (MATRIX + "  old:\n    paddle: 3.0.0\n", ":8: the key old is given twice"),
        (MATRIX + "compare:\n  - base: old\n    head: olde\n", ":10: compare.0.head: no build is named olde; did you mean old?"),
        (MATRIX.replace("version: 1", "version: 2"), ":1: version: format 2 is newer"),
        (MATRIX + "\tx: [", ":8: not valid YAML"),
        ("", ":1: expected a mapping"),
    ],
)  # fmt: skip
def test_a_mistake_names_its_line(tmp_path, text, message):
    (tmp_path / "matrix.yaml").write_text(text)
    with pytest.raises(UsageError) as raised:
        load_matrix(tmp_path / "matrix.yaml")
    assert f"matrix.yaml{message}" in str(raised.value)


def test_builds_share_torch_and_numpy_where_paddle_allows():
    matrix = load_matrix(ROOT / "matrix.yaml")
    release, previous, old = (resolve_build(name, matrix) for name in ("release-cpu", "previous-cpu", "2.6.2"))
    assert (release.paddle, previous.paddle) == ("paddlepaddle==3.3.1", "paddlepaddle==3.2.2")
    assert release.numpy == previous.numpy
    assert old.numpy.startswith("1.")


def test_a_cpu_wheel_is_refused_for_a_gpu_before_it_is_downloaded():
    matrix = load_matrix(ROOT / "matrix.yaml")
    with pytest.raises(IncompleteError, match="release-cpu is Paddle's CPU package"):
        builds_for(["release-cpu"], matrix, RunOptions(device="gpu"))
    assert builds_for(["3.2.2"], matrix, RunOptions(device="gpu"))[0].paddle == "paddlepaddle-gpu==3.2.2"


def test_an_index_is_reachable_only_if_it_serves_torch(tmp_path):
    (tmp_path / "cpu" / "torch").mkdir(parents=True)
    with serving(tmp_path) as address:
        answers = is_reachable(f"{address}/cpu"), is_reachable(f"{address}/other")
    assert answers == (True, False)
    assert not is_reachable(f"{address}/cpu")


def test_a_build_that_cannot_be_installed_is_incomplete_and_not_cached(tmp_path):
    wheel = tmp_path / "paddlepaddle-9.9-py3-none-any.whl"
    wheel.write_text("not a zip file")
    finished = apitest("run", "--build", wheel, "--case", unary("abs"), env={"APITEST_CACHE": str(tmp_path)})
    assert finished.returncode == 3
    assert "cannot install wheel-9.9" in finished.stderr
    assert not [path for path in (tmp_path / "envs").iterdir() if path.is_dir()]


def test_several_modes_go_into_one_folder(tmp_path):
    cases = case_file(tmp_path / "cases.txt", [unary("abs"), WHERE])
    finished = apitest("run", cases, "--mode", "paddle-only, accuracy,static", "--workers=1", "--out", tmp_path / "run")
    assert finished.returncode == 1, finished.stderr
    results = rows(command("export", tmp_path / "run").stdout)
    assert sorted(row["mode"] for row in results) == sorted(["paddle-only", "accuracy", "static"] * 2)
    assert [row["status"] for row in results if (row["mode"], row["case"]) == ("accuracy", WHERE)] == ["imprecise"]
    assert command("report", tmp_path / "run", "--gate").returncode == 1


def test_an_installed_wheel_compares_a_real_release_with_an_interpreter(tmp_path):
    """Paddle 3.0.0 is installed for real. The head is this interpreter, which has 3.3.1."""
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip = [sys.executable, "-m", "pip", f"--python={environment / 'bin' / 'python'}"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", ROOT], check=True)
    cases = case_file(tmp_path / "cases.txt", [SEGFAULT, WHERE, GATHER, CUMMIN, unary("abs"), *NEW_FORMS])

    words = [environment / "bin" / "apitest", "compare", "3.0.0", sys.executable, cases.name, "--json"]
    finished = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    assert finished.returncode == 1, finished.stderr
    assert {row["case"]: (row["change"], row["base"], row["head"]) for row in rows(finished.stdout)} == {
        SEGFAULT: ("regressed", "pass", "crash"),
        WHERE: ("regressed", "pass", "imprecise"),
        GATHER: ("fixed", "mismatch", "pass"),
        CUMMIN: ("fixed", "crash", "pass"),
        **dict.fromkeys(NEW_FORMS, ("new", "unsupported", "pass")),
    }
    (report,) = tmp_path.glob("reports/*/report.html")
    assert "2 broken (2 regressions in 2 APIs)" in report.read_text()
    assert len(stored(report.parent / "base")) == 5 + len(NEW_FORMS)
