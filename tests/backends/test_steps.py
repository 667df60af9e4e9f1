"""Steps on real Paddle and torch: what is checked, in every kind of mode, and what raises no false alarm."""

import paddle
import pytest
from paddle.jit.sot.utils.envs import min_graph_size_guard

from tests.support import assert_status, check, draw_of

F = "paddle.nn.functional"
X = 'x = Tensor([4, 8],"float32"); '
SHARED = f"{X}y = {F}.sigmoid(x, ); z = paddle.pow(y, 2.0, ); tuple(y,z,)"
WRITTEN = f"{X}x.scale_(2.0, ); y = x.abs(); y.add_(x, ); y.sum(axis=1, )"
THROUGH_A_VIEW = f"{X}v = x.reshape(list[32,], ); v.scale_(2.0, ); v.sum()"


@pytest.mark.parametrize("mode", ["accuracy", "paddle-only", "static", "to-static", "sot", "prim", "stable", "memory"])
@pytest.mark.parametrize("text", [SHARED, WRITTEN])
def test_steps_pass(text, mode):
    with min_graph_size_guard(0):
        assert_status(text, "pass", mode=mode)


@pytest.mark.parametrize(
    "text",
    [
        f'{X}paddle.gather({F}.relu(x, ), Tensor([30],"int64"), )',
        f"{X}parts = paddle.split(x, 2, ); paddle.concat(list[parts[1],parts[0].exp(),], )",
        f"{X}top = paddle.topk({F}.relu(x, ), 6, ); paddle.take_along_axis(x, top[1], 1, )",
        f"{X}y = {F}.dropout(x, 0.3, ); y.tanh()",
        f"{X}paddle.add(x, paddle.rand(list[4,8,], ), )",
        f"{X}paddle.multiply(x, x.detach(), )",
        f"{X}paddle.diag_embed(x.exp(), ).sum()",
        f'{X}x.astype("float16", ).astype("float32", ).exp()',
        f"{X}paddle.log(paddle.exp(x, ), )",
        f'{X}y = x.clone(); paddle.Tensor.__setitem__(y, slice(None,2,None), Tensor([8],"float32"), ); y',
        THROUGH_A_VIEW,
        'x = Tensor([4, 8],"int32"); rows = x.unbind(); x.add_(x.abs(), ); rows',
        f'{X}x.reshape_(list[2,16,], ); paddle.index_select(x, Tensor([9],"int64"), )',
    ],
)
def test_no_false_alarm(text):
    assert_status(text, "pass")
    for variation in ("special", "strided", "partial-grad"):
        assert (result := check(text, variation)) is None or result.status == "pass", result.message


@pytest.mark.parametrize(
    "text",
    [
        f'paddle.topk({F}.gelu(Tensor([200, 300],"float32"), ), 100, largest=False, )',
        f'paddle.unique({F}.gelu(Tensor([200, 300],"float32"), ), )',
        f"{X}paddle.equal(x.exp().log(), x, )",
        f'{X}y = Tensor([4, 8],"float32"); x.set_(y, ); x.add_(x.abs(), ); x',
    ],
)
def test_the_last_bit_of_an_earlier_step_is_no_finding(text):
    assert_status(text, "pass")


def test_a_wrong_step_is_not_excused_by_what_follows(plant):
    plant(f"{F}.gelu", lambda real, x: real(x) * 1.0001)
    assert_status(f"{X}paddle.unique({F}.gelu(x, ), )", "mismatch")


def test_a_shape_that_depends_on_random_values_gives_the_same_inputs():
    text = 'kept = paddle.nonzero(paddle.bernoulli(paddle.full(list[300,], 0.5, ), ), ); paddle.index_select(kept, Tensor([50],"int64"), )'
    results = [check(text) for _ in range(3)]
    assert len({result.inputs for result in results}) == 1
    assert {result.status for result in results} <= {"pass", "invalid"}


