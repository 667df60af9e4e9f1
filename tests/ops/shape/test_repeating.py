import itertools

import pytest
import torch

from apitest.paddle2torch import InvalidCall, convert
from tests.support import assert_status, draw_of


def test_an_unknown_size_is_settled_by_any_size_but_one():
    assert convert("broadcast_shape")([-1, -1, -1, 1], [1, 3, 0, 0]) == [-1, 3, 0, 0]
    with pytest.raises(InvalidCall):
        convert("broadcast_shape")([0], [3])


def test_one_count_in_a_tensor_is_broadcast():
    assert convert("repeat_interleave")(torch.tensor([4, 5]), torch.tensor([2])).tolist() == [4, 4, 5, 5]


def test_counts_add_up_to_the_output_size():
    text = 'paddle.repeat_interleave(Tensor([4],"float32"), Tensor([4],"int32"), output_size=11, )'
    assert draw_of(text).operands[1].values.sum() == 11


def test_combinations_are_those_of_itertools():
    expected = [list(item) for item in itertools.combinations_with_replacement([7, 8, 9], 2)]
    assert convert("combinations")(torch.tensor([7, 8, 9]), 2, True).tolist() == expected


def test_a_shape_in_a_tensor_suits_the_input():
    assert_status('paddle.expand(Tensor([5, 1],"float32"), Tensor([3],"int32"), )', "pass")
