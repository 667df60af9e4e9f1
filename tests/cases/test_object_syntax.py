"""Constructors, methods and properties in a case's text."""

import pytest

from apitest.cases.parser import ParseError, parse_case
from apitest.cases.printer import format_case
from apitest.core.settings import Settings
from apitest.engine.resource_estimate import elements_of, estimate_resources
from apitest.generate.forms.expansion import form_of
from apitest.ops.output_size import COUNTLESS

X = 'Tensor([3],"float32")'


@pytest.mark.parametrize(
    ("text", "form", "api"),
    [
        ('paddle.nn.LSTM(4, 8, num_layers=2, )(Tensor([2, 5, 4],"float32"), )', "layer", "nn.LSTM"),
        (f"paddle.nn.utils.weight_norm(paddle.nn.Linear(3, 2, ), dim=1, )({X}, )", "layer", "nn.Linear"),
        (f"paddle.distribution.Beta({X}, {X}, ).log_prob({X}, )", "method", "distribution.Beta"),
        (f"paddle.distribution.Beta({X}, {X}, ).mean", "method", "distribution.Beta"),
        (f"paddle.distribution.ExpTransform().forward({X}, )", "method", "distribution.ExpTransform"),
        (
            f"paddle.optimizer.AdamW(0.01, parameters=list[{X},], grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0, ), )",
            "optimizer",
            "optimizer.AdamW",
        ),
        (
            f"paddle.optimizer.SGD(parameters=list[dict(params=list[{X},], learning_rate=0.1, ),], )",
            "optimizer",
            "optimizer.SGD",
        ),
        ("paddle.optimizer.lr.CosineAnnealingDecay(0.1, 10, )", "scheduler", "optimizer.lr.CosineAnnealingDecay"),
        ("paddle.optimizer.lr.LambdaDecay(0.1, power(0.9, ), )", "scheduler", "optimizer.lr.LambdaDecay"),
        (f"x = {X}; m = paddle.nn.BatchNorm1D(3, ); m.eval(); m(x, )", "steps", "nn.BatchNorm1D"),
        (f"m = paddle.nn.Linear(3, 2, ); m.weight.stop_gradient = True; m.eval()({X}, ).sum()", "steps", "Tensor.sum"),
        (f"x = {X}; x.sum().backward(); x.grad", "steps", "Tensor.grad"),
    ],
)
def test_each_form_is_its_own_canonical_text(text, form, api):
    case = parse_case(text)
    assert (format_case(case), form_of(case), case.api) == (text, form, f"paddle.{api}")


@pytest.mark.parametrize(
    ("text", "at", "cause"),
    [
        (f"paddle.vision.models.resnet18(pretrained=True)({X})", "paddle.vision", "read a file or fetch weights"),
        ("paddle.vision.datasets.MNIST()", "paddle.vision", "read a file or fetch weights"),
        (f'paddle.jit.TranslatedLayer("model")({X})', "paddle.jit", "not in one of Paddle's tensor namespaces"),
        ('paddle.nn.Linear(3, 2).load_dict("a")', "load_dict", "methods allowed are eval, train"),
        (f"m = paddle.nn.Linear(3, 2); m.__class__({X})", "__class__", "methods allowed"),
        (f"paddle.distribution.Beta({X}, {X}).mean()", "mean", "is a property"),
        (f"o = paddle.optimizer.SGD(); o({X})", "(Tensor", "cannot be called"),
        (f"x = {X}; x({X})", "(Tensor", "x is not a function"),
        (f"x = {X}; x.grad = x", "= x", "only a name or a tensor's stop_gradient"),
        (f'x = {X}; x.sum().backward(dump_backward_graph_path="a")', "dump_", "writes files"),
        (f'paddle.grad({X}, {X}, dump_backward_graph_path="a", )', "dump_", "writes files"),
        (f"paddle.optimizer.SGD(parameters=list[dict({X})])", "(Tensor", "only keywords"),
    ],
)
def test_what_a_case_may_not_do_is_refused_with_its_column(text, at, cause):
    with pytest.raises(ParseError) as raised:
        parse_case(text)
    assert cause in raised.value.cause
    assert text[raised.value.column - 1 :].startswith(at)


@pytest.mark.parametrize("text", ["paddle.nn.Linear(3, 2, )", f"paddle.distribution.Beta({X}, {X}, )"])
def test_an_object_that_is_never_used_is_refused(text):
    with pytest.raises(ParseError, match="computes nothing by itself"):
        parse_case(text)


def test_a_chain_of_calls_has_a_limit():
    with pytest.raises(ParseError, match="more than 32 deep"):
        parse_case("paddle.nn.Linear(3, 2)" + ".eval()" * 5000 + f"({X})")


def test_parameters_count_toward_the_size():
    case = parse_case('paddle.nn.Linear(100000, 200000, )(Tensor([1, 100000],"float32"), )')
    assert elements_of(case) == 100_000 * 200_000 + 200_000 + 100_000
    assert estimate_resources(case, Settings()).host > 4 * 100_000 * 200_000


def test_countless_layers_are_refused_without_being_listed():
    assert elements_of(parse_case(f"paddle.nn.LSTM(3, 1, num_layers=10000000000, )({X}, )")) == COUNTLESS
