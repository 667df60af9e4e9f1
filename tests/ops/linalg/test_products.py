import numpy as np
import paddle
import pytest
import torch

from apitest.paddle2torch import InvalidCall, convert
from tests.support import assert_status, draw_of

RNG = np.random.default_rng(0)


def run(api, *args, **kwargs):
    args = [torch.from_numpy(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    return convert(api)(*args, **kwargs).numpy()


def test_matmul_does_not_transpose_a_vector():
    x, y = RNG.random(4), RNG.random((2, 3, 4))
    np.testing.assert_allclose(run("paddle.matmul", x, y, True, True), y @ x)


def test_matmul_of_int64_is_exact():
    x = np.array([[2**31 + 1]])
    assert run("paddle.matmul", x, x).item() == (2**31 + 1) ** 2


def test_tensordot_extends_the_shorter_axes_and_broadcasts():
    x, y = RNG.random((2, 3, 1, 5)), RNG.random((3, 2, 4, 6))
    expected = np.einsum("abx,bacy->xy", x[:, :, 0], y)
    np.testing.assert_allclose(run("paddle.tensordot", x, y, [[0, 1, 2], [1, 0]]), expected)


def test_tensor_axes_of_tensordot_pair_equal_lengths():
    x, y, axes = draw_of(
        'paddle.tensordot(Tensor([2, 6, 3],"float32"), Tensor([3, 6],"float32"), Tensor([2, 2],"int64"), )'
    ).operands
    assert [x.shape[axis] for axis in axes.values[0]] == [y.shape[axis] for axis in axes.values[1]] == [6, 3]


def test_inner_of_a_one_by_one_matrix_has_the_documented_shape():
    x, y = RNG.random((1, 1)), RNG.random((3, 1))
    np.testing.assert_array_equal(run("paddle.inner", x, y), np.inner(x, y), strict=True)


def test_einsum_labels_have_no_case():
    x, y = RNG.random((2, 3)), RNG.random((3, 4))
    np.testing.assert_allclose(run("paddle.einsum", "iJ,jk", x, y), x @ y)


@pytest.mark.parametrize("equation", ["ij,ij", "...j,jk->k", "ij,jk->ii", "ij,jk->z", "i,jk"])
def test_einsum_refuses_what_has_no_meaning(equation):
    with pytest.raises(InvalidCall):
        run("paddle.einsum", equation, RNG.random((2, 3)), RNG.random((3, 4)))


def test_cross_defaults_to_the_first_axis_of_length_three():
    x, y = RNG.random((2, 2, 3, 3))
    np.testing.assert_allclose(run("paddle.cross", x, y), np.cross(x, y, axis=1))


def test_fp8_gemm_is_the_unfused_composition():
    x, y, bias = (RNG.integers(-3, 4, shape).astype("float32") for shape in [(3, 4), (5, 4), 5])
    product = paddle.matmul(paddle.to_tensor(x), paddle.to_tensor(y), transpose_y=True)
    expected = paddle.nn.functional.relu(0.5 * product + paddle.to_tensor(bias)).numpy()
    x, y = (torch.from_numpy(factor).to(torch.float8_e4m3fn) for factor in (x, y))
    result = run("paddle.linalg.fp8_fp8_half_gemm_fused", x, y, False, True, bias, 0.5, act="relu")
    np.testing.assert_array_equal(result, expected.astype("float16"), strict=True)


def test_factors_that_do_not_fit_are_invalid():
    assert_status('paddle.matmul(Tensor([2, 3],"float32"), Tensor([0, 4],"float32"), )', "invalid")


def test_einsum_of_three_empty_operands():
    x = torch.ones(2, 0)
    assert convert("paddle.einsum")("ab,cb,db->a", x, x, x).tolist() == [0, 0]


@pytest.mark.parametrize("shape", [(1,), (3, 1)])
def test_inner_contracts_a_vector_of_one_element(shape):
    x, y = RNG.normal(size=1), RNG.normal(size=shape)
    np.testing.assert_array_equal(run("paddle.inner", x, y), np.inner(x, y), strict=True)


@pytest.mark.parametrize(("api", "batch", "shape"), [("addmm", (), ()), ("baddbmm", (2,), (3, 5))])
def test_the_added_tensor_broadcasts(api, batch, shape):
    added, x, y = np.asarray(RNG.normal(size=shape)), RNG.normal(size=(*batch, 3, 4)), RNG.normal(size=(*batch, 4, 5))
    np.testing.assert_allclose(run(f"paddle.{api}", added, x, y), added + x @ y)


def test_a_term_that_blas_skips_raises_no_alarm():
    factors = 'Tensor([5, 1],"float32"), Tensor([5, 2],"float32"), Tensor([2, 6],"float32")'
    assert_status(f"paddle.addmm({factors}, alpha=0.0, )", "pass", "special")


def test_the_order_of_three_large_factors_is_free():
    assert_status(
        'paddle.einsum("ij,b,k->jibk", Tensor([4, 7],"float32"), Tensor([3],"float32"), Tensor([3],"float32"), )',
        "pass",
        "special",
    )


@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (1.001, "mismatch")])
def test_alpha_may_scale_each_term_of_a_long_sum(plant, factor, status):
    plant("paddle.baddbmm", lambda real, *args, beta, alpha: real(*args, beta=beta, alpha=alpha * factor))
    tensors = "".join(f'Tensor({shape},"float32"), ' for shape in ([2, 2, 1], [2, 2, 4385], [2, 4385, 1]))
    assert_status(f"paddle.baddbmm({tensors}beta=1.03, alpha=-0.409, )", status, "special")


def test_terms_beyond_the_range_that_would_cancel_are_no_finding():
    assert_status('paddle.vecdot(Tensor([3, 5],"float64"), Tensor([5],"float64"), )', "pass", "special")
