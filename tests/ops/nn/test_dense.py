import numpy as np
import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status


def call(name, *tensors, **kwargs):
    return convert(f"paddle.{name}")(*(torch.tensor(item, dtype=torch.float64) for item in tensors), **kwargs)


def test_the_torch_style_linear_transposes_its_weight():
    x, weight = [[1, 10]], [[1, 2], [3, 4]]
    assert call("nn.functional.linear", x, weight).tolist() == [[31, 42]]
    assert call("compat.nn.functional.linear", x, weight).tolist() == [[21, 43]]


def test_bilinear():
    x1, x2, weight, bias = (np.random.default_rng(0).random(shape) for shape in ((2, 3), (2, 4), (5, 3, 4), (1, 5)))
    expected = np.einsum("bi,oij,bj->bo", x1, weight, x2) + bias
    np.testing.assert_allclose(call("nn.functional.bilinear", x1, x2, weight, bias), expected)
    np.testing.assert_array_equal(call("nn.functional.bilinear", x1[:1, :0], x2[:1], weight[:, :0], bias), bias)


def test_cosine_similarity_bounds_the_product_of_the_norms():
    assert call("nn.functional.cosine_similarity", [[0.125, 0]], [[16, 0]], eps=1).item() == 1
    assert call("nn.functional.cosine_similarity", [[0.125, 0]], [[4, 0]], eps=1).item() == 0.5


def test_pairwise_distance_adds_epsilon_to_the_difference():
    assert call("nn.functional.pairwise_distance", [2, 3], [0, 0], epsilon=1).item() == 5


def test_label_smooth():
    np.testing.assert_allclose(call("nn.functional.label_smooth", [[1, 0]], epsilon=0.3), [[0.85, 0.15]], rtol=1e-14)
    np.testing.assert_allclose(call("nn.functional.label_smooth", [[1, 0]], [[0, 1]], epsilon=0.3), [[0.7, 0.3]])


@pytest.mark.parametrize("seed", range(3))
def test_the_cosine_of_single_numbers_has_no_gradient_to_be_wrong_about(seed):
    column = 'Tensor([20000, 1],"float32")'
    assert_status(f"paddle.nn.functional.cosine_similarity({column}, {column}, )", "pass", seed=seed)
