import numpy as np
import pytest
import torch
from torch import tensor

from apitest.ops.rules import PromisedError
from apitest.paddle2torch import convert
from tests.support import assert_status, draw_of

put_along_axis = convert("paddle.put_along_axis")


def test_gather_has_two_meanings():
    x, gather = tensor([[1, 2], [3, 4]]), convert("paddle.gather")
    assert gather(x, tensor([1, 1]), 1).tolist() == [[2, 2], [4, 4]]
    assert gather(x, tensor(1)).tolist() == [3, 4]
    assert gather(input=x, dim=1, index=tensor([[1], [0]])).tolist() == [[2], [3]]


def test_scatter_accumulates_from_zero():
    result = convert("paddle.scatter")(tensor([10, 20, 30]), tensor([2, 0, 2]), tensor([1, 2, 4, 8]), overwrite=False)
    assert result.tolist() == [2, 20, 5]


def test_scatter_nd_add_with_empty_coordinates_adds_every_update():
    result = convert("paddle.scatter_nd_add")(
        tensor([1, 2]), torch.zeros(2, 0, dtype=torch.int64), tensor([[10, 20], [100, 200]])
    )
    assert result.tolist() == [111, 222]


@pytest.mark.parametrize("mode", ["wrap", "clip"])
def test_take_agrees_with_numpy(mode):
    x, index = np.arange(6).reshape(2, 3), np.arange(-8, 10).reshape(3, 6)
    np.testing.assert_array_equal(convert("paddle.take")(tensor(x), tensor(index), mode), np.take(x, index, mode=mode))


def test_take_promises_an_error():
    with pytest.raises(PromisedError):
        convert("paddle.take")(torch.zeros(3), tensor([3]))


def test_take_along_axis_broadcasts_both_ways():
    arr, indices = np.arange(12).reshape(3, 1, 4), np.array([[[3, 0], [1, 1]]])
    np.testing.assert_array_equal(
        convert("paddle.take_along_axis")(tensor(arr), tensor(indices), -1), np.take_along_axis(arr, indices, -1)
    )


@pytest.mark.parametrize(
    ("reduce", "with_self", "without_self"),
    [("add", 15, 6), ("mul", 72, 8), ("mean", 5, 3), ("amax", 9, 4), ("amin", 2, 2)],
)
def test_put_along_axis_reduces(reduce, with_self, without_self):
    arguments = tensor([9.0, 7.0]), tensor([0, 0]), tensor([2.0, 4.0]), 0, reduce
    assert put_along_axis(*arguments).tolist() == [with_self, 7]
    assert put_along_axis(*arguments, False).tolist() == [without_self, 7]


def test_put_along_axis_broadcasts_indices_that_outnumber_the_axis():
    assert put_along_axis(torch.zeros(1, 2), tensor([[0], [0]]), 1.0, 0, "add").tolist() == [[2, 2]]


def test_an_excluded_element_takes_no_share_of_a_maximum():
    values = tensor([1.0, 5.0], requires_grad=True)
    put_along_axis(tensor([1.0, 2.0]), tensor([0]), values, 0, "amax", False, False).sum().backward()
    assert values.grad.tolist() == [1, 0]


def test_masked_fill_has_a_gradient_for_its_value():
    value = tensor(5.0, requires_grad=True)
    convert("paddle.masked_fill")(torch.zeros(3), tensor([True, False, True]), value).backward(tensor([1.0, 2.0, 4.0]))
    assert value.grad == 5


def test_masked_scatter_broadcasts_its_mask():
    result = convert("paddle.masked_scatter")(torch.zeros(2, 2), tensor([False, True]), tensor([1.0, 2.0, 3.0]))
    assert result.tolist() == [[0, 1], [0, 2]]


def test_multiplex_gives_a_row_for_each_index():
    first = torch.arange(6).reshape(3, 2)
    assert convert("paddle.multiplex")([first, -first], tensor([[1], [0]])).tolist() == [[0, -1], [2, 3]]


def test_shard_index_rounds_the_shard_size_up():
    assert convert("paddle.shard_index")(tensor([[3], [4], [7], [8]]), 10, 3, 1).tolist() == [[-1], [0], [3], [-1]]


def test_assigned_indices_are_distinct_in_each_row():
    indices = draw_of(
        'paddle.put_along_axis(Tensor([5, 6],"float32"), Tensor([5, 6],"int64"), Tensor([5, 6],"float32"), 0, )'
    ).operands[1]
    assert (np.sort(indices.values, 0) == np.arange(5)[:, None]).all()


def test_either_winner_of_an_unavoidable_collision_passes(plant):
    plant("paddle.scatter", lambda real, x, index, updates: real(x, index.flip(0), updates.flip(0)))
    assert_status('paddle.scatter(Tensor([2, 3],"float32"), Tensor([5],"int64"), Tensor([5, 3],"float32"), )', "pass")
