"""What `known.yaml`, `matrix.yaml` and the tolerance file share."""

import pytest

from apitest.builds.schema import load_matrix
from apitest.core.errors import UsageError
from apitest.oracle.overrides import load_overrides
from apitest.results.known import load_known
from tests.command_line import make_run, result, unary
from tests.reporting import command

LISTS = ["  - &a0 [x, x]", *(f"  - &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(10))]
MERGES = ["  - &a0 {x: x}", *(f"  - &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}" for n in range(10))]
RUNAWAYS = {
    "version": ["version:", *LISTS],
    "other key": ["version: 1", "findings:", *LISTS],
    "merge keys": ["version: 1", "apis:", *MERGES],
    "as a repeated key": ["x:", *LISTS, "? *a10", ": 1", "? *a10", ": 2"],
    "itself": ["version: &a [*a]"],
    "long text": [f"x: &a {'x' * 20_000}", f"version: [{'*a, ' * 1000}]"],
}


def saved(folder, *lines):
    path = folder / "file.yaml"
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


@pytest.mark.parametrize("load", [load_known, load_matrix, load_overrides])
@pytest.mark.parametrize("kind", RUNAWAYS)
def test_aliases_that_multiply_are_refused(tmp_path, load, kind):
    with pytest.raises(UsageError, match=r"file\.yaml:\d+: aliases.* over 100,000 values"):
        load(saved(tmp_path, *RUNAWAYS[kind]))


def test_ordinary_anchors_merge_keys_and_tags_work(tmp_path):
    first = "  - &first {api: &apis [paddle.abs, paddle.sin], reason: !!str known}"
    others = [f"  - {{<<: *first, api: *apis, message: m{number}}}" for number in range(200)]
    entries = load_known(saved(tmp_path, "version: !!int 1", "findings:", first, *others)).entries
    assert [(entry.api, entry.reason) for entry in entries] == [(("paddle.abs", "paddle.sin"), "known")] * 201


@pytest.mark.parametrize("value", ["!!int abc", "!!int ''", "!!float x", "!!bool x", "!!timestamp x", "[!!int x]"])
def test_a_value_that_does_not_fit_its_tag_is_named(tmp_path, value):
    with pytest.raises(UsageError, match=r"file\.yaml:2: .*does not fit its tag !!\w+$"):
        load_known(saved(tmp_path, "# first", f"version: {value}"))


@pytest.mark.parametrize(
    ("value", "message"),
    [("9" * 5000, "newer"), (f"!!int 0x{'f' * 5000}", "newer"), ('"\\UFFFFFFFF"', "not valid YAML")],
    ids=["digits", "hexadecimal", "escape"],
)
def test_a_number_that_python_cannot_convert_is_refused(tmp_path, value, message):
    with pytest.raises(UsageError, match=message):
        load_known(saved(tmp_path, f"version: {value}"))


@pytest.mark.parametrize("lines", [[], ["# Ask first.", "", "# version: 1"], ["---", "# None yet."]])
def test_a_known_file_with_nothing_in_it_accepts_nothing_and_can_be_added_to(tmp_path, lines):
    finding, known = result(unary("abs"), "mismatch"), saved(tmp_path, *lines)
    run = make_run(tmp_path / "run", [finding])
    assert command("report", run, "--gate", "--known", known).returncode == 1
    assert command("known", "add", run, finding.id, "--reason", "why", "--known", known).returncode == 0
    assert known.read_text().splitlines()[: len(lines) + 1] == [*lines, "version: 1"]
    assert command("report", run, "--gate", "--known", known).returncode == 0
