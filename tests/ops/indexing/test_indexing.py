import numpy as np
import pytest
import torch

from apitest.paddle2torch import InvalidCall, convert
from tests.support import assert_status, draw_of

getitem = convert("paddle.Tensor.__getitem__")
setitem = convert("paddle.Tensor.__setitem__")


def random_key(rng, shape):
    """Any mix of index kinds, whose arrays broadcast and name no position twice."""
    count = int(rng.integers(1, 3))
    parts, axis = [], 0
    has_ellipsis = False
    while axis < len(shape) and rng.random() < 0.9:
        length = shape[axis]
        kind = rng.choice(["int", "slice", "slice", "none", "true", "ellipsis", "list", "column", "mask"])
        used = 1
        if kind == "int":
            parts.append(int(rng.integers(-length, length)))
        elif kind == "slice":
            start, stop = (None if rng.random() < 0.4 else int(rng.integers(-7, 8)) for _ in range(2))
            parts.append(slice(start, stop, int(rng.choice([1, 2, -1, -3]))))
        elif kind in ("none", "true"):
            parts.append(None if kind == "none" else True)
            used = 0
        elif kind == "ellipsis":
            if has_ellipsis:
                continue
            # It takes one axis, and whole slices stand for the rest below.
            has_ellipsis = True
            parts.append(Ellipsis)
        elif kind == "mask":
            used = min(int(rng.integers(1, 3)), len(shape) - axis)
            covered = shape[axis : axis + used]
            parts.append((rng.permutation(np.prod(covered)) < count).reshape(covered))
        else:
            positions = rng.permutation(length)[:count] - length * rng.integers(0, 2, count)
            parts.append(positions.tolist() if kind == "list" else positions[:, None])
        axis += used
    return (*parts, *[slice(None)] * (len(shape) - axis) * has_ellipsis)


def numpy_positions(shape, key):
    """The flat positions that NumPy selects, with the integers applied first."""
    integers, rest = [], []
    for part in key:
        if type(part) is int:
            integers.append(part)
            continue
        rest.append(part)
        is_mask = isinstance(part, np.ndarray) and part.dtype == bool
        integers += [slice(None)] * (part.ndim if is_mask else 0 if part is None or part is True else 1)
    return np.asarray(np.asarray(np.arange(np.prod(shape)).reshape(shape)[tuple(integers)])[tuple(rest)])


def test_random_subscripts_agree_with_numpy():
    rng = np.random.default_rng(0)
    for _ in range(400):
        shape = tuple(rng.integers(2, 6, rng.integers(1, 5)).tolist())
        key = random_key(rng, shape)
        torch_key = tuple(torch.from_numpy(part) if isinstance(part, np.ndarray) else part for part in key)
        positions = numpy_positions(shape, key)
        x, value = rng.random(shape), np.asarray(rng.random(positions.shape))
        np.testing.assert_array_equal(
            getitem(torch.from_numpy(x), torch_key), x.reshape(-1)[positions], str(key), strict=True
        )

        leaves = [torch.tensor(array, requires_grad=True) for array in (x, value)]
        written = leaves[0].clone()
        assert setitem(written, torch_key, leaves[1]) is None
        x.reshape(-1)[positions] = value
        np.testing.assert_array_equal(written.detach(), x, str(key))

        gradient = rng.random(shape)
        written.backward(torch.tensor(gradient))
        np.testing.assert_array_equal(leaves[1].grad, gradient.reshape(-1)[positions], str(key))
        gradient.reshape(-1)[positions] = 0
        np.testing.assert_array_equal(leaves[0].grad, gradient, str(key))


def test_an_integer_does_not_separate_arrays():
    assert getitem(torch.zeros(3, 4, 5), (0, slice(None), [1, 2])).shape == (4, 2)
    assert getitem(torch.zeros(3, 4, 5), ([0, 1], slice(None), [1, 2])).shape == (2, 4)


def test_tensors_stand_for_numbers():
    assert getitem(torch.arange(8), slice(torch.tensor(6), torch.tensor([1]), -2)).tolist() == [6, 4, 2]
    assert getitem(torch.arange(8), [torch.tensor(3), torch.tensor(-1)]).tolist() == [3, 7]


@pytest.mark.parametrize(
    ("dtype", "value", "held"),
    [(torch.float64, 0.1, 0.1), (torch.int64, 2**53 + 1, 2**53 + 1), (torch.int32, -2.75, -2), (torch.bool, 100, True)],
)
def test_a_number_is_cast_once(dtype, value, held):
    x = torch.zeros(2, dtype=dtype)
    setitem(x, [1], value)
    assert x.tolist() == [0, held]


@pytest.mark.parametrize("key", [3, [0, 3], (0, 0, 0), [True, False], (..., ...), ([0, 1], [0, 1, 1]), slice(0, 2, 0)])
def test_meaningless_subscripts_are_invalid(key):
    with pytest.raises(InvalidCall):
        getitem(torch.zeros(3, 2), key)


def test_a_mask_selects_as_many_rows_as_are_assigned():
    draw = draw_of(
        'paddle.Tensor.__setitem__(Tensor([2, 9, 4],"float32"), tuple(slice(None,None,None),Tensor([9],"bool"),), Tensor([7, 1],"float32"), )'
    )
    assert draw.operands[1].values.sum() == 7


def test_writes_collide_only_when_they_must_and_then_agree():
    _, rows, columns, value = draw_of(
        'paddle.Tensor.__setitem__(Tensor([3, 4],"float32"), tuple(Tensor([12],"int64"),Tensor([12],"int64"),), Tensor([12],"float32"), )'
    ).operands
    assert len(set(rows.values % 3 * 4 + columns.values % 4)) == 12
    assert value.needs_grad
    value = draw_of(
        'paddle.Tensor.__setitem__(Tensor([3, 4],"float32"), Tensor([5],"int64"), Tensor([5, 4],"float32"), )'
    ).operands[2]
    assert (value.values == value.values[0]).all()
    assert len(set(value.values[0])) == 4
    assert not value.needs_grad


def test_an_assignment_that_returns_the_tensor_is_caught(plant):
    case = 'paddle.Tensor.__setitem__(Tensor([4, 3],"float32"), 1, Tensor([3],"float32"), )'
    assert_status(case, "pass")
    plant("paddle.Tensor.__setitem__", lambda real, x, item, value: real(x, item, value) or x)
    assert_status(case, "mismatch")
