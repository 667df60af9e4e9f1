import numpy as np
import paddle
import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status, draw_of

ONE = 'parameters=list[Tensor([4, 3],"float32"),]'
THREE = 'parameters=list[Tensor([3],"float32"),Tensor([3],"float32"),Tensor([3],"float32"),]'
NAMES = ["SGD", "Adam", "Adamax", "Adagrad", "Adadelta", "Lamb", "NAdam", "RAdam"]


def case(name, rate=0.001, options="", parameters=ONE):
    return f"paddle.optimizer.{name}({rate}, {parameters}, {options})"


def change_argument(monkeypatch, name, keyword, change):
    cls = getattr(paddle.optimizer, name)
    real = cls.__init__
    monkeypatch.setattr(cls, "__init__", lambda *args, **kwargs: real(*args, **kwargs | {keyword: change(kwargs)}))


def stepped(name, gradients, start=1.0, **options):
    """The reference's parameter after steps on these gradients."""
    parameter = torch.tensor([start], dtype=torch.float64, requires_grad=True)
    optimizer = convert(f"paddle.optimizer.{name}")(parameters=[parameter], **options)
    for gradient in gradients:
        parameter.grad = torch.full_like(parameter, gradient)
        optimizer.step()
    return parameter.item()


@pytest.mark.parametrize(("name", "rate"), [*((name, 0.001) for name in NAMES), ("Adam", 0.01), ("LBFGS", 1.0)])
def test_a_step_that_is_one_percent_too_long_shows_in_float32(name, rate, monkeypatch):
    assert_status(case(name, rate), "pass")
    cls = getattr(paddle.optimizer, name)
    real = cls.__init__
    monkeypatch.setattr(cls, "__init__", lambda self, given, **kwargs: real(self, given * 1.01, **kwargs))
    assert_status(case(name, rate), "mismatch")


@pytest.mark.parametrize(
    ("name", "keyword"),
    [*((name, "weight_decay") for name in ("SGD", "Adam", "AdamW", "Adadelta")), ("Lamb", "lamb_weight_decay")],
)
def test_a_decay_that_is_applied_twice_shows(name, keyword, monkeypatch):
    text = case(name, options=f"{keyword}=0.01, ")
    assert_status(text, "pass")
    change_argument(monkeypatch, name, keyword, lambda kwargs: 2 * kwargs[keyword])
    assert_status(text, "mismatch")


@pytest.mark.parametrize(
    ("name", "keyword", "given", "default"),
    [
        ("Adam", "amsgrad", True, False),
        ("ASGD", "batch_num", 7, 8),
        ("Rprop", "etas", "tuple(0.6,1.2,)", (0.5, 1.2)),
        ("SGD", "grad_clip", "paddle.nn.ClipGradByGlobalNorm(10.0, )", None),
    ],
)
def test_an_option_that_matters_only_in_later_steps_shows(name, keyword, given, default, monkeypatch):
    text = case(name, options=f"{keyword}={given}, ")
    assert_status(text, "pass")
    change_argument(monkeypatch, name, keyword, lambda kwargs: default)
    assert_status(text, "mismatch")


@pytest.mark.parametrize("lost", ["moment2", "LR_Scheduler"])
def test_state_that_is_lost_in_the_round_trip_shows(lost, monkeypatch):
    text = case("Adam", "paddle.optimizer.lr.StepDecay(0.01, 2, 0.5, )")
    assert_status(text, "pass")
    real = paddle.optimizer.Adam.state_dict

    def state_dict(self):
        blank = {"last_epoch": 0, "last_lr": 0.01}
        return {
            key: value if lost not in key else blank if key == "LR_Scheduler" else paddle.zeros_like(value)
            for key, value in real(self).items()
        }

    monkeypatch.setattr(paddle.optimizer.Adam, "state_dict", state_dict)
    assert "restored step 6" in assert_status(text, "mismatch").message


def test_a_parameter_without_a_gradient_must_not_decay(monkeypatch):
    text = case("AdamW", parameters=THREE)
    assert_status(text, "pass")
    real = paddle.optimizer.AdamW.step

    def step(self):
        for parameter in self._parameter_list:
            if parameter.grad is None:
                (parameter * 0).sum().backward()
        real(self)

    monkeypatch.setattr(paddle.optimizer.AdamW, "step", step)
    assert "parameter 3 after step 1" in assert_status(text, "mismatch").message


