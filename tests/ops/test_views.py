"""A write through a view reaches the same elements of its base in Paddle and in the torch rule."""

import numpy as np
import paddle
import pytest
import torch

from apitest.backends.paddle.functions import resolve
from apitest.ops.registry import op_for
from apitest.paddle2torch import convert

REAL = np.arange(1, 25, dtype="float32").reshape(3, 4, 2)
COMPLEX = (REAL + 1j).astype("complex64")


def base_after_zeroing(function, base, args):
    result = function(base, *args)
    (result[-1] if isinstance(result, (list, tuple)) else result)[...] = 0
    return base.numpy()


@pytest.mark.parametrize(
    ("name", "values", "args"),
    [
        ("reshape", REAL, ([4, 6],)),
        ("view", REAL, ([4, 6],)),
        ("Tensor.view", REAL, ("int32",)),
        ("as_strided", REAL, ([2, 3], [8, 2], 4)),
        ("unfold", REAL, (1, 1, 2)),
        ("flatten", REAL, (1,)),
        ("ravel", REAL, ()),
        ("unflatten", REAL, (1, [2, 2])),
        ("squeeze", REAL[:1], (0,)),
        ("unsqueeze", REAL, (1,)),
        ("atleast_3d", REAL[0], ()),
        ("transpose", REAL, ([2, 0, 1],)),
        ("moveaxis", REAL, (0, 2)),
        ("t", REAL[0], ()),
        ("diagonal", REAL, (1,)),
        ("slice", REAL, ([1], [1], [3])),
        ("strided_slice", REAL, ([1], [0], [4], [2])),
        ("narrow", REAL, (1, 1, 2)),
        ("Tensor.__getitem__", REAL, ((1, slice(None, None, 2), None),)),
        ("unbind", REAL, (1,)),
        ("Tensor.split_with_sizes", REAL, ([1, 2],)),
        ("tensor_split", REAL, ([2],)),
        ("hsplit", REAL, ([1],)),
        ("as_complex", REAL, ()),
        ("as_real", COMPLEX, ()),
        ("real", COMPLEX, ()),
        ("imag", COMPLEX, ()),
        ("Tensor.detach", REAL, ()),
        ("Tensor.contiguous", REAL, ()),
        ("Tensor.astype", REAL, ("float32",)),
        ("nn.functional.dropout", REAL, (0.0,)),
    ],
)
def test_a_write_through_a_view_reaches_its_base(name, values, args):
    api = f"paddle.{name}"
    in_paddle = base_after_zeroing(resolve(api), paddle.to_tensor(values), args)
    assert op_for(api).is_view
    assert (in_paddle != values).any()
    np.testing.assert_array_equal(base_after_zeroing(convert(api), torch.tensor(values), args), in_paddle)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("split", (3,)),
        ("chunk", (3,)),
        ("unstack", ()),
        ("expand", ([3, 4, 2],)),
        ("cast", ("float32",)),
        ("tensor_split", (2,)),
        ("Tensor.__getitem__", ([1],)),
        ("nn.functional.dropout", (0.5, None, False)),
    ],
)
def test_a_copy_is_declared_or_made_by_the_rule(name, args):
    api = f"paddle.{name}"
    np.testing.assert_array_equal(base_after_zeroing(resolve(api), paddle.to_tensor(REAL), args), REAL)
    assert not op_for(api).is_view or (base_after_zeroing(convert(api), torch.tensor(REAL), args) == REAL).all()
