import numpy as np
import paddle
import pytest
import torch

from apitest.backends.paddle.tensors import operand_to_tensor, to_leaf
from apitest.paddle2torch import convert
from tests.support import assert_status, draw_of

X = np.array([[1.0, 0.0, 2.0], [0.0, 3.0, 4.0]])
Y = np.array([[0.0, 5.0], [6.0, 0.0], [0.0, 7.0]])


@pytest.mark.parametrize("variation", ["plain", "special"])
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_every_layout_is_checked_forward_and_backward(plant, dtype, variation):
    case = f'paddle.sparse.sin(Tensor([2, 3, 4],"{dtype}"), )'
    assert_status(case, "pass", variation)
    plant("paddle.sparse.sin", lambda real, x: real(x.detach()))
    assert_status(case, "mismatch", variation)


def test_a_fault_in_the_csr_kernel_alone_is_caught(plant):
    plant("paddle.sparse.neg", lambda real, x: x if x.is_sparse_csr() else real(x))
    assert "CSR" in assert_status('paddle.sparse.neg(Tensor([3, 4],"float32"), )', "mismatch", "special").message


def test_coalesce_is_given_duplicates():
    (x,) = draw_of('paddle.sparse.coalesce(Tensor([3, 4],"int32"), )').operands
    tensor = operand_to_tensor(x)
    assert tensor.nnz() == 2 * np.count_nonzero(x.values)
    np.testing.assert_array_equal(to_leaf(tensor), x.values)


def test_an_index_out_of_range_is_not_followed():
    tensor = paddle.base.core.eager.sparse_coo_tensor(paddle.to_tensor([[7]]), paddle.ones([1]), [3], True)
    assert isinstance(to_leaf(tensor), str)


def test_duplicate_entries_add_up():
    tensor = convert("paddle.sparse.sparse_coo_tensor")([[0, 0]], [1.0, 2.0], [2])
    assert convert("paddle.Tensor.to_dense")(tensor).tolist() == [3, 0]


def test_batched_csr_is_laid_end_to_end():
    tensor = convert("paddle.sparse.sparse_csr_tensor")([0, 1, 1, 0, 0, 2], [1, 0, 1], [1.0, 2.0, 3.0])
    assert tensor.to_dense().tolist() == [[[0, 1], [0, 0]], [[0, 0], [2, 3]]]


def test_sum_over_several_axes():
    assert convert("paddle.sparse.sum")(torch.ones(3, 4, 2).to_sparse(), [0, 1]).to_dense().tolist() == [12, 12]


def test_each_row_of_a_csr_sum_gets_its_own_gradient():
    x = torch.tensor(X, requires_grad=True)
    total = convert("paddle.sparse.sum")(convert("paddle.Tensor.to_sparse_csr")(x), -1)
    convert("paddle.Tensor.to_dense")(total).backward(torch.tensor([[5.0], [7.0]]))
    assert x.grad.tolist() == [[5, 0, 5], [0, 7, 7]]


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_products_are_those_of_the_dense_operators(layout):
    x, y, mask = (torch.from_numpy(array) for array in (X, Y, np.eye(2)))
    sparse_x, sparse_y, sparse_mask = (tensor.to_sparse(layout=layout) for tensor in (x, y, mask))
    product = paddle.matmul(paddle.to_tensor(X), paddle.to_tensor(Y)).numpy()
    for api, args, expected in [
        ("matmul", (sparse_x, y), product),
        ("matmul", (sparse_x, sparse_y), product),
        ("mv", (sparse_x, y[:, 1]), product[:, 1]),
        ("masked_matmul", (x, y, sparse_mask), product * np.eye(2)),
        ("addmm", (sparse_mask, sparse_x, sparse_y, 2.0, 3.0), 2 * np.eye(2) + 3 * product),
    ]:
        np.testing.assert_array_equal(convert(f"paddle.sparse.{api}")(*args).to_dense(), expected)


def test_pca_is_that_of_the_dense_operator():
    _, values, _ = convert("paddle.sparse.pca_lowrank")(torch.from_numpy(Y).to_sparse(), 2)
    np.testing.assert_allclose(values, paddle.linalg.pca_lowrank(paddle.to_tensor(Y), 2)[1].numpy())
