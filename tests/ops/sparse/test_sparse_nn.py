import numpy as np
import paddle
import torch

from apitest.paddle2torch import convert
from tests.support import draw_of


def run(name, *args, **kwargs):
    return convert(f"paddle.sparse.nn.functional.{name}")(*args, **kwargs).to_dense()


def row(*values):
    return torch.tensor(values).reshape(1, 1, -1, 1).to_sparse(3)


def test_softmax_leaves_out_missing_entries():
    assert run("softmax", torch.tensor([[2.0, 0, 2], [0, 0, 0]]).to_sparse()).tolist() == [[0.5, 0, 0.5], [0, 0, 0]]


def test_the_bias_goes_only_to_sites_that_the_kernel_reaches():
    result = run("conv2d", row(1.0, 0, 0, 0), torch.ones(1, 3, 1, 1), torch.tensor([10.0]), padding="SAME")
    assert result.flatten().tolist() == [11, 11, 0, 0]


def test_a_dilated_submanifold_convolution_keeps_its_sites():
    result = run("subm_conv2d_igemm", row(1.0, 0, 2, 4, 0), torch.ones(1, 3, 1, 1), dilation=2)
    assert result.flatten().tolist() == [3, 0, 3, 4, 0]


def test_a_missing_entry_does_not_win_a_maximum():
    x = torch.tensor([-1.0, 0, 0, 0, -3]).reshape(1, 1, 1, 5, 1).to_sparse(4)
    assert run("max_pool3d", x, [1, 1, 2], ceil_mode=True).flatten().tolist() == [-1, 0, -3]


def test_attention_is_the_unfused_composition():
    shapes = [[2, 3, 5, 4]] * 3 + [[6, 5, 5], [2, 5], [5, 5]]
    arguments = "".join(f'Tensor({shape},"float64"), ' for shape in shapes)
    arrays = [operand.values for operand in draw_of(f"paddle.sparse.nn.functional.attention({arguments})").operands]
    query, key, value, layout, padding, mask = map(paddle.to_tensor, arrays)
    seen = layout.reshape([2, 3, 5, 5]) * padding.reshape([2, 1, 1, 5]) * mask != 0
    scores = paddle.matmul(query, key, transpose_y=True) / 2
    weights = paddle.exp(scores) * seen.astype("float64")
    tensors = list(map(torch.from_numpy, arrays))
    tensors[3] = tensors[3].to_sparse_csr()
    np.testing.assert_allclose(run("attention", *tensors), (weights / weights.sum(-1, keepdim=True) @ value).numpy())


def test_a_convolution_with_no_input_channels_keeps_its_filters():
    x = torch.zeros(1, 3, 4, 0).to_sparse(3)
    assert convert("paddle.sparse.nn.functional.conv2d")(x, torch.zeros(3, 3, 0, 5)).shape == (1, 1, 2, 5)
