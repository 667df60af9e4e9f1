"""`apitest model --saved`: the inputs, the model's files, and one build's check."""

import numpy as np
import paddle
import pytest
from paddle.base.proto import framework_pb2

from apitest.backends.export import user_model
from apitest.backends.export.prediction import Nudge, Prediction
from apitest.core.errors import UsageError
from apitest.core.program import TensorSpec
from apitest.workflows.model.saved_inputs import SavedModel
from tests.command_line import apitest, stored

SPECS = {"x": TensorSpec((-1, 3, -1), "float32"), "ids": TensorSpec((2,), "int64")}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("exported") / "net.v1"
    network = paddle.nn.Sequential(paddle.nn.Linear(3, 5), paddle.nn.Tanh(), paddle.nn.Linear(5, 2))
    paddle.jit.save(network, str(prefix), input_spec=[paddle.static.InputSpec([None, 3], "float32", "x")])
    return SavedModel(prefix).file, network


def test_inputs_follow_the_specification_and_the_options(tmp_path):
    assert {name: it.shape for name, it in SavedModel(tmp_path).inputs(SPECS, 0).items()} == {
        "x": (1, 3, 32),
        "ids": (2,),
    }
    np.savez(tmp_path / "own.npz", ids=np.array([7, 9], "int32"))
    inputs = SavedModel(tmp_path, ["x=2,3,5"], tmp_path / "own.npz").inputs(SPECS, 0)
    assert (inputs["x"].shape, inputs["ids"].dtype, inputs["ids"].tolist()) == ((2, 3, 5), "int64", [7, 9])


@pytest.mark.parametrize(
    ("shapes", "arrays", "words"),
    [
        (["x=1,4,5"], None, "does not fit"),
        (["y=1"], None, "no input 'y'; its inputs are x, ids"),
        (["1,3,5"], None, "name the input"),
        (["x=a"], None, "--shape takes"),
        (["x=100000,3,100000"], None, "more than"),
        ([], {"ids": np.array([0.5, 1])}, "cannot hold"),
        ([], {"ids": np.array([print, 1], object)}, "pickled objects are not read"),
    ],
)
def test_bad_inputs_are_refused(tmp_path, shapes, arrays, words):
    np.savez(tmp_path / "own.npz", **arrays or {})
    with pytest.raises(UsageError, match=words):
        SavedModel(tmp_path, shapes, arrays and tmp_path / "own.npz").inputs(SPECS, 0)


def test_a_model_can_be_cut_and_its_weights_nudged(exported):
    file, network = exported
    # Whole numbers are not nudged, so only the weights move.
    inputs = {"x": np.array([[1, 2, 3]], "float32")}
    assert user_model.describe([file]) == {"x": TensorSpec((-1, 3), "float32")}
    (tanh,) = [it for it in user_model.list_operators([file]) if it.name == "tanh"]
    (cut,) = user_model.predict([Prediction(file, inputs, end=tanh.position)])
    np.testing.assert_allclose(cut, network[:2](paddle.to_tensor(inputs["x"])).numpy(), atol=1e-5)
    (plain,), (moved,) = (
        user_model.predict([Prediction(file, inputs, False, nudge=it)]) for it in (None, Nudge(24, 0))
    )
    assert 0 < np.abs(plain - moved).max() < 1e-3


def test_the_older_format_is_read_cut_and_run(tmp_path):
    program, kinds = framework_pb2.ProgramDesc(), framework_pb2.VarType
    block = program.blocks.add(idx=0, parent_idx=-1)
    for name, kind in (("feed", kinds.FEED_MINIBATCH), ("fetch", kinds.FETCH_LIST)):
        block.vars.add(name=name, persistable=True).type.type = kind
    for name in "xyz":
        own = block.vars.add(name=name).type
        own.type, own.dense_tensor.tensor.data_type = kinds.DENSE_TENSOR, kinds.FP32
        own.dense_tensor.tensor.dims.extend([-1, 2])
    for kind, given, result in (
        ("feed", "feed", "x"),
        ("abs", "x", "y"),
        ("square", "y", "z"),
        ("fetch", "z", "fetch"),
    ):
        op = block.ops.add(type=kind)
        op.inputs.add(parameter="X", arguments=[given])
        op.outputs.add(parameter="Out", arguments=[result])
        if kind in ("feed", "fetch"):
            op.attrs.add(name="col", type=framework_pb2.INT, i=0)
    (file := tmp_path / "old.pdmodel").write_bytes(program.SerializeToString())
    (tmp_path / "old.pdiparams").touch()
    assert user_model.describe([file]) == {"x": TensorSpec((-1, 2), "float32")}
    assert [it.name for it in user_model.list_operators([file])] == ["abs", "square"]
    inputs = {"x": np.array([[-2, 3]], "float32")}
    assert user_model.predict([Prediction(file, inputs, False, end=1)])[0].tolist() == [[2, 3]]


def test_a_build_whose_kernels_differ_from_bases_is_wrong_though_it_agrees_with_itself(exported, tmp_path):
    file, network = exported
    (base := tmp_path / "base").mkdir()
    np.save(tmp_path / "x.npy", x := np.array([[0.1, 0.2, 0.3]], "float32"))
    np.savez(base / "unoptimised.npz", network(paddle.to_tensor(x)).numpy() * np.float32(1.01))
    apitest("model-task", f"--saved={file}", f"--inputs={tmp_path}/x.npy", f"--base={base}", f"--out={tmp_path}/head")
    (result,) = stored(tmp_path / "head").values()
    assert result.status == "mismatch"
    assert "the builds differ" in result.message