def test_the_parameters_may_be_those_of_a_layer(monkeypatch):
    layer = "paddle.nn.Linear(3, 2, paddle.ParamAttr(learning_rate=0.5, ), )"
    text = case("SGD", 0.01, parameters=f"parameters={layer}.parameters()")
    assert_status(text, "pass")
    monkeypatch.setattr(paddle.optimizer.SGD, "_create_param_lr", lambda self, pair: self._global_learning_rate())
    assert_status(text, "mismatch")


def test_a_schedule_that_ends_early_ends_the_steps():
    draw = draw_of(case("SGD", "paddle.optimizer.lr.OneCycleLR(0.1, 7, )"))
    assert sum(call.api == "paddle.optimizer.SGD.step" for call in draw.calls) == 7


@pytest.mark.parametrize(
    ("name", "gradients", "options", "right"),
    [
        ("Momentum", [1], {"learning_rate": 0.1, "rescale_grad": 0.25}, 0.975),
        ("Momentum", [1, 0], {"learning_rate": torch.tensor(1.0)}, -0.9),
        ("Adam", [1], {"learning_rate": 0.1, "beta1": torch.tensor(0.5), "beta2": torch.tensor(0.75)}, 0.9),
        ("RAdam", [0], {"learning_rate": 0.5, "weight_decay": torch.tensor(0.5)}, 0.75),
        ("ASGD", [0, 0], {"learning_rate": 0.5, "batch_num": 2, "weight_decay": 1.0}, 0.25),
    ],
)
def test_the_reference_gives_the_documented_value_where_paddle_does_not(name, gradients, options, right):
    assert stepped(name, gradients, **options) == pytest.approx(right)


def test_a_global_norm_spans_the_groups():
    first, second = (torch.zeros(1, requires_grad=True) for _ in range(2))
    first.grad, second.grad = torch.tensor([3.0]), torch.tensor([4.0])
    groups = [{"params": [first], "weight_decay": 0}, {"params": [second]}]
    convert("paddle.optimizer.SGD")(1.0, groups, grad_clip=convert("paddle.nn.ClipGradByGlobalNorm")(1.0)).step()
    assert (first.item(), second.item()) == pytest.approx((-0.6, -0.8))


@pytest.mark.parametrize("name", ["Adam", "Momentum"])
def test_the_first_step_on_a_sparse_gradient_has_the_length_of_the_rate(name):
    table = torch.ones(3, 1, requires_grad=True)
    convert("paddle.nn.functional.embedding")(torch.tensor([2, 0]), table, sparse=True).sum().backward()
    convert(f"paddle.optimizer.{name}")(0.1, parameters=[table]).step()
    np.testing.assert_allclose(table.detach().ravel(), [0.9, 1, 0.9], rtol=1e-6)


def test_lazy_mode_leaves_the_rows_that_were_not_looked_up():
    table = torch.ones(2, 1, requires_grad=True)
    optimizer = convert("paddle.optimizer.Adam")(0.1, parameters=[table], lazy_mode=True)
    for row in (0, 1):
        convert("paddle.nn.functional.embedding")(torch.tensor([row]), table, sparse=True).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    assert table[0].item() == pytest.approx(0.9)


def test_lbfgs_follows_its_weight_decay_and_its_restored_history():
    def search(max_iter, steps, **options):
        x = torch.ones(2, dtype=torch.float64, requires_grad=True)
        state = None
        for _ in range(steps):
            optimizer = convert("paddle.optimizer.LBFGS")(max_iter=max_iter, parameters=[x], **options)
            if state:
                optimizer.set_state_dict(dict(state))

            def closure():
                x.grad = None
                loss = (torch.tensor([1, 3]) * (x - 2) ** 2).sum()
                loss.backward()
                return loss

            optimizer.step(closure)
            state = optimizer.state_dict()
        return x.tolist()

    assert search(20, 1, weight_decay=1.0) == pytest.approx([4 / 3, 12 / 7], abs=1e-4)
    assert search(1, 5) == pytest.approx(search(5, 1))
