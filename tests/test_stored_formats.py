"""What earlier releases stored still opens."""

import sqlite3
from contextlib import closing

from apitest.results.fingerprint import size_of_change
from apitest.results.store import FILE_NAME, read_store
from tests.command_line import ROOT
from tests.reporting import command
from tests.support import check


def test_a_run_folder_in_format_1(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.executescript((ROOT / "tests" / "data" / "run-format-1.sql").read_text())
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
