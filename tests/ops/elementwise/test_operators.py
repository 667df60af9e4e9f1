import pytest
import torch
from torch import tensor

from apitest.ops.elementwise.promotion_torch import promote, promote_tensors
from apitest.paddle2torch import InvalidCall, convert


def ones(dtype, *shape):
    return torch.ones(shape, dtype=getattr(torch, dtype))


@pytest.mark.parametrize(
    ("x", "y", "dtype"),
    [
        (ones("float16", 2), ones("bfloat16", 2), torch.float32),
        (ones("float64", 2), ones("complex64", 2), torch.complex128),
        (ones("int64", 2), ones("complex64", 2), torch.complex64),
        (ones("float16", 2), ones("float64"), torch.float16),
        (ones("int32", 2), ones("float64"), torch.float64),
        (ones("int32"), ones("int64"), torch.int64),
        (ones("int8", 2), 3, torch.int8),
        (ones("bool", 2), 3, torch.int64),
        (ones("int64", 2), 0.5, torch.float32),
        (ones("float16", 2), 1j, torch.complex64),
        (1, 0.5, torch.float32),
    ],
)
def test_promotion(x, y, dtype):
    assert {item.dtype for item in (*promote(x, y), *promote(y, x))} == {dtype}


def test_integer_tensors_are_not_promoted():
    with pytest.raises(InvalidCall):
        promote(ones("int32", 2), ones("int64", 2))
    with pytest.raises(InvalidCall):
        promote_tensors(ones("float32", 2), ones("int64"))


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("rsub", (tensor([1]), 5), [4]),
        ("rtruediv", (tensor([4]), 1), [0.25]),
        ("rpow", (tensor([3]), 2), [8]),
        ("rmod", (tensor([-3]), 7), [-2]),
        ("rlshift", (tensor([3]), 5), [40]),
        ("pow", (tensor([4]), -0.5), [0.5]),
        ("floordiv", (tensor(7), 2), 3),
        ("add", (tensor([0]), 2**53 + 1), [2**53 + 1]),
        ("mul", (ones("float64", 1), 0.3 + 0j), [0.3]),
    ],
)
def test_right_value(name, args, expected):
    assert convert(f"paddle.Tensor.__{name}__")(*args).tolist() == expected
