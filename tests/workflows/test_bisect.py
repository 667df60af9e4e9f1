"""Bisection: the search, the order of builds, and the command."""

import json
import math
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apitest.builds.schema import load_matrix
from apitest.core.errors import IncompleteError
from apitest.workflows.bisect import Boundary, case_of_finding, find_boundary, named_builds, nightlies_between
from apitest.workflows.run_options import RunOptions
from tests.command_line import apitest, make_run, result, unary
from tests.matrix_files import serving


def search(count, first_bad, skipped=()):
    asked = []

    def test(position):
        asked.append(position)
        return None if position in skipped else position >= first_bad

    return find_boundary(count, test), asked


@given(st.integers(2, 400), st.data())
def test_it_finds_the_boundary_in_few_steps(count, data):
    first_bad = data.draw(st.integers(1, count - 1))
    boundary, asked = search(count, first_bad)
    assert boundary == Boundary(first_bad - 1, first_bad)
    assert len(asked) == len(set(asked)) <= 2 + math.ceil(math.log2(count))


@given(st.integers(1, 29), st.sets(st.integers(0, 28), max_size=9))
def test_skipped_builds_leave_open_only_what_they_must(first_bad, skipped):
    boundary, _ = search(30, first_bad, skipped)
    assert first_bad in (*boundary.undecided, boundary.first_with)
    assert set(boundary.undecided) <= skipped


def test_the_ends():
    assert search(5, 0)[0] == Boundary(None, 0)
    assert search(5, 9)[0] == Boundary(4, None)
    assert search(5, 4, {4})[0] == Boundary(3, None)
    with pytest.raises(IncompleteError, match="none of the 10 builds"):
        search(300, 1, range(300))


def test_builds_come_oldest_first(tmp_path):
    names = ["new/paddlepaddle-3.10.0", "b/paddlepaddle-0.0.0", "a/paddlepaddle-0.0.0", "paddlepaddle-3.9.0"]
    wheels = [tmp_path / f"{name}-py3-none-any.whl" for name in names]
    for time, wheel in enumerate(wheels):
        wheel.parent.mkdir(exist_ok=True)
        wheel.touch()
        os.utime(wheel, (time, time))
    catalog = load_matrix()
    assert [build.name for build in named_builds([str(tmp_path)], catalog, RunOptions())] == [
        str(wheels[n]) for n in (1, 2, 3, 0)
    ]
    assert [build.name for build in named_builds(["3.10.0", "3.2.2"], catalog, RunOptions())] == ["3.2.2", "3.10.0"]


def test_nightlies_between_two_dates(tmp_path):
    (tmp_path / "paddlepaddle").mkdir()
    versions = ["3.4.0.dev20260301", "3.4.0.dev20260302", "3.5.0.dev20260303", "3.5.0.dev20260304"]
    links = [f'<a href="{name}">{name}</a>' for name in (f"paddlepaddle-{v}-py3-none-any.whl" for v in versions)]
    (tmp_path / "paddlepaddle" / "index.html").write_text("\n".join(links))
    with serving(tmp_path) as index:
        builds = nightlies_between(load_matrix(), RunOptions(plugin=[tmp_path]), index, "2026-03-02", "20260303")
    assert [build.name for build in builds] == versions[1:3]
    assert all(build.needs_compiler for build in builds)


def test_a_finding_brings_its_settings(tmp_path):
    found = result(unary("abs"), "mismatch", "device")
    options = {"sanitizer": "initcheck", "against": "outputs", "reference_device": "gpu"}
    make_run(tmp_path, [found], device="gpu", seed=5, options=options)
    case, chosen = case_of_finding(tmp_path, found.id, RunOptions(workers=1))
    expected = RunOptions("device", "gpu", workers=1, seed=5, **{**options, "against": Path("outputs")})
    assert (case, chosen) == (found.case, expected)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["3.0.0", "3.3.1"], "either --case"),
        (["3.0.0", "--case", unary("abs")], "at least two"),
        (["3.0.0", "3.3.1", "--case", "abs("], "cannot be read"),
    ],
)
def test_bad_usage_downloads_nothing(arguments, words, tmp_path):
    done = apitest("bisect", *arguments, env={"APITEST_CACHE": str(tmp_path)})
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert words in done.stderr


def test_a_build_that_cannot_be_installed_is_skipped_and_named(tmp_path):
    broken = tmp_path / "paddlepaddle-1.0-py3-none-any.whl"
    broken.write_text("not a wheel")
    case = 'paddle.Tensor.__getitem__(Tensor([3, 4],"float32"), tuple(slice(None,None,-1),list[2,0,],), )'
    arguments = [broken, sys.executable, "--case", case, "--mode", "paddle-only", "--json"]
    done = apitest("bisect", *arguments, env={"APITEST_CACHE": str(tmp_path / "cache")})
    answer = json.loads(done.stdout)
    assert (answer["first_bad"], answer["last_good"], answer["undecided"]) == (sys.executable, None, [str(broken)])
    assert "cannot install" in answer["tried"][0]["why"]
    assert done.returncode == 3
