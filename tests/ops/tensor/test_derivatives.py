import torch

from apitest.paddle2torch import convert
from tests.support import assert_status


def test_jacobian_of_a_batch():
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    assert convert("paddle.autograd.jacobian")(x.prod(1), x, 0).tolist() == [[[2, 1]], [[4, 3]]]


def test_hessian_has_a_block_for_each_pair_of_inputs():
    x, y = torch.tensor([1.0, 2.0], requires_grad=True), torch.tensor([3.0], requires_grad=True)
    blocks = convert("paddle.autograd.hessian")((x * x * y).sum(), (x, y))
    assert [[block.tolist() for block in row] for row in blocks] == [[[[6, 0], [0, 6]], [[2], [4]]], [[[2, 4]], [[0]]]]


def test_unrelated_tensors_are_invalid():
    assert_status('paddle.autograd.jacobian(Tensor([3],"float32"), Tensor([2],"float32"), )', "invalid")
