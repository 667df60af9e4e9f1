import numpy as np
import pytest
import torch

from apitest.backends.torch.plain_loops import PlainLoops
from tests.support import assert_status, check

SORTED = "special with special values (negative and sorted)"


def alike(length, dtype="float32"):
    return f'x = Tensor([1],"{dtype}"); y = paddle.tile(x, list[{length},], ); paddle.sum(y, )'


def looped(real, x, dtype=None, scale=1.0):
    total = np.add.accumulate(x.numpy(), dtype=dtype)[-1] * scale
    own = real(x.astype("float32"))
    return (own - own.detach() + float(total)).astype(x.dtype)


@pytest.mark.parametrize(
    "case",
    [
        'paddle.index_put(Tensor([2, 1, 1, 2],"float32"), list[Tensor([4163],"int32"),], Tensor([2],"float32"), '
        "accumulate=True, )",
        'paddle.logcumsumexp(Tensor([150000],"float32"), )',
    ],
)
def test_paddles_plain_loops_pass(case):
    assert_status(case, "pass")


@pytest.mark.parametrize(
    ("case", "fault", "status"),
    [
        (alike(50000), looped, "pass"),
        (alike(50000), lambda real, x: looped(real, x, scale=1.01), "mismatch"),
        ('paddle.sum(Tensor([8000],"float16"), )', lambda real, x: looped(real, x, np.float32), "pass"),
        (alike(8000, "float16"), lambda real, x: looped(real, x, np.float16), "mismatch"),
        ('paddle.sum(Tensor([200000],"float32"), )', lambda real, x: real(x[:-1]), "mismatch"),
    ],
)
def test_only_what_a_loop_loses_is_excused(plant, case, fault, status):
    plant("paddle.sum", fault)
    assert_status(case, status)


def test_a_small_error_in_a_long_sum_of_one_sign_is_found(plant):
    plant("paddle.logcumsumexp", lambda real, x: real(x) * (1 + 1e-4))
    plant("paddle.linalg.norm", lambda real, x, p: real(x, p) * (1 + 1e-4))
    assert_status('paddle.logcumsumexp(Tensor([60000],"float32"), )', "mismatch")
    assert_status('paddle.linalg.norm(Tensor([200000],"float32"), 1, )', "mismatch")


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sum((0, 2), keepdim=True),
        lambda x: x.mean(),
        lambda x: x.var(-1, correction=0),
        lambda x: x.std(),
        lambda x: x.cumsum(-1),
        lambda x: x.softmax(-1),
        lambda x: torch.linalg.vector_norm(x, dim=-1),
        lambda x: x @ x.mT,
    ],
)
def test_the_loops_change_only_the_rounding(function):
    x = torch.rand(2, 3, 3001, generator=torch.Generator().manual_seed(0))
    with PlainLoops(1):
        got = function(x)
    torch.testing.assert_close(got, function(x), rtol=1e-4, atol=1e-4)
    assert not torch.equal(got, function(x))


def test_a_gradient_inherits_what_a_loop_loses_in_the_forward_pass_alone():
    result = check('paddle.dist(Tensor([132453],"float32"), Tensor([1],"float32"), p=2.0, )', "special")
    assert "gradient" not in result.message + result.detail


def test_a_scatter_that_adds_equal_values_is_a_plain_loop_in_torch_too(plant):
    case = 'paddle.index_put_(Tensor([2],"float32"), list[Tensor([4465],"int32"),], Tensor([1],"float32"), accumulate=True, )'
    assert_status(case, "pass", "special")
    plant("paddle.index_put_", lambda real, x, indices, value, accumulate: real(x, indices, value * 1.0003, accumulate))
    assert_status(case, "mismatch", "special")


@pytest.mark.parametrize(("factor", "is_right"), [(1, True), (1.01, False)])
def test_a_kernel_may_scale_each_term_of_an_exact_sum(plant, factor, is_right):
    plant(
        "paddle.nn.functional.bilinear", lambda real, x, y, weight: real(x, y + (factor - 1) * (y - y.detach()), weight)
    )
    tensors = "".join(f'Tensor({shape},"float32"), ' for shape in ([1, 66529], [1, 1], [1, 66529, 1]))
    result = check(f"paddle.nn.functional.bilinear({tensors})", "special")
    assert ("(ties): gradient" not in result.message + result.detail) == is_right


def test_alike_terms_may_be_added_in_one_loop_where_the_rule_goes_axis_by_axis():
    case = 'paddle.nn.functional.adaptive_avg_pool3d(Tensor([1, 1, 2, 131179, 1],"float32"), list[1,1,2,], '
    result = check(case + 'data_format="NDHWC", )', "special")
    assert "(spread)" not in result.message + result.detail


def test_each_term_of_a_half_precision_gradient_may_underflow():
    result = check('paddle.atan2(Tensor([411, 1],"float64"), Tensor([1, 377],"float16"), )', "special")
    assert "(offset)" not in result.message + result.detail


def test_sorted_terms_are_alike_too():
    assert_status('paddle.einsum("bjmib->i", Tensor([1, 132611, 2, 1, 1],"float32"), )', "pass", SORTED)


@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (1.001, "mismatch")])
def test_a_tall_matrix_gathers_its_rounding_in_a_few_rows(plant, factor, status):
    plant("paddle.Tensor.pinv", lambda real, x, rcond: real(x, rcond) * factor)
    case = 'paddle.Tensor.pinv(Tensor([3, 1293, 2],"float32"), rcond=Tensor([],"float32"), )'
    assert_status(case, status, "special with special values (scaled down)")
