import numpy as np
import pytest
import torch

from apitest.paddle2torch import InvalidCall, convert
from tests.support import assert_status


def lists(parts):
    return [part.tolist() for part in parts]


def test_split_takes_a_number_of_parts_and_compat_split_a_size():
    assert lists(convert("split")(torch.arange(4), 2)) == [[0, 1], [2, 3]]
    assert lists(convert("split")(torch.arange(4), [1, -1, 0])) == [[0], [1, 2, 3], []]
    assert lists(convert("compat.split")(torch.arange(4), 3)) == [[0, 1, 2], [3]]
    assert lists(convert("compat.split")(torch.arange(0), 3)) == [[]]


@pytest.mark.parametrize("indices", [[-5, 2], [2, 1, 9], 5])
def test_tensor_split_is_numpys_array_split(indices):
    assert lists(convert("tensor_split")(torch.arange(3), indices)) == lists(np.array_split(np.arange(3), indices))


@pytest.mark.parametrize(
    ("api", "args"),
    [
        ("chunk", (torch.zeros(5), 2)),
        ("concat", ([torch.zeros(0), torch.zeros(2, 3)],)),
        ("stack", ([torch.zeros(2), torch.zeros(2, dtype=torch.float64)],)),
    ],
)
def test_calls_that_only_torch_accepts(api, args):
    with pytest.raises(InvalidCall):
        convert(api)(*args)


@pytest.mark.parametrize("seed", range(3))
def test_axes_and_sections_in_tensors_suit_the_shapes(seed):
    assert_status(
        'paddle.concat(list[Tensor([2, 3, 4],"float32"),Tensor([2, 5, 4],"float32"),], Tensor([],"int64"), )',
        "pass",
        seed=seed,
    )
    assert_status(
        'paddle.split(Tensor([2, 9],"float32"), list[Tensor([],"int32"),4,-1,], Tensor([],"int64"), )',
        "pass",
        seed=seed,
    )
