"""Reproducers, shrinking and `convert` for objects, steps with backward passes, and higher derivatives."""

import numpy as np
import paddle
import pytest
import torch

from apitest.backends.torch import reference
from apitest.cases.parser import parse_case
from apitest.cases.printer import format_case
from apitest.core.outcome import flatten
from apitest.core.status import FINDINGS
from apitest.workflows.convert import script_for
from apitest.workflows.repro.shrink import shrink
from tests.support import check, draw_of
from tests.workflows.test_repro import ends, script_of  # noqa: F401

LINEAR = 'paddle.nn.Linear(3, 2, )(Tensor([2, 3],"float32"), )'
DROPPING = 'paddle.nn.Sequential(paddle.nn.Linear(3, 3, ), paddle.nn.Dropout(0.3, ), )(Tensor([2, 3],"float32"), )'
GROUPS = 'paddle.optimizer.SGD(0.1, parameters=list[dict(params=list[Tensor([3],"float32"),], learning_rate=0.5, ),], )'
SCHEDULER = "paddle.optimizer.lr.LambdaDecay(0.5, power(0.9, ), )"
NORMAL = 'paddle.distribution.Normal(Tensor([3],"float32"), Tensor([3],"float32"), )'
BACKWARD = 'x = Tensor([3],"float32"); y = paddle.tanh(x, ); y.sum().backward(); x.grad'


def scaled(real, *args, **kwargs):
    return real(*args, **kwargs) * 1.01


def wrong_in_a_graph(real, *args, **kwargs):
    return real(*args, **kwargs) * (1 if paddle.in_dynamic_mode() else 1.01)


def with_another_bias(real, layer, *args):
    real(layer, *args)
    layer.bias = layer.create_parameter([1])


def flat_beyond_first_order(real, x):
    fixed = x.detach()
    return real(fixed) + (1 - real(fixed) ** 2) * (x - fixed)


@pytest.fixture
def spoil(monkeypatch):
    def spoiler(owner, name, faulty):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: faulty(real, *args, **kwargs))

    return spoiler


FAULTS = {
    "layer": (LINEAR, "plain", paddle.nn.Linear, "forward", scaled, "first_output = layer(first_input)"),
    "state": (LINEAR, "plain", paddle.nn.Linear, "__init__", with_another_bias, "load(layer, 'bias', LAYER_BIAS)"),
    "choices": (DROPPING, "plain", paddle.nn.Sequential, "forward", lambda real, layer, x: real(layer, x) * (1 if layer.training else 1.01), "eval()"),
    "optimizer": (GROUPS, "plain", paddle.optimizer.SGD, "step", lambda real, opt: [real(opt), real(opt)], "optimizer.step()"),
    "scheduler": (SCHEDULER, "plain", paddle.optimizer.lr.LambdaDecay, "get_lr", scaled, "LambdaDecay(0.5, power(0.9))"),
    "method": (f"{NORMAL}.entropy()", "plain", paddle.distribution.Normal, "entropy", scaled, "dist.entropy()"),
    "sample": (f"{NORMAL}.sample(list[700,], )", "plain", paddle.distribution.Normal, "sample", lambda real, *args: real(*args) + 1, "dist.sample("),
    "backward": (BACKWARD, "plain", paddle, "tanh", scaled, "y.sum().backward()"),
    "second derivative": ('paddle.tanh(Tensor([3],"float64"), )', "higher-order", paddle, "tanh", flat_beyond_first_order, "second derivative for x"),
}  # fmt: skip


@pytest.mark.parametrize("kind", FAULTS)
def test_script_fails_until_the_fault_is_gone(kind, spoil, monkeypatch, ends):  # noqa: F811
    text, variation, owner, name, fault, line = FAULTS[kind]
    spoil(owner, name, fault)
    found = check(text, variation)
    assert found.status in FINDINGS
    script = script_of(found)
    assert line in script
    assert not any(word in script for word in ("apitest", "Operand", "LayerInfo", "op_for"))
    status, output = ends(script)
    assert (status, "AssertionError" in output) == (1, True), output
    monkeypatch.undo()
    assert ends(script) == (0, "OK\n")


@pytest.mark.parametrize("mode", ["static", "to-static", "inference"])
def test_a_layer_in_a_graph(mode, spoil, monkeypatch, ends):  # noqa: F811
    spoil(paddle.nn.functional, "linear", wrong_in_a_graph)
    script = script_of(check(LINEAR, mode=mode))
    assert "Not equal to tolerance" in ends(script)[1]
    monkeypatch.undo()
    status, output = ends(script)
    assert status == 0, output


def test_a_script_ends_with_the_step_that_is_wrong(spoil):
    spoil(paddle.optimizer.SGD, "step", lambda real, opt: None)
    assert script_of(check(GROUPS)).count("optimizer.step()") == 1


@pytest.mark.parametrize(
    "text",
    [
        'paddle.nn.BatchNorm1D(3, momentum=0.6, )(Tensor([4, 3],"float32"), )',
        'paddle.nn.GRU(3, 2, )(Tensor([2, 2, 3],"float32"), )',
        'paddle.nn.utils.weight_norm(paddle.nn.Linear(3, 2, ), )(Tensor([2, 3],"float32"), )',
        f"{NORMAL}.variance",
        'paddle.vision.ops.ConvNormActivation(1, 2, )(Tensor([2, 1, 3, 3],"float32"), )',
        'paddle.optimizer.LBFGS(max_iter=2, parameters=list[Tensor([2],"float32"),], )',
        GROUPS,
        SCHEDULER,
        BACKWARD,
    ],
)
def test_convert_computes_what_the_reference_does(text):
    namespace = {"print": lambda value: None}
    exec(script_for(text), namespace)
    actual = flatten(namespace["result"], torch.Tensor)
    for got, want in zip(actual, reference.run(draw_of(text)).outputs[: len(actual)], strict=True):
        np.testing.assert_array_equal(reference.to_leaf(got), want)


def test_a_layer_that_only_calls_a_function_is_printed_as_that():
    script = script_for(LINEAR)
    assert "first_output = copied(linear(first_input, " in script
    assert "class Layer" not in script


def shrunk(text):
    smallest, is_finished = shrink(parse_case(text), check(text), lambda case: check(format_case(case)), 600)
    assert is_finished
    return smallest.case


def test_shrinking_lowers_linked_sizes_and_drops_options(spoil):
    spoil(paddle.nn.Linear, "forward", lambda real, layer, x: real(layer, x) * (1.01 if x.shape[-1] > 1 else 1))
    text = 'paddle.nn.Linear(12, 7, bias_attr=False, name="fc", )(Tensor([5, 12],"float32"), )'
    assert shrunk(text).startswith('paddle.nn.Linear(2, 1, bias_attr=False, )(Tensor([2],"float32")')


def test_shrinking_drops_steps(plant):
    plant("paddle.tanh", scaled)
    text = 'x = Tensor([4],"float32"); w = Tensor([4],"float32"); y = x.exp(); z = paddle.tanh(y, ); v = z.add(w, ); tuple(y,v,)'
    assert shrunk(text) == 'paddle.tanh(Tensor([1],"float32"), )'
