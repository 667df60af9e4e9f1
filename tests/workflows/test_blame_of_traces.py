"""A traced model's finding names its line and layer, and its reproducer holds the recorded weights."""

import json

import paddle
import pytest

import apitest as api
from tests.command_line import apitest

pytestmark = pytest.mark.skipif(paddle.__version__ != "3.3.1", reason="a later release may have fixed it")


class Shifted(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv = paddle.nn.Conv2D(4, 4, 1, bias_attr=False)
        self.shift = self.create_parameter([4])

    def forward(self, x):
        return self.conv(x) + self.shift


def test_a_finding_has_its_source_and_its_report_warns_of_recorded_values(tmp_path):
    net, x = paddle.nn.Sequential(Shifted(), paddle.nn.Tanh()), paddle.randn([2, 4, 4, 4])
    with paddle.no_grad(), api.trace(tmp_path / "net.txt", programs=True, values=True):
        _ = net(x)
    run = apitest("run", tmp_path / "net.txt", "--mode", "inference", "--workers", 1, "--out", tmp_path / "run")
    assert "in layer Sequential.0" in run.stdout
    row = json.loads(apitest("export", tmp_path / "run").stdout)
    line = Shifted.forward.__code__.co_firstlineno + 1
    assert (row["blame"], row["source"]) == ("conv2d_bias_fuse_pass", f"{__file__}:{line}")
    repro = apitest("repro", tmp_path / "run", row["id"], "--issue")
    assert repro.returncode == 0, repro.stderr
    assert "recorded from your program" in repro.stderr
