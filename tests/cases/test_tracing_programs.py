import threading

import paddle
import pytest
from paddle import nn
from paddle.nn import functional as F

from apitest import trace
from apitest.cases.parser import ParseError, parse_case
from apitest.cases.printer import format_case
from apitest.cases.recordings import TraceFolder, key_of
from apitest.cases.tracing import flow
from tests.command_line import apitest
from tests.support import assert_status, check


@pytest.fixture
def traced(tmp_path):
    """Gives the lines for a function, whose result outlives the trace."""
    # Labels are part of a case, and so decide what is drawn for it.
    paddle.seed(0)

    def run(function, name="trace.txt"):
        run.folder = TraceFolder.beside(tmp_path / name)
        with trace(tmp_path / name, programs=True):
            run.result = function()
        lines = (tmp_path / name).read_text().splitlines()
        assert lines == [format_case(parse_case(line)) for line in lines]
        return lines

    return run


def passes(traced, line, **settings):
    assert_status(line, "pass", traces=(str(traced.folder.path),), **settings)


def negative(*shape):
    return -paddle.rand(shape)


def test_what_outlives_the_trace_or_is_read_is_an_output(traced):
    x = negative(4, 8)

    def program():
        kept = F.sigmoid(x)
        read = paddle.sin(paddle.cos(kept))
        read.numpy()
        return kept, paddle.pow(read, 2.0)

    assert traced(program) == [
        'x1 = Tensor([4, 8],"float32"); v1 = paddle.nn.functional.sigmoid(x1, ); v2 = paddle.cos(v1, ); '
        "v3 = paddle.sin(v2, ); v4 = paddle.pow(v3, 2.0, ); tuple(v1,v3,v4,)"
    ]


def test_a_value_that_is_last_written_in_place_is_checked(traced):
    x = negative(3)
    (line,) = traced(lambda: paddle.exp(x).scale_(2.0) is None)
    assert line.endswith("v2 = paddle.Tensor.scale_(v1, 2.0, ); tuple(v1,)")


class Tagger(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.lstm = nn.Embedding(20, 4), nn.LSTM(4, 3, num_layers=2, direction="bidirect")
        self.gru, self.norm = nn.GRU(6, 5), nn.BatchNorm(5, act="relu")
        self.head = nn.Sequential(nn.Dropout(0.25), nn.Linear(5, 3))

    def forward(self, tokens):
        hidden = self.gru(self.lstm(self.words(tokens))[0])[0]
        return self.head(self.norm(hidden[:, -1]))


def training(steps):
    model, tokens = Tagger(), paddle.randint(0, 20, [8 * steps, 9])
    optimizer = paddle.optimizer.AdamW(parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0))

    def train():
        for step in range(steps):
            F.cross_entropy(model(tokens[8 * step : 8 * step + 8]), paddle.randint(0, 3, [8])).backward()
            optimizer.step()
            optimizer.clear_grad()

    return train


def test_a_training_loop_is_a_forward_pass_and_an_update_however_long_it_runs(traced):
    forward, update = traced(training(5))
    assert forward.count("_C_ops.rnn(") == 2
    assert "batch_norm(" in forward
    assert "relu(" in forward
    assert "squared_l2_norm(" in update
    assert "adamw_(" in update
    assert [traced.folder.times()[key_of(line)] for line in (forward, update)] == [5, 5]
    assert not traced.folder.skipped()
    passes(traced, forward)
    passes(traced, update)


def test_a_fault_in_an_optimizer_operator_is_found(traced, monkeypatch):
    _, update = traced(training(1))
    right = paddle._C_ops.adamw_
    monkeypatch.setattr(paddle._C_ops, "adamw_", lambda x, grad, rate, *rest: right(x, grad, rate * 1.01, *rest))
    assert check(update).status == "mismatch"


def test_steps_keep_their_line_and_layer_and_a_model_reaches_the_predictor(traced):
    model, tokens = Tagger(), paddle.randint(0, 20, [8, 9])
    model.eval()
    with paddle.no_grad():
        (line,) = traced(lambda: [model(tokens).tolist() for _ in range(3)])
    recording = traced.folder.recording(line)
    *_, last = recording.origins.values()
    assert last == (__file__, Tagger.forward.__code__.co_firstlineno + 2, "Tagger.head.1")
    assert {"words.weight", "norm._variance"} <= set(recording.labels.values())
    assert recording.stopped >= recording.labels.keys()
    passes(traced, line, mode="inference")


@pytest.mark.parametrize("dropout", [F.dropout, F.dropout2d])
def test_a_gradient_is_checked_through_a_dropout_of_zeros(traced, dropout):
    x = paddle.randn([2, 6, 3, 3])
    x.stop_gradient = False
    (line,) = traced(lambda: dropout(F.relu(x)))
    passes(traced, line)


def test_functions_that_were_taken_before_the_trace_are_followed(traced):
    class Block(nn.Layer):
        def __init__(self):
            super().__init__()
            self.act, self.others = F.mish, [F.hardswish, F.leaky_relu, F.gelu]

        def forward(self, x):
            for function in (self.act, *self.others):
                x = function(x)
            return x

    block, x, mish = Block(), negative(3), F.mish
    (line,) = traced(lambda: block(x))
    assert [call.api.rpartition(".")[2] for call in parse_case(line).calls] == [
        "mish",
        "hardswish",
        "leaky_relu",
        "gelu",
    ]
    assert block.act is mish
    passes(traced, line)


