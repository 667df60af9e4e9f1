"""Each choice rule accepts another choice among equal elements, and refuses a wrong one."""

import numpy as np
import paddle
import pytest
import torch

from apitest.ops.rules import WrongAnswer
from apitest.paddle2torch import convert
from apitest.paddle2torch.converter import choice_rule_for
from tests.support import assert_status, draw_of

TIED = [3.0, 1.0, 3.0, 1.0, 2.0]


def follow(api, answer, *args, **kwargs):
    args = (torch.tensor(TIED), *args)
    expected = convert(api)(*args, **kwargs)
    expected = [expected] if isinstance(expected, torch.Tensor) else list(expected)
    indices = torch.tensor(answer)
    given = [expected[0], indices] if len(expected) == 2 else [indices]
    result = choice_rule_for(api)(given, expected, args, kwargs)
    return (result if isinstance(result, torch.Tensor) else result[-1]).tolist()


@pytest.mark.parametrize(
    ("api", "args", "valid", "wrong"),
    [
        ("argmax", (), [0, 2], [4, -3, 5]),
        ("argmin", (0,), [1, 3], [0]),
        ("argsort", (), [[1, 3, 4, 0, 2], [3, 1, 4, 2, 0]], [[1, 1, 4, 0, 2], [1, 4, 3, 0, 2]]),
        ("compat.sort", (0, True), [[2, 0, 4, 3, 1]], [[0, 0, 4, 1, 3], [1, 3, 4, 0, 2]]),
        ("compat.max", (0,), [0, 2], [1]),
        ("compat.min", (0,), [1, 3], [4]),
        ("topk", (3,), [[0, 2, 4], [2, 0, 4]], [[4, 0, 2], [0, 0, 4], [0, 2, 1]]),
        ("topk", (3, 0, True, False), [[4, 0, 2]], [[1, 0, 2]]),
        ("kthvalue", (2,), [1, 3], [4]),
        ("mode", (), [0, 1, 2, 3], [4]),
        ("cummax", (), [[0, 0, 0, 0, 0], [0, 0, 2, 2, 2]], [[2, 2, 2, 2, 2], [0, 1, 2, 2, 2]]),
        ("cummin", (), [[0, 1, 1, 3, 1]], [[0, 3, 3, 3, 3]]),
        ("median", (0, False, "min"), [4], [0]),
        ("nanmedian", (0, False, "min"), [4], [-1]),
        ("compat.median", (0,), [4], [1]),
        ("unique", (True,), [[1, 4, 0], [3, 4, 2]], [[0, 4, 1], [1, 4, 5]]),
    ],
)
def test_indices_are_judged_by_what_they_select(api, args, valid, wrong):
    for answer in valid:
        assert follow(f"paddle.{api}", answer, *args) == answer
    for answer in wrong:
        with pytest.raises(WrongAnswer):
            follow(f"paddle.{api}", answer, *args)


def test_only_a_stable_sort_must_keep_the_order_of_ties(plant):
    plant("paddle.argsort", lambda real, x, stable: len(x) - 1 - real(x.flip(0), stable=True))
    assert_status('paddle.argsort(Tensor([200],"int64"), stable=False, )', "pass")
    assert_status('paddle.argsort(Tensor([40],"float32"), stable=True, )', "mismatch")


def test_the_gradient_follows_the_chosen_ties(plant):
    def from_the_end(real, x, k):
        values, indices = real(x.flip(0), k)
        return values, len(x) - 1 - indices

    plant("paddle.topk", from_the_end)
    assert_status('paddle.topk(Tensor([40],"float32"), 12, )', "pass", "special")


def test_right_indices_do_not_excuse_wrong_values(plant):
    plant("paddle.topk", lambda real, x, k: (real(x, k)[0] * 1.001, real(x, k)[1]))
    assert_status('paddle.topk(Tensor([9],"float32"), 3, )', "mismatch")


def test_a_wrong_index_is_a_finding(plant):
    plant("paddle.argmax", lambda real, x, axis: paddle.argmin(x, axis))
    assert_status('paddle.argmax(Tensor([3, 9],"float32"), 1, )', "mismatch")


@pytest.mark.parametrize(("api", "args"), [("kthvalue", (1,)), ("mode", ()), ("cummax", (0,))])
def test_a_lone_element_gets_the_output_gradient(api, args):
    x = torch.tensor(2.0, requires_grad=True)
    convert(f"paddle.{api}")(x, *args)[0].backward(torch.tensor(0.5))
    assert x.grad == 0.5


def test_rows_to_sort_have_no_ties_even_in_a_narrow_dtype():
    (x,) = draw_of('paddle.sort(Tensor([1000, 3],"float16"), 0, )').operands
    assert x.needs_grad
    assert all(len(np.unique(column)) == 1000 for column in x.values.T)


def test_an_out_of_another_shape_is_resized_and_passes_its_gradient_on():
    assert_status('paddle.msort(input=Tensor([2, 3],"float32"), out=Tensor([4],"float32"), )', "pass")
