"""The line that says how far a run is."""

from types import SimpleNamespace

import pytest

from apitest.report import progress


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        pytest.param([(50, 0), (50, 0)], "0:03:00", id="every case runs"),
        pytest.param([(0, 700), (50, 700), (50, 700)], "0:00:40", id="a resumed run"),
        pytest.param([(50, 0), (50, 400)], "0:00:20", id="most are too big or in other shards"),
    ],
)
def test_the_time_left_allows_for_cases_that_need_no_worker(monkeypatch, capsys, steps, left):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    shown = progress.RunProgress()
    shown.start(SimpleNamespace(title="Paddle", torch=None), 1000)
    for ran, passed_over in steps:
        clock.now += 10 * bool(ran)
        shown.advance([], ran, passed_over)
    assert capsys.readouterr().err.splitlines()[-1].endswith(f"{left} left")
