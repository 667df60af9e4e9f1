"""The graph and export modes on real Paddle: that each is engaged, catches a fault, and passes nothing else."""

import gc
import weakref

import numpy as np
import paddle
import pytest
from paddle.jit.sot.utils.envs import min_graph_size_guard

from apitest.backends.paddle import eager, to_static
from apitest.backends.paddle.cinn import was_taken_by
from apitest.backends.paddle.dynamic_shapes import declared_shape
from apitest.backends.paddle.nodes import is_cast_of
from apitest.backends.paddle.onednn import primitives_run
from apitest.core.errors import IncompleteError
from apitest.core.settings import Settings
from apitest.modes.loading import prepare
from tests.command_line import ROOT, apitest, case_file, stored, unary
from tests.support import assert_status, check, draw_of

WITH_BACKWARD = ("static", "to-static", "sot", "prim", "onednn")
IN_PROCESS = (*WITH_BACKWARD, "inference", "onnx")
SOFTMAX = 'paddle.nn.functional.softmax(Tensor([3, 7],"float32"), )'
LGAMMA = 'paddle.lgamma(Tensor([6],"float32"), )'


@pytest.fixture(autouse=True)
def _as_in_a_worker():
    with min_graph_size_guard(0):
        yield
    assert paddle.in_dynamic_mode()
    assert not paddle.base.core._is_fwd_prim_enabled()
    assert not paddle.get_flags("FLAGS_use_mkldnn")["FLAGS_use_mkldnn"]


@pytest.fixture
def in_graphs(plant):
    """Like `plant`, but eager mode keeps the real API."""

    def planter(api, faulty):
        def either(real, x, *args, **kwargs):
            return (real(x, *args, **kwargs)) if isinstance(x, paddle.Tensor) else faulty(real, x, *args, **kwargs)

        plant(api, either)

    return planter


@pytest.fixture
def faulty_softmax(monkeypatch):
    """Below the API, which SOT must still know as Paddle's own."""

    def planter(faulty):
        real = paddle._C_ops.softmax

        def softmax(x, *args, **kwargs):
            out = real(x, *args, **kwargs)
            return out if isinstance(x, paddle.Tensor) else faulty(out)

        monkeypatch.setattr(paddle._C_ops, "softmax", softmax)

    return planter


@pytest.mark.parametrize("mode", IN_PROCESS)
def test_a_mode_passes_the_real_operator_and_catches_a_fault_that_only_graphs_have(mode, faulty_softmax):
    assert_status(SOFTMAX, "pass", mode=mode)
    assert_status(SOFTMAX, "pass", mode=mode, dynamic_shapes=True)
    faulty_softmax(lambda out: out * 1.0002)
    result = assert_status(SOFTMAX, "mismatch", mode=mode)
    assert result.stage == "forward"
    assert ("as in mode" in result.message) == (mode not in ("static", "to-static"))


@pytest.mark.parametrize("mode", WITH_BACKWARD)
def test_a_wrong_gradient_is_caught(mode, faulty_softmax):
    faulty_softmax(lambda out: out * 2 + out.detach() * -1)
    assert assert_status(SOFTMAX, "mismatch", mode=mode).stage == "backward"


@pytest.mark.parametrize(
    ("mode", "reason"),
    [("prim", "no operator was decomposed"), ("onednn", "oneDNN ran no primitive"), ("onnx", "unsupported operators")],
)
def test_a_case_that_the_mechanism_does_not_take_is_unsupported(mode, reason):
    assert reason in assert_status(LGAMMA, "unsupported", mode=mode).message


def test_sot_is_unsupported_where_it_falls_back():
    with min_graph_size_guard(10):
        assert "eagerly" in assert_status(SOFTMAX, "unsupported", mode="sot").message
    # It breaks the graph at the call, and then compiles the further operator alone.
    breaking = 'paddle.Tensor.fill_(Tensor([6],"float32"), 2.0, )'
    assert "eagerly" in assert_status(breaking, "unsupported", mode="sot").message
    assert_status(SOFTMAX, "pass", mode="sot")


def test_to_static_is_unsupported_when_it_is_switched_off():
    paddle.jit.enable_to_static(False)
    try:
        assert "switched off" in assert_status(SOFTMAX, "unsupported", mode="to-static").message
    finally:
        paddle.jit.enable_to_static(True)


def test_inference_runs_in_one_predictor_with_its_default_of_onednn(monkeypatch):
    predictors = []
    real = paddle.inference.create_predictor
    monkeypatch.setattr(paddle.inference, "create_predictor", lambda config: predictors.append(config) or real(config))
    with primitives_run() as primitives:
        assert_status(SOFTMAX, "pass", mode="inference")
    assert (len(predictors), primitives) == (1, ["softmax"])