def test_second_derivatives_and_no_grad(traced):
    net, x = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1)), negative(5, 2)

    def program():
        points = x * 2
        points.stop_gradient = False
        u = net(points)
        with paddle.no_grad():
            weight = paddle.exp(u)
        (slope,) = paddle.grad(weight * u, points, create_graph=True)
        return paddle.grad(slope, points, create_graph=True)

    before, whole = traced(program)
    assert "paddle.grad(" not in before
    assert whole.count("paddle.grad(") == 2
    assert "detach(" in whole
    passes(traced, before, mode="static")
    passes(traced, whole)


@pytest.mark.parametrize("full_graph", [True, False])
def test_a_to_static_model_is_followed_and_can_still_be_saved(traced, tmp_path, full_graph):
    model = paddle.jit.to_static(nn.Sequential(nn.Conv2D(2, 3, 1), nn.ReLU()), full_graph=full_graph)
    x = negative(1, 2, 4, 4)

    def program():
        model(x)
        if full_graph:
            paddle.jit.save(model, str(tmp_path / "model"))

    (line,) = traced(program)
    assert [call.api for call in parse_case(line).calls] == [f"paddle.nn.functional.{f}" for f in ("conv2d", "relu")]


@pytest.mark.parametrize(("limit", "most"), [("MAX_STEPS", 10), ("MAX_LINE_LENGTH", 400)])
def test_a_program_past_a_limit_is_cut_into_parts(traced, monkeypatch, limit, most):
    monkeypatch.setattr(flow, limit, most)
    x = negative(2)

    def program():
        y = x
        for power in range(30):
            y = paddle.pow(y, power)
        return y

    lines = traced(program)
    assert sum(line.count("paddle.pow(") for line in lines) == 30
    assert all((len(parse_case(line).steps) if limit == "MAX_STEPS" else len(line)) <= most for line in lines)


def test_drawn_inputs_keep_a_deep_network_finite_and_valid(traced):
    net = nn.Sequential(*[nn.Linear(64, 64) for _ in range(60)])
    x, ids = paddle.rand([2, 64]), paddle.randint(0, 2, [100])
    (line,) = traced(lambda: paddle.gather(F.relu(net(x.log())), ids.flatten()))
    passes(traced, line)


def test_steps_that_rely_on_the_length_of_a_selection_are_a_part_of_their_own(traced):
    x, mask = negative(90), paddle.arange(90) < 6
    lines = traced(lambda: paddle.masked_select(x, mask).reshape([6, 1]))
    assert [check(line).status for line in lines] == ["pass", "pass"]


def test_threads_and_failed_calls_and_operators_without_a_reference(traced, capsys):
    x = negative(2, 3)

    def program():
        thread = threading.Thread(target=paddle.tan, args=(x,))
        thread.start()
        thread.join()
        with pytest.raises(ValueError, match="InvalidArgument"):
            paddle.matmul(x, x)
        return paddle.sin(paddle._C_ops.frobenius_norm(paddle.cos(x), [0], False, False))

    lines = traced(program)
    assert sorted(call.api for line in lines for call in parse_case(line).calls) == [
        "paddle.cos",
        "paddle.sin",
        "paddle.tan",
    ]
    assert "skipped paddle._C_ops.frobenius_norm" in capsys.readouterr().err


def test_a_trace_of_calls_names_what_it_skipped(tmp_path, capsys):
    with trace(tmp_path / "trace.txt"):
        training(1)()
    said = capsys.readouterr().err
    assert "paddle._C_ops.rnn (2 times)" in said
    assert "paddle._C_ops.adamw_" in said
    assert [file.name for file in tmp_path.iterdir()] == ["trace.txt"]


def test_the_command_follows_a_forked_child_and_keeps_the_call_of_a_crash(tmp_path):
    (tmp_path / "program.py").write_text(
        "import ctypes, multiprocessing, paddle\n"
        "x = paddle.to_tensor([-1.0])\n"
        "child = multiprocessing.get_context('fork').Process(target=lambda: x.sin().cos())\n"
        "child.start(); child.join()\n"
        "x.exp(); ctypes.string_at(0)\n"
    )
    finished = apitest("trace", "--programs", "--out", tmp_path / "trace.txt", "--", tmp_path / "program.py")
    assert finished.returncode > 128
    assert "only the last new call is kept" in finished.stderr
    assert (tmp_path / "trace.txt").read_text().splitlines() == [
        'x1 = Tensor([1],"float32"); v1 = paddle.Tensor.sin(x1, ); v2 = paddle.Tensor.cos(v1, )',
        'paddle.Tensor.exp(Tensor([1],"float32"), )',
    ]


@pytest.mark.parametrize("option", ["range=[1, 0]", "range=[0, 300]", "range=[0, 1.5]", "range=1", "persistable=1"])
def test_a_bad_tensor_option_is_refused(option):
    with pytest.raises(ParseError, match=option.partition("=")[0]):
        parse_case(f'paddle.abs(Tensor([2],"int8",{option}), )')
