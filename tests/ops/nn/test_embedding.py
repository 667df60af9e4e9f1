import paddle
import pytest
import torch
from torch import tensor

from apitest.paddle2torch import convert
from tests.support import assert_status, check

embedding = convert("paddle.nn.functional.embedding")


def test_padding_is_zero_and_gets_no_gradient():
    weight = tensor([[1.0], [2.0], [3.0]], requires_grad=True)
    result = embedding(tensor([2, 0]), weight, padding_idx=-1, sparse=True)
    result.sum().backward()
    assert result.tolist() == [[0], [1]]
    assert weight.grad.tolist() == [[1], [0], [0]]


def test_the_gradient_is_scaled_by_frequency():
    weight = torch.zeros(2, 1, requires_grad=True)
    embedding(tensor([0, 0, 1]), weight, scale_grad_by_freq=True).backward(tensor([[1.0], [3.0], [5.0]]))
    assert weight.grad.tolist() == [[2], [5]]


def test_max_norm_rescales_only_the_long_rows_that_are_used():
    weight = tensor([[3.0, 4.0], [0.3, 0.4], [6.0, 8.0]])
    embedding(tensor([0, 1, 0]), weight, max_norm=1.0)
    torch.testing.assert_close(weight, tensor([[0.6, 0.8], [0.3, 0.4], [6.0, 8.0]]))


def test_an_id_out_of_range_must_raise(plant):
    case = 'paddle.nn.functional.embedding(Tensor([3],"int64"), Tensor([4, 2],"float32"), )'
    assert_status(case, "pass", "special")
    plant("paddle.nn.functional.embedding", lambda real, x, weight: real(x % 4, weight))
    assert_status(case, "pass")
    assert "no exception" in assert_status(case, "mismatch", "special").message


def test_sequence_mask_infers_its_length():
    assert convert("paddle.nn.functional.sequence_mask")(tensor([2, 0, 1])).tolist() == [[1, 1], [0, 0], [1, 0]]


def test_gather_tree_follows_parents_from_the_last_step():
    ids, parents = tensor([[[1, 2]], [[3, 4]], [[5, 6]]]), tensor([[[0, 0]], [[1, 1]], [[1, 0]]])
    assert convert("paddle.nn.functional.gather_tree")(ids, parents).tolist() == [[[2, 2]], [[4, 3]], [[5, 6]]]


def test_a_long_row_is_scaled_to_exactly_max_norm():
    weight = torch.tensor([[3e-7, 4e-7]], dtype=torch.float64)
    rows = convert("nn.functional.embedding")(torch.tensor([0]), weight, max_norm=1e-7)
    assert rows.norm().item() == pytest.approx(1e-7, rel=1e-12, abs=0)


@pytest.mark.skipif(paddle.__version__ != "3.3.1", reason="a later release may support it")
def test_a_sparse_gradient_scaled_by_frequency_is_declined():
    case = 'paddle.nn.functional.embedding(Tensor([3],"int64"), Tensor([4, 2],"float32"), sparse=True, scale_grad_by_freq=True, )'
    assert_status(case, "unsupported")


def test_the_rows_of_a_sparse_gradient_are_added_up_without_loss():
    case = 'paddle.nn.functional.embedding(Tensor([3000],"int64"), Tensor([1, 2],"bfloat16"), sparse=True, )'
    assert_status(case, "pass")


def test_the_largest_element_of_a_row_may_skip_a_nan():
    case = 'paddle.nn.functional.embedding(Tensor([9],"int64"), Tensor([2, 8],"float32"), max_norm=1.0, norm_type=math.inf, )'
    draws = {draw.name: draw.status for draw in check(case, "special").draws if "nan" in draw.name}
    assert set(draws.values()) == {"pass"}, draws
