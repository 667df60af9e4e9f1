import numpy as np
import pytest

from apitest.backends.paddle import tensors as paddle_tensors
from apitest.backends.torch import reference as torch_reference
from apitest.core.dtypes import dtype_name, same_bits
from apitest.core.errors import UsageError
from apitest.core.program import DTYPES
from apitest.core.settings import Tolerance
from apitest.generate.variations import draws
from apitest.oracle.overrides import load_overrides
from tests.support import check, draw_of, source


@pytest.mark.parametrize("dtype", sorted(DTYPES))
def test_values_depend_on_the_case_and_the_seed_alone(dtype):
    text = f'paddle.f(Tensor([8, 9],"{dtype}"), )'
    first, again, other = (draw_of(text, seed).operands[0].values for seed in (0, 0, 1))
    assert (dtype_name(first), first.shape) == (dtype, (8, 9))
    assert same_bits(first, again)
    assert not same_bits(first, other)
    assert len(set(first.reshape(-1).tolist())) > 1


@pytest.mark.parametrize("dtype", sorted(DTYPES - {"uint16", "uint32", "uint64"}))
def test_both_frameworks_get_the_same_bits(dtype):
    values = draw_of(f'paddle.f(Tensor([3, 5],"{dtype}"), )').operands[0].values
    for side in (paddle_tensors, torch_reference):
        assert same_bits(side.to_leaf(side.to_tensor(values)), values)


def test_modes_see_the_same_inputs():
    text = 'paddle.log(Tensor([5],"float64"), )'
    accuracy, alone = check(text), check(text, mode="paddle-only")
    assert (accuracy.inputs, accuracy.outputs) == (alone.inputs, alone.outputs)


def test_strided_draws_are_real_views():
    text = 'paddle.sin(Tensor([3, 4],"float32"), )'
    layouts = []
    for draw in draws(source(text), "strided"):
        tensor = paddle_tensors.operand_to_tensor(draw.operands[0])
        assert same_bits(tensor.numpy(), draw.operands[0].values)
        layouts.append((tensor.strides, tensor.offset // 4))
    assert layouts == [([1, 3], 0), ([9, 2], 1), ([4, 1], 4)]


def test_a_case_may_give_negative_strides_and_integer_values():
    text = 'paddle.gather(Tensor([3, 2],"float32",strides=[2, -1]), Tensor([2],"int64",values=[2, 2]), )'
    (draw,) = draws(source(text), "plain")
    tensor = paddle_tensors.operand_to_tensor(draw.operands[0])
    assert tensor.strides == [2, -1]
    assert same_bits(tensor.numpy(), draw.operands[0].values)
    assert draw.operands[1].values.tolist() == [2, 2]


def special_values(text, position=0):
    return np.concatenate([draw.operands[position].values for draw in draws(source(text), "special")])


def test_one_element_meets_every_kind_of_special_value():
    values = special_values('paddle.f(Tensor([1],"float32"), )')
    finite = np.abs(values[np.isfinite(values)])
    assert {0.0, np.inf, -np.inf} <= set(values.tolist())
    assert np.isnan(values).any()
    assert finite.max() > 1e20
    assert finite[finite > 0].min() < 1e-8


def test_special_values_leave_indices_valid():
    indices = special_values('paddle.index_select(Tensor([4],"float32"), Tensor([9],"int64"), )', 1)
    assert indices.max() < 4
    assert indices.min() >= -4


def test_a_tolerance_file_needs_a_reason(tmp_path):
    path = tmp_path / "tolerances.yaml"
    path.write_text("version: 1\napis:\n  paddle.fft.*:\n    rtol: 1e-3\n")
    with pytest.raises(UsageError, match=r"tolerances.yaml:3: .*reason: Field required"):
        load_overrides(path)
    path.write_text(path.read_text() + "    reason: single-precision twiddle factors\n")
    assert load_overrides(path) == {"paddle.fft.*": Tolerance(rtol=1e-3)}
