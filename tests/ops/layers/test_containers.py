import paddle
import pytest

from apitest.cases.parser import parse_case
from apitest.generate.infos import Survey
from apitest.ops.objects import TooMuchState
from tests.support import assert_status

INPUT = '(Tensor([2, 3],"float32"), )'
SEQUENTIAL = f"paddle.nn.Sequential(paddle.nn.Linear(3, 3, ), paddle.nn.Tanh(), ){INPUT}"
FROZEN = f"paddle.nn.Linear(3, 4, paddle.ParamAttr(trainable=False, ), ){INPUT}"


@pytest.mark.parametrize(
    "case",
    [
        SEQUENTIAL,
        FROZEN,
        f'paddle.nn.Sequential(tuple("a",paddle.nn.Dropout(),), tuple("b",paddle.nn.BatchNorm1D(3, ),), ){INPUT}',
        f'paddle.nn.Linear(3, 4, paddle.ParamAttr("named", ), paddle.nn.initializer.Normal(), ){INPUT}',
    ],
)
def test_right_cases_pass(case):
    assert_status(case, "pass")


def test_layers_in_the_wrong_order_are_caught(monkeypatch):
    monkeypatch.setattr(paddle.nn.Sequential, "forward", lambda self, x: self[0](self[1](x)))
    assert_status(SEQUENTIAL, "mismatch")


def test_an_eval_that_does_not_reach_the_layers_is_caught(monkeypatch):
    monkeypatch.setattr(paddle.nn.Sequential, "eval", lambda self: self)
    assert_status(f"paddle.nn.Sequential(paddle.nn.BatchNorm1D(3, ), ){INPUT}", "mismatch")


def test_a_frozen_parameter_that_gets_a_gradient_is_caught(monkeypatch):
    real = paddle.nn.Linear.__init__
    monkeypatch.setattr(paddle.nn.Linear, "__init__", lambda self, rows, columns, attr: real(self, rows, columns))
    assert "gradient of layer.weight" in assert_status(FROZEN, "mismatch").message


def test_containers_that_double_at_each_step_are_refused_at_once():
    steps = [f"m{number + 1} = paddle.nn.Sequential(m{number}, m{number}, )" for number in range(40)]
    case = parse_case("; ".join(["m0 = paddle.nn.Tanh()", *steps, f"m40{INPUT}"]))
    with pytest.raises(TooMuchState):
        Survey(case.steps)
