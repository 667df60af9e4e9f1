"""Large tensors are drawn, compared and digested in chunks, with the verdicts that a whole pass would give."""

import tracemalloc

import numpy as np
import paddle
import pytest

from apitest.backends.torch import reference as torch_reference
from apitest.cases.parser import parse_case
from apitest.core.dtypes import CHUNK, chunks, same_bits
from apitest.core.settings import Settings, Tolerance
from apitest.engine.resource_estimate import estimate_resources
from apitest.ops.operand import draw_uniform, mapped
from tests.support import assert_status, draw_of

LARGE = 'Tensor([700, 301],"{}")'


def off_at(position, by):
    def faulty(real, x):
        values = real(x)
        error = np.zeros(values.shape, "float64")
        error[position] = by
        return values + paddle.to_tensor(error).astype(values.dtype)

    return faulty


def test_chunks_of_a_huge_view_come_in_row_major_order():
    view = np.arange(3000 * 3001, dtype=np.float64).reshape(3000, 3001).T
    parts = list(chunks(view))
    assert {part.size for part in parts[:-1]} == {CHUNK}
    assert np.array_equal(np.concatenate(parts), view.reshape(-1))
    other = view.copy()
    assert same_bits(view, other)
    other[-1, -1] = 0
    assert not same_bits(view, other)


def test_values_do_not_depend_on_the_chunks():
    count = 3 * CHUNK + 5
    expected = (np.random.default_rng(1).random(count, np.float32) * 4 - 2).astype(np.float16)
    assert np.array_equal(draw_uniform(np.random.default_rng(1), (count,), "float16", -2, 2), expected)
    integers = draw_of(f"paddle.abs({LARGE.format('int8')}, )").operands[0].values
    assert (integers.min(), integers.max(), integers.dtype) == (-50, 50, np.int8)


@pytest.mark.parametrize(
    "call",
    [
        'any(Tensor([4, 524288],"bool"), axis=1, )',
        'Tensor.__rfloordiv__(Tensor([2097152],"bool"), 3, )',
        'equal(Tensor([2097152],"int8"), Tensor([1],"int8"), )',
        'allclose(Tensor([2097152],"float16"), Tensor([2097152],"float16"), )',
        'masked_select(Tensor([1],"int8"), Tensor([2097152],"bool"), )',
        'lgamma(Tensor([2097152],"float16"), )',
        'isin(Tensor([2097152],"int8"), Tensor([5],"int8"), )',
    ],
)
def test_narrow_inputs_are_not_drawn_through_wide_copies(call):
    draw_of('paddle.abs(Tensor([1],"int8"), )')
    tracemalloc.start()
    try:
        draw = draw_of(f"paddle.{call}")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4.5 * sum(operand.values.nbytes for operand in draw.operands)


def test_a_function_that_draws_gives_the_same_in_chunks_as_at_once():
    first, row = np.arange(7 * CHUNK).reshape(7, CHUNK).T, np.arange(7)
    chunked, whole = np.random.default_rng(1), np.random.default_rng(1)
    found = mapped(lambda part, other: part * other + chunked.integers(0, 9, part.shape), "int32", first, row)
    assert np.array_equal(found, first * row + whole.integers(0, 9, first.shape))


@pytest.mark.parametrize(("dtype", "by"), [("float32", 1e-4), ("float64", 1e-3), ("int32", 1)])
@pytest.mark.parametrize("position", [(0, 0), (699, 300), (350, 7)])
def test_one_wrong_element_is_found_and_placed(plant, dtype, by, position):
    plant("paddle.abs", off_at(position, by))
    result = assert_status(f"paddle.abs({LARGE.format(dtype)}, )", "mismatch")
    assert f"1 of 210,700 elements are wrong; worst at {list(position)}" in result.message


def test_a_fixed_tolerance_holds_for_every_chunk(plant):
    plant("paddle.abs", off_at((699, 300), 0.01))
    case = f"paddle.abs({LARGE.format('float32')}, )"
    assert_status(case, "pass", tolerances={"*": Tolerance(atol=0.02)})
    assert "1 of 210,700" in assert_status(case, "mismatch", tolerances={"*": Tolerance(atol=0.005)}).message


def test_a_tensor_that_is_wrong_all_over_is_not_counted_to_the_end(plant):
    plant("paddle.abs", lambda real, x: real(x) + 1)
    assert "at least 1,048,576 of" in assert_status('paddle.abs(Tensor([1500000],"int32"), )', "mismatch").message


@pytest.mark.parametrize("api", ["tanh", "erf", "cumsum", "nn.functional.softmax"])
def test_rounding_is_still_allowed(api):
    assert_status(f"paddle.{api}({LARGE.format('float32')}, )", "pass")


@pytest.mark.parametrize(("by", "status"), [(1e-3, "oom"), (5.0, "mismatch")])
def test_without_memory_for_float64_only_a_gross_difference_is_a_finding(plant, monkeypatch, by, status):
    real = torch_reference.run

    def short_of_memory(*args, wide=False, **kwargs):
        if wide:
            raise MemoryError
        return real(*args, **kwargs)

    monkeypatch.setattr(torch_reference, "run", short_of_memory)
    plant("paddle.abs", off_at((5, 5), by))
    assert_status(f"paddle.abs({LARGE.format('float32')}, )", status)


@pytest.mark.parametrize(
    ("text", "least", "most"),
    [
        ('paddle.abs(Tensor([2147483649],"int8"), )', 6, 7),
        ('paddle.abs(Tensor([2147483649],"float32"), )', 56, 57),
        ('paddle.cast(Tensor([2147483649],"int8"), "int64", )', 34, 35),
        ('paddle.add(Tensor([65536, 1],"int32"), Tensor([1, 65536],"int32"), )', 32, 33),
        ('paddle.zeros(list[2147483649,], "bool", )', 4, 5),
        ('paddle.any(Tensor([3, 1073741824],"bool"), axis=-1, )', 6, 7),
        ('paddle.any(Tensor([2, 1073741824],"bool"), list[0,], )', 5, 6),
        ('paddle.sum(Tensor([2147483649],"bool"), )', 20, 21),
        ('paddle.nonzero(Tensor([32768, 32768],"bool"), )', 20, 21),
        ('paddle.Tensor.__mul__(Tensor([1073741824],"bool"), 0.5, )', 13, 14),
        ('paddle.Tensor.long(Tensor([1073741824],"bool"), )', 17, 18),
        ('paddle.matmul(Tensor([2, 65536],"int32"), Tensor([16384, 2],"int32"), True, transpose_y=True, )', 8, 9),
        ('paddle.outer(Tensor([65536],"int8"), Tensor([65536],"int8"), )', 8, 9),
        ('paddle.sum(Tensor([1073741824],"int8"), axis=5, )', 3, 4),
        ('paddle.matmul(Tensor([1, 65536],"int32"), Tensor([65536, 1],"int32"), )', 0, 0.1),
    ],
)
def test_the_estimate_counts_outputs_and_gradients(text, least, most):
    assert least < estimate_resources(parse_case(text), Settings()).host / 2**30 < most
