"""Views, saved tensors and kept gradients, as steps."""

import paddle
import pytest

from apitest.backends.torch import reference
from tests.support import assert_status, draw_of

X = 'x = Tensor([2, 3],"float32"); '
Y = X + "y = paddle.scale(x, 2.0, ); "
INTEGERS = 'y = Tensor([2, 3],"int64"); '
ACCUMULATING = X + "x.sin().backward(); x.exp().backward(); x.grad"


@pytest.mark.parametrize(
    "steps",
    [
        'x.exp().backward(Tensor([2, 3],"float32"), ); x.clear_grad(); x.sin().backward(); x.grad',
        "x.sin().backward(); x.grad.scale_(0.5, ); x.exp().backward(); x.grad",
        "y = x.exp(); y.retain_grads(); paddle.autograd.backward(list[y.sin(),y,], ); tuple(x.grad,y.grad,)",
        "y = x.exp(); z = y.sin(); y.stop_gradient = True; tuple(z,paddle.multiply(x, y, ),y.stop_gradient,)",
        "y = x.T; y.requires_grad_(False, ); paddle.matmul(x, y, )",
        "z = x.sin(); x.stop_gradient = True; tuple(z,x.exp(),)",
        "y = x.exp(); paddle.grad(paddle.multiply(x, y, ), x, no_grad_vars=y, )",
        "paddle.grad(x.tanh(), x, create_graph=True, )",
        "y = x.detach().clone(); v = y.flatten(); y.reshape_(list[3,2,], ); v.scale_(2.0, ); y",
        "m = paddle.nn.Linear(3, 2, ); m.weight.detach().scale_(3.0, ); m(x, )",
    ],
)
def test_right_steps_pass(steps):
    assert not assert_status(X + steps, "pass").message


@pytest.mark.parametrize(
    "steps",
    [
        "y = x.exp(); y.scale_(3.0, ); y",
        "y = x.exp(); y.scale_(3.0, ); y.backward(); x.grad",
        "y = x.exp(); y.backward(); y.backward(); x.grad",
    ],
)
def test_a_backward_pass_may_be_refused_once_a_step_has_spoilt_it(steps):
    assert "overwrote or freed" in assert_status(X + steps, "pass").message


def test_a_graph_that_is_freed_despite_retain_graph_is_caught(plant):
    plant("paddle.Tensor.backward", lambda real, y, retain_graph=False: real(y))
    assert_status(X + "y = x.exp(); y.backward(retain_graph=True, ); y.backward(); x.grad", "paddle_error")


def test_a_layer_that_overwrites_what_it_saved_is_caught(monkeypatch):
    monkeypatch.setattr(paddle.nn.Linear, "forward", lambda self, x: (x @ self.weight).tanh().scale_(1.0))
    case = 'paddle.nn.Linear(3, 2, bias_attr=False, )(Tensor([2, 3],"float32"), )'
    assert "inplace" in assert_status(case, "paddle_error", mode="paddle-only").message


def test_an_unused_output_may_get_zeros_but_nothing_else(plant):
    case = X + "y = x.split(2, ); paddle.grad(y[0].sin(), y[1], allow_unused=True, )"
    plant("paddle.grad", lambda real, y, x, allow_unused: [paddle.zeros_like(x)])
    assert_status(case, "pass")
    plant("paddle.grad", lambda real, y, x, allow_unused: [paddle.ones_like(x)])
    assert_status(case, "mismatch")


def test_a_kink_in_a_gradient_that_a_step_takes_is_no_finding():
    assert_status(X + "paddle.grad(paddle.nn.functional.leaky_relu(x, 0.25, ), x, )", "pass", "special")


def test_a_view_that_copies_is_caught(plant):
    case = INTEGERS + "v = y.view(list[3,2,], ); v.scale_(3.0, 1.0, ); y"
    assert_status(case, "pass")
    plant("paddle.Tensor.view", lambda real, *args: real(*args).clone())
    assert_status(case, "mismatch")


def test_a_clone_that_aliases_is_caught(plant):
    case = INTEGERS + "v = paddle.clone(y, ); v.scale_(3.0, 1.0, ); tuple(y,v,)"
    assert_status(case, "pass")
    plant("paddle.clone", lambda real, x: x.detach())
    assert_status(case, "mismatch")


def test_where_the_documents_are_silent_a_view_is_as_right_as_a_copy(plant):
    case = INTEGERS + "v = paddle.unstack(y, ); v[1].scale_(3.0, 1.0, ); y"
    assert_status(case, "pass")
    plant("paddle.unstack", lambda real, x: [x[0], x[1]])
    assert_status(case, "pass")


def test_a_gradient_that_overwrites_is_caught(monkeypatch):
    assert_status(ACCUMULATING, "pass")
    real, leaves = paddle.Tensor.sin, []
    monkeypatch.setattr(paddle.Tensor, "sin", lambda x: real(leaves.append(x) or x))
    backward = paddle.Tensor.backward
    monkeypatch.setattr(paddle.Tensor, "backward", lambda y: leaves[-1].clear_gradient(False) or backward(y))
    assert_status(ACCUMULATING, "mismatch")


def test_the_reference_follows_a_write_through_a_view_to_the_gradient_of_its_base():
    draw = draw_of(Y + "paddle.Tensor.__getitem__(y, 0, ).scale_(4.0, ); y")
    outcome = reference.run(draw)
    assert (outcome.gradients[0] == draw.output_gradients(outcome.outputs)[0] * [[8], [2]]).all()


def test_the_reference_differentiates_with_the_statistics_of_the_forward_pass():
    start = 'm = paddle.nn.BatchNorm1D(1, ); m.eval(); y = m(Tensor([2, 1],"float32"), ); m.train(); '
    draw = draw_of(start + 'm(Tensor([2, 1],"float32"), ); y')
    state = {draw.label(operand): operand.values for operand in draw.operands}
    outcome = reference.run(draw)
    slope = state["m.weight"] / (state["m._variance"] + 1e-5) ** 0.5
    assert outcome.gradients[2] == pytest.approx(draw.output_gradients(outcome.outputs)[0] * slope, rel=1e-5)