def test_openvino_is_engaged_and_catches_a_fault(tmp_path):
    plugin = tmp_path / "fault.py"
    plugin.write_text(
        "import paddle\n"
        "real = paddle.nn.functional.relu\n"
        "def relu(x):\n"
        "    return real(x) * (1.0 if paddle.in_dynamic_mode() else 1.0002)\n"
        "relu.__module__ = real.__module__\n"
        "paddle.nn.functional.relu = relu\n"
    )
    relu = 'paddle.nn.functional.relu(Tensor([3, 7],"float32"), )'
    # In the legacy IR the first rejects its argument's type, the second fails within, and the third does nothing.
    legacy = [unary("abs"), unary("fft.rfft"), unary("nn.functional.swiglu", 4)]
    cases = case_file(tmp_path / "cases.txt", [SOFTMAX, LGAMMA, relu, *legacy])
    run = apitest("run", cases, "--mode", "openvino", "--plugin", plugin, "--workers", 1, "--out", tmp_path / "run")
    assert run.returncode == 1, run.stderr
    assert not (ROOT / "__cache__").exists()
    results = stored(tmp_path / "run")
    assert [results[case].status for case in (SOFTMAX, LGAMMA, relu)] == ["pass", "unsupported", "mismatch"]
    # Paddle has a kernel for it, so Paddle did not run the model.
    assert results[LGAMMA].message == "OpenVINO cannot convert the model"
    if paddle.__version__ == "3.3.1":
        assert [results[case].status for case in legacy] == ["unsupported", "paddle_error", "paddle_error"]


@pytest.mark.parametrize(
    ("mode", "reason"), [("cinn", "with CINN"), ("tensorrt", "with TensorRT"), ("openvino", "FLAGS_enable_pir_api=0")]
)
def test_a_mode_that_cannot_run_stops_with_the_reason(mode, reason):
    with pytest.raises(IncompleteError, match=reason):
        prepare(Settings(mode=mode))


@pytest.mark.parametrize(("mode", "reason"), [("cinn", "ordinary kernels"), ("openvino", "without OpenVINO")])
def test_a_mechanism_that_paddle_silently_ignores_is_no_pass(mode, reason):
    assert reason in assert_status(SOFTMAX, "unsupported", mode=mode).message


def test_an_engine_that_took_only_the_further_operator_proves_nothing():
    before = ["pd_op.data", "pd_op.tanh", "pd_op.cast"]
    assert was_taken_by("jit_kernel", before, ["pd_op.data", "cinn_runtime.jit_kernel"])
    assert not was_taken_by("jit_kernel", before, ["pd_op.data", "pd_op.tanh_", "cinn_runtime.jit_kernel"])
    assert not was_taken_by("jit_kernel", before, ["pd_op.data", "pd_op.exp", "pd_op.cast"])


@pytest.mark.parametrize("mode", ["static", "to-static"])
@pytest.mark.parametrize(
    "case",
    [
        'paddle.Tensor.add_(Tensor([2, 3],"float32"), Tensor([3],"float32"), )',
        'paddle.nn.functional.dropout(Tensor([7, 5],"float32"), inplace=True, )',
        'paddle.nn.functional.batch_norm(Tensor([4, 5],"float32"), Tensor([5],"float32"), Tensor([5],"float32"), Tensor([5],"float32"), Tensor([5],"float32"), training=True, )',
        'paddle.topk(Tensor([4, 5],"float32"), 2, )',
        'paddle.sum(Tensor([6, 4],"bfloat16"), )',
        'paddle.abs(Tensor([0, 4],"float32"), )',
        "paddle.empty(list[2,3,], )",
        "paddle.rand(list[2,3,], )",
    ],
)
def test_unusual_calls_raise_no_false_alarm(mode, case):
    assert_status(case, "pass", mode=mode)


@pytest.mark.parametrize(
    ("mode", "case", "reason"),
    [
        ("static", 'paddle.as_strided(Tensor([6],"float64"), list[3,3,], list[1,1,], )', "dynamic graph mode"),
        ("sot", 'paddle.unfold(Tensor([6],"float32"), 0, 3, 1, )', "dynamic graph mode"),
        ("to-static", 'paddle.Tensor.zero_(Tensor([6],"float32"), )', "no method"),
        ("to-static", 'paddle.Tensor.dim(Tensor([6],"float32"), )', "no tensor"),
        ("inference", 'paddle.nn.functional.dropout(Tensor([6],"float32"), )', "evaluation mode"),
        ("onnx", "paddle.rand(list[2,3,], )", "cannot be seeded"),
    ],
)
def test_what_is_not_meant_for_graphs_is_unsupported(mode, case, reason):
    assert reason in assert_status(case, "unsupported", mode=mode).message


def test_a_wrongly_declared_shape_is_caught_although_the_values_are_right(faulty_softmax):
    def misdeclared(out):
        out.set_shape([7, 3])
        return out

    faulty_softmax(misdeclared)
    assert "declares shape [7, 3]" in assert_status(SOFTMAX, "mismatch", mode="to-static").message


def test_dynamic_shapes_catch_a_length_that_is_read_while_tracing(in_graphs):
    case = 'paddle.mean(Tensor([8],"float32"), )'
    in_graphs("paddle.mean", lambda real, x: x.sum() / x.shape[0])
    assert_status(case, "pass", mode="to-static")
    assert_status(case, "mismatch", mode="to-static", dynamic_shapes=True)


