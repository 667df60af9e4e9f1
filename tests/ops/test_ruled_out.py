"""A call that Paddle's documents rule out is `invalid`, whether Paddle refuses it or returns something."""

import pytest

from tests.support import assert_status

F = "nn.functional."


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ('zeros(Tensor([2],"float32"))', "are integers"),
        ('full(list[Tensor([],"float64"),2,], 1.0)', "are integers"),
        ('crop(Tensor([6, 4],"float32"), Tensor([2],"bool"))', "are integers"),
        (F + 'alpha_dropout(Tensor([2, 2],"int32"), 0.5)', "float tensor"),
        (F + 'dropout1d(Tensor([3, 8],"bool"), 0.5)', "float tensor"),
        ('normal(Tensor([3],"complex64"), Tensor([3],"complex64"))', "float tensor"),
        ('log_normal(Tensor([3],"complex64"), 1.0)', "float tensor"),
        ('vision.ops.roi_align(Tensor([1, 1, 4, 4],"int32"), Tensor([1, 4],"int32"), Tensor([1],"int32"), 2)', "float"),
        ('binomial(Tensor([3],"complex64"), Tensor([3],"float32"))', "complex"),
        ('randint_like(Tensor([3],"complex64"), 5)', "complex"),
        ('audio.functional.mel_to_hz(Tensor([3],"complex64"), True)', "is real"),
        ('deg2rad(Tensor([3],"bool"))', "no angle"),
        ('amin(Tensor([3, 2],"float32"), Tensor([2],"int64"))', "not a tensor"),
        ('sparse.slice(Tensor([7],"float32"), list[-1,0,], list[1,2,], list[6,5,])', "twice"),
        ("sparse.sparse_csr_tensor(list[0,2,], list[1,1,], list[1.0,2.0,], list[1,2,])", "two entries"),
    ],
)
def test_the_rule_says_why(call, reason):
    assert reason in assert_status(f"paddle.{call}", "invalid").message


@pytest.mark.parametrize(
    "call",
    [
        'zeros(Tensor([2],"int32"))',
        'normal(Tensor([3],"complex64"), Tensor([3],"float32"))',
        'deg2rad(Tensor([3],"int32"))',
        'amin(Tensor([3, 2],"float32"), Tensor([],"int64"))',
        "sparse.sparse_csr_tensor(list[0,1,2,], list[1,1,], list[1.0,2.0,], list[2,2,])",
    ],
)
def test_the_nearest_documented_call_is_still_checked(call):
    assert_status(f"paddle.{call}", "pass")
