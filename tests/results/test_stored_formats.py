"""What earlier releases stored still opens."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import paddle
import torch

from apitest.results.fingerprint import size_of_change
from apitest.results.store import FILE_NAME, read_store
from tests.command_line import ROOT, apitest, case_file, rows, stored, unary
from tests.reporting import command
from tests.support import check

FORMAT_1 = ROOT / "tests" / "data" / "format-1"
CASES = (FORMAT_1 / "cases.txt").read_text().splitlines()


def restored(dump, folder):
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        connection.executescript(dump.read_text())
    return folder


def as_if_made_here(folder):
    """A run resumes only on its own build, which the tests will not always have."""
    build = {"paddle": paddle.__version__, "paddle_commit": paddle.version.commit}
    build |= {"torch": str(torch.__version__), "numpy": np.__version__}
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection, connection:
        connection.executemany("UPDATE provenance SET value = ? WHERE key = ?", [(json.dumps(build[key]), key) for key in build])  # fmt: skip
    return folder


def test_format_1_is_read_merged_and_compared_without_being_changed(tmp_path):
    shards = [restored(FORMAT_1 / f"shard-{number}.sql", tmp_path / str(number)) for number in (1, 2)]
    before = [(shard / FILE_NAME).read_bytes() for shard in shards]
    assert command("merge", *shards, "--out", tmp_path / "whole").returncode == 0
    assert stored(tmp_path / "whole") == stored(shards[0]) | stored(shards[1])
    assert set(stored(tmp_path / "whole")) == set(CASES)
    assert command("report", tmp_path / "whole", "--gate").returncode == 1
    assert [command("diff", shard, shard, "--json").stdout for shard in shards] == ["", ""]
    assert [(shard / FILE_NAME).read_bytes() for shard in shards] == before

    assert command("merge", shards[0], "--out", shards[1]).returncode == 0
    assert stored(shards[1]) == stored(tmp_path / "whole")
    same = command("diff", shards[1], tmp_path / "whole")
    assert same.returncode == 0
    # Neither the wrong gradient nor the output of `empty` was digested.
    assert "2 more could not be compared" in same.stdout


def test_a_killed_run_in_format_1_resumes_on_its_own_sources_alone(tmp_path):
    killed = as_if_made_here(restored(FORMAT_1 / "killed.sql", tmp_path / "killed"))
    first = stored(killed)
    other = apitest("run", case_file(tmp_path / "other.txt", [unary("tan")]), "--out", killed)
    assert (other.returncode, "did not finish" in other.stderr) == (3, True)

    assert apitest("run", FORMAT_1 / "cases.txt", "--out", killed).returncode == 1
    assert set(stored(killed)) == {*CASES, unary("tan")}
    assert all(stored(killed)[case] == result for case, result in first.items())
    shards = [restored(FORMAT_1 / f"shard-{number}.sql", tmp_path / str(number)) for number in (1, 2)]
    changes = [rows(command("diff", shard, killed, "--json").stdout) for shard in shards]
    # The results of the other shard are unknown, and another processor may round differently.
    assert {row["change"] for own in changes for row in own} <= {"unknown", "drift"}


def test_a_run_folder_in_format_1(tmp_path):
    restored(ROOT / "tests" / "data" / "run-format-1.sql", tmp_path)
    with read_store(tmp_path) as store:
        assert (store.provenance.paddle, store.provenance.parts) == ("3.3.1", {"accuracy": True})
        results = dict(store.results_by_id())
    assert sorted(result.status for result in results.values()) == ["imprecise", "parse_error", "pass", "pass"]
    assert all(stored_id == result.id for stored_id, result in results.items())
    assert command("diff", tmp_path, tmp_path).returncode == 0

    # A new run must match an old one up, or the two could not be compared.
    (old,) = (result for result in results.values() if result.api == "paddle.abs" and result.status == "pass")
    new = check(old.case)
    assert (new.id, new.inputs, new.outputs) == (old.id, old.inputs, old.outputs)
    assert size_of_change(old.sketch, new.sketch) < 1e-6
