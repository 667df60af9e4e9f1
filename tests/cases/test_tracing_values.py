import json

import numpy as np
import paddle
import pytest

from apitest import trace
from apitest.cases.parser import parse_case
from apitest.cases.recordings import TraceFolder
from apitest.core.settings import Settings
from apitest.modes.loading import source_of
from tests.command_line import apitest, stored
from tests.support import check

DATA = np.arange(-6, 6, dtype="float32").reshape(3, 4) / 7


def traced(path, **options):
    """Gives the folder and the lines."""
    layer, x, same = paddle.nn.Linear(4, 2), paddle.to_tensor(DATA), paddle.to_tensor(DATA)
    with trace(path, **{"programs": True, "values": True} | options):
        layer(x.scale_(2.0) + same)
    return TraceFolder.beside(path), path.read_text().splitlines()


def first_input(folder, line):
    return source_of(parse_case(line), line, Settings(traces=(str(folder.path),))).draw().operands[0]


@pytest.mark.parametrize("programs", [True, False])
def test_a_draw_has_the_values_from_before_a_write(tmp_path, capsys, programs):
    folder, lines = traced(tmp_path / "trace.txt", programs=programs)
    operand = first_input(folder, lines[0])
    assert operand.is_recorded
    assert np.array_equal(operand.values, DATA)
    assert "holds your data" in capsys.readouterr().err


def test_values_are_off_by_default_change_no_case_and_are_stored_once(tmp_path):
    folder, lines = traced(tmp_path / "with.txt")
    without, same_lines = traced(tmp_path / "without.txt", values=False)
    assert lines == same_lines
    assert not without.values.exists()
    assert len(folder.recording(lines[0]).values) == 4
    assert len(list(folder.values.iterdir())) == 3


def test_what_is_past_the_budget_is_drawn(tmp_path, capsys):
    folder, (line,) = traced(tmp_path / "trace.txt", values_budget=200)
    assert 0 < sum(file.stat().st_size for file in folder.values.iterdir()) <= 200
    assert "whose values will be drawn: 2" in capsys.readouterr().err
    assert check(line, traces=(str(folder.path),)).status == "pass"


DAMAGES = {
    "missing": lambda file: file.unlink(),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-3]),
    "one bit": lambda file: file.write_bytes((data := file.read_bytes())[:-1] + bytes([data[-1] ^ 1])),
    "pickle": lambda file: np.save(file, np.array([{}]), allow_pickle=True),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("is_value", [True, False])
def test_a_damaged_file_is_an_input_error_that_names_it(tmp_path, damage, is_value):
    folder, (line,) = traced(tmp_path / "trace.txt")
    file = folder.recording(line).values["x1"] if is_value else next(folder.path.glob("cases/*/steps.json"))
    DAMAGES["cut short" if damage == "pickle" and not is_value else damage](file)
    result = check(line, traces=(str(folder.path),))
    assert result.status == "input_error"
    assert str(file) in result.message


@pytest.mark.parametrize("change", [{"version": 2}, {"values": {"x1": "../../elsewhere.npy"}}])
def test_a_recording_of_another_format_or_that_reaches_outside_is_refused(tmp_path, change):
    folder, (line,) = traced(tmp_path / "trace.txt")
    (file,) = folder.path.glob("cases/*/steps.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    assert check(line, traces=(str(folder.path),)).status == "input_error"


def test_a_run_finds_the_values_beside_its_file(tmp_path):
    folder, (line,) = traced(tmp_path / "trace.txt")
    apitest("run", tmp_path / "trace.txt", "--mode", "paddle-only", "--workers", 1, "--out", tmp_path / "run")
    with_values = check(line, mode="paddle-only", traces=(str(folder.path),))
    assert stored(tmp_path / "run")[line].inputs == with_values.inputs != check(line, mode="paddle-only").inputs