@pytest.mark.parametrize("mode", ["accuracy", "static", "to-static"])
def test_a_fault_in_an_early_step_is_caught_forward_and_backward(mode, plant, monkeypatch):
    def is_faulty():
        return mode == "accuracy" or not paddle.in_dynamic_mode()

    plant(f"{F}.sigmoid", lambda real, x: real(x) * (1.001 if is_faulty() else 1))
    found = assert_status(SHARED, "mismatch", mode=mode)
    assert (found.api, found.reason.observation) == ("paddle.nn.functional.sigmoid", "output 1")
    monkeypatch.undo()
    plant(f"{F}.sigmoid", lambda real, x: real(x) + (x - x.detach()) * (0.01 if is_faulty() else 0))
    assert assert_status(SHARED, "mismatch", mode=mode).reason.observation == "gradient of x"


def test_the_inputs_are_checked_afterwards(plant, monkeypatch):
    plant("paddle.Tensor.reshape", lambda real, x, shape: real(x, shape).clone())
    assert assert_status(THROUGH_A_VIEW, "mismatch").reason.observation == "x afterwards"
    monkeypatch.undo()
    plant(f"{F}.sigmoid", lambda real, x: (real(x.clone()), x.detach().zero_())[0])
    assert assert_status(SHARED, "mismatch", mode="paddle-only").reason.changed_inputs == ("x",)


def test_an_index_spans_the_result_that_it_points_into():
    draw = draw_of(f'{X}y = paddle.tile(x, list[5,1,], ); paddle.gather(y, Tensor([300],"int64"), )')
    assert draw.operands[1].values.max() == 19


def test_inputs_do_not_depend_on_the_mode():
    text = f'{X}h = {F}.linear(x, Tensor([8, 5],"float32"), ); {F}.cross_entropy(h, Tensor([4],"int64"), )'
    assert len({assert_status(text, "pass", mode=mode).inputs for mode in ("accuracy", "paddle-only", "static")}) == 1


@pytest.mark.parametrize(
    ("text", "mode", "status", "words"),
    [
        (f"{X}x[0]; x.abs()", "accuracy", "invalid", "no sequence"),
        (f"{X}paddle.matmul(x.abs(), x, )", "accuracy", "invalid", "contracted axes"),
        (f"{X}{F}.relu(paddle.log(x.sin(), ), )", "accuracy", "invalid", "an earlier step gives"),
        (f"{X}y = x.exp(); y.scale_(2.0, ); y", "paddle-only", "invalid", "inplace operation"),
        (f"{X}y = x.exp(); y.uniform_(); y.abs()", "accuracy", "no_reference", "not determined"),
        (f"{X}y = paddle.scale(x.floor(), 99.0, ); y.exp()", "accuracy", "invalid", "as at a pole"),
        (f"{X}{F}.dropout(paddle.subtract(x, x.detach(), ), 0.3, )", "accuracy", "invalid", "what it drew"),
        (
            f"{X}v = x.__getitem__(slice(None,None,-1), ); v.zero_(); x.sum()",
            "accuracy",
            "no_reference",
            "negative step",
        ),
        (f"{X}y = x.exp(); x", "accuracy", "invalid", "nothing to check"),
        (f"{X}y = x.exp(); paddle.Tensor.backward(y, ); y", "paddle-only", "invalid", "backward"),
        (THROUGH_A_VIEW, "static", "unsupported", "a view and its base"),
    ],
)
def test_what_cannot_be_judged_is_no_pass(text, mode, status, words):
    assert words in assert_status(text, status, mode=mode).message


def test_thousands_of_steps_run():
    assert_status('x = Tensor([2],"float64"); ' + "x = paddle.sin(x, ); " * 2000 + "x", "pass")


@pytest.mark.skipif(paddle.__version__ != "3.3.1", reason="a later release may have fixed it")
def test_the_predictor_overwrites_an_output_that_a_later_step_reads():
    assert assert_status(SHARED, "mismatch", mode="inference").reason.observation == "output 1"
    assert_status(SHARED, "pass", mode="onnx")
