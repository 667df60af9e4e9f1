import numpy as np
import pytest
import torch

from apitest.paddle2torch import InvalidCall, convert
from tests.support import assert_status, draw_of


@pytest.mark.parametrize(
    ("api", "shape", "args", "expected"),
    [
        ("reshape", (2, 4, 6), ([-1, 0, 3, 2],), (2, 4, 3, 2)),
        ("reshape", (2, 0, 3), ([0, 3],), (0, 3)),
        ("reshape", (4, 0, 3), ([-1, 0, 2],), (6, 0, 2)),
        ("Tensor.reshape", (2, 6), (3, -1), (3, 4)),
        ("Tensor.flatten_", (), (), (1,)),
        ("view", (2, 0), ([0, 3],), (0, 3)),
        ("view", (), ([1, 1],), (1, 1)),
        ("view", (3, 0), ("uint8",), (3, 0)),
        ("unflatten", (0, 0), (1, [-1, 2]), (0, 0, 2)),
        ("squeeze", (1, 3, 1), ([],), (3,)),
        ("squeeze", (1, 3, 1), (torch.zeros(0, dtype=torch.int64),), (1, 3, 1)),
        ("unsqueeze", (2, 3), ([1, 0],), (1, 2, 1, 3)),
        ("transpose", (2, 3, 4), ([1, 0],), (3, 2, 4)),
        ("transpose_", (2, 3, 4), (0, -1), (4, 3, 2)),
    ],
)
def test_shape_of_the_result(api, shape, args, expected):
    assert convert(api)(torch.zeros(shape), *args).shape == expected


@pytest.mark.parametrize(
    ("api", "args"),
    [("reshape", ([6, 1, 0],)), ("view", ([0, 3],)), ("as_strided", ([7], [1])), ("as_strided", ([1], [1], 2))],
)
def test_calls_with_no_meaning(api, args):
    with pytest.raises(InvalidCall):
        convert(api)(torch.zeros(2, 3), *args)


def test_the_offset_of_as_strided_counts_bytes():
    assert convert("as_strided")(torch.arange(12.0), [2, 2], [5, 2], 8).tolist() == [[2, 4], [7, 9]]


def test_a_view_as_another_dtype_keeps_the_bytes():
    values = np.arange(6, dtype="float32").reshape(2, 3)
    assert convert("view")(torch.from_numpy(values), "int16").tolist() == values.view("int16").tolist()


@pytest.mark.parametrize(("api", "args"), [("unfold", (0, 3, 1)), ("as_strided", ([4, 3], [1, 1]))])
def test_overlapping_windows_add_their_gradients(api, args):
    x = torch.zeros(6, requires_grad=True)
    convert(api)(x, *args).sum().backward()
    assert x.grad.tolist() == [1, 2, 3, 3, 2, 1]


@pytest.mark.parametrize("seed", range(5))
def test_a_shape_in_tensors_keeps_the_number_of_elements(seed):
    text = 'paddle.reshape(Tensor([6, 22],"float32"), list[0,Tensor([],"int32"),Tensor([],"int64"),], )'
    _, first, second = draw_of(text, seed).operands
    assert first.values * second.values == 22


def test_a_roll_in_the_wrong_direction_is_caught(plant):
    plant("paddle.roll", lambda real, x, shifts: real(x, -shifts))
    assert_status('paddle.roll(Tensor([23],"float32"), Tensor([1],"int64"), )', "mismatch")