@pytest.mark.parametrize(
    ("case", "declared"),
    [
        ('paddle.squeeze(Tensor([1, 4, 1, 3],"float32"), )', [[1, -1, 1, -1]]),
        ('paddle.squeeze(Tensor([1, 4, 1, 3],"float64"), axis=list[-2,1,], )', [[-1, 4, 1, -1]]),
        ('paddle.Tensor.squeeze_(Tensor([1, 3],"float32"), 1, )', [[-1, 3]]),
        ('paddle.gather_nd(Tensor([4, 3, 2],"float32"), Tensor([7, 2],"int64"), )', [[-1, -1, -1], [-1, 2]]),
        ('paddle.Tensor.reshape(Tensor([2, 6],"float32"), Tensor([2, 2],"int64"), )', [[-1, -1], [2, 2]]),
        ('paddle.zeros(Tensor([2, 3],"int64"), "bool", )', [[2, 3]]),
    ],
)
def test_dynamic_shapes_keep_the_lengths_that_decide_the_rank(case, declared):
    draw = draw_of(case)
    assert [declared_shape(draw, operand, "all") for operand in draw.operands] == declared
    assert_status(case, "pass", mode="static", dynamic_shapes=True)


def test_dynamic_shapes_narrow_to_what_the_api_accepts(in_graphs):
    conv = 'paddle.nn.functional.conv2d(Tensor([2, 3, 5, 5],"float32"), Tensor([4, 3, 3, 3],"float32"), )'
    assert_status(conv, "pass", mode="static", dynamic_shapes=True)

    def asks_for_the_length(real, x):
        if x.shape[0] < 0:
            raise ValueError("The first dimension of the input should be defined.")
        return real(x)

    in_graphs("paddle.lgamma", asks_for_the_length)
    assert "needs static shapes" in assert_status(LGAMMA, "unsupported", mode="static", dynamic_shapes=True).message


def test_computing_with_an_open_length_is_no_refusal_of_it(in_graphs):
    in_graphs("paddle.lgamma", lambda real, x: real(x).reshape([range(x.shape[0] + 1)[-1]]))
    assert assert_status(LGAMMA, "paddle_error", mode="static", dynamic_shapes=True).reason.is_batch_only
    # Here it is we who declare one of two equal lengths open, and the other not.
    unlike = 'paddle.nn.functional.dice_loss(Tensor([3, 7, 5],"float32"), Tensor([3, 7, 1],"int64"), )'
    assert "needs static shapes" in assert_status(unlike, "unsupported", mode="static", dynamic_shapes=True).message


@pytest.mark.skipif(paddle.__version__ != "3.3.1", reason="a later release may have fixed them")
@pytest.mark.parametrize(
    ("case", "variation", "status"),
    [
        ('paddle.unique(Tensor([6],"int64"), )', "plain", "paddle_error"),
        ('paddle.clip(Tensor([2],"int64"), 0, 16777217, )', "special", "mismatch"),
        ('paddle.histogram_bin_edges(Tensor([5],"float32"), bins=4, min=-1, max=1, )', "plain", "paddle_error"),
    ],
)
def test_the_known_bugs_of_graphs_are_found(case, variation, status):
    assert_status(case, status, variation, mode="to-static")


@pytest.mark.parametrize("mode", ["static", "to-static", "sot"])
def test_a_graph_leaves_no_tensor_behind(mode):
    def allocated_after(length):
        assert check(f'paddle.tanh(Tensor([{length}],"float32"), )', mode=mode).status == "pass"
        gc.collect()
        return paddle.base.core.host_memory_stat_current_value("Allocated", 0)

    first, *_, last = (allocated_after(100_000 + extra) for extra in range(4))
    assert last - first < 100_000


@pytest.mark.skipif(paddle.__version__ != "3.3.1", reason="a later release may have fixed it")
def test_an_error_inside_sot_is_told_by_its_cause_and_not_its_traceback():
    result = assert_status('paddle.nn.init.ones_(Tensor([2, 3],"float32"), )', "paddle_error", mode="sot")
    assert result.message.startswith("InnerError: HasNoAttributeError: ")


def test_sot_of_paddle_2_stops_the_run_and_is_no_finding(monkeypatch):
    monkeypatch.setattr("apitest.backends.paddle.sot.OpcodeExecutorCache", lambda: None)
    with pytest.raises(IncompleteError, match=r"Paddle 3\.0 or later"):
        prepare(Settings(mode="sot"))


def test_a_compiled_function_lives_until_its_backward_pass():
    built = []

    class Watched(to_static.Run):
        def prove(self, compiled, tensors):
            built.append(weakref.ref(compiled))

        def run_backward(self, gradients):
            gc.collect()
            built.append(built[0]())
            return super().run_backward(gradients)

    eager.run(draw_of(SOFTMAX), lambda stage: None, make_run=Watched)
    assert built[1] is not None


def test_a_further_operator_may_see_a_float16_value_before_its_rounding_but_no_other():
    exact = np.float32([1.0003, -2.7001])
    assert is_cast_of(exact, exact.astype(np.float16), "float16")
    assert not is_cast_of(exact * np.float32(1.002), exact.astype(np.float16), "float16")
