import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import draw_of


@pytest.mark.parametrize(
    ("args", "kwargs", "dtype"),
    [
        (("cpu",), {}, torch.float32),
        (("int32", True), {}, torch.int32),
        (("gpu:0", "float16"), {}, torch.float16),
        ((torch.ones(1, dtype=torch.int8),), {}, torch.int8),
        ((), {"device": "cpu", "dtype": "float64"}, torch.float64),
    ],
)
def test_to_finds_the_dtype_among_its_arguments(args, kwargs, dtype):
    assert convert("paddle.Tensor.to")(torch.ones(2), *args, **kwargs).dtype == dtype


def test_the_imaginary_part_counts_only_for_bool():
    x = torch.tensor([1j, -2.7 + 3j])
    assert convert("paddle.cast")(x, "int32").tolist() == [0, -2]
    assert convert("paddle.Tensor.bool")(x).tolist() == [True, True]


def test_floats_fit_an_unsigned_target():
    values = draw_of('paddle.Tensor.byte(Tensor([99],"float32"), )').operands[0].values
    assert 0 <= values.min() < 128 < values.max() < 256
