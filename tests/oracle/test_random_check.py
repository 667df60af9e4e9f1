"""The check for random APIs catches planted faults, and passes right samplers however their elements depend."""

import itertools

import ml_dtypes
import numpy as np
import paddle
import pytest

from apitest.oracle import distribution
from apitest.oracle.distribution import Frame, find_discrepancy
from tests.support import assert_status

NORMAL = "paddle.normal(1.0, 2.0, list[2000,], )"
DROPOUT = 'paddle.nn.functional.dropout(Tensor([40, 50],"float32"), 0.3, )'
CHANNELS = 'paddle.nn.functional.dropout2d(Tensor([8, 16, 4, 4],"float32"), 0.5, )'
ATTENTION = (
    "paddle.nn.functional.scaled_dot_product_attention("
    + 'Tensor([2, 16, 4, 16],"float32"), ' * 3
    + "dropout_p={}, training={}, )"
)


def with_one_element(tensor, value):
    tensor[tensor.shape[0] // 2] = value
    return tensor


def with_gradient_of(other, tensor):
    return tensor.detach() + (other - other.detach())


def always_seeded(real, *args):
    paddle.seed(1)
    return real(*args)


def never_seeded(real, *args, seeds=itertools.count()):  # noqa: B008
    paddle.seed(next(seeds))
    return real(*args)


FAULTS = {
    "std 20% high": (NORMAL, lambda real, mean, std, shape: real(mean, std * 1.2, shape), "wrong distribution"),
    "std 20% low, few elements": (
        "paddle.normal(1.0, 2.0, list[30,], )",
        lambda real, mean, std, shape: real(mean, std * 0.8, shape),
        "wrong distribution",
    ),
    "std 20% high in float16": (
        'paddle.randn(list[2000,], "float16", )',
        lambda real, shape, dtype: (real(shape) * 1.2).astype(dtype),
        "wrong distribution",
    ),
    "shifted mean": (NORMAL, lambda real, mean, std, shape: real(mean + 0.2, std, shape), "wrong distribution"),
    "right moments, wrong shape": (
        NORMAL,
        lambda real, mean, std, shape: paddle.uniform(shape, min=mean - std * 3**0.5, max=mean + std * 3**0.5),
        "wrong distribution",
    ),
    "constant": (NORMAL, lambda real, mean, std, shape: paddle.full(shape, mean), "wrong distribution"),
    "one draw for all rows": (
        "paddle.rand(list[40,50,], )",
        lambda real, shape: real([1, 50]).tile([40, 1]),
        "neighbours along axis 0",
    ),
    "second half of a large output": (
        "paddle.rand(list[40000,], )",
        lambda real, shape: paddle.concat([real([20000]), real([20000]) * 0.8]),
        "wrong distribution",
    ),
    "permuted parameters": (
        'paddle.standard_gamma(Tensor([2000],"float32"), )',
        lambda real, x: real(x.flip(0)),
        "wrong distribution",
    ),
    "one element's distribution": (
        "paddle.rand(list[40,], )",
        lambda real, shape: with_one_element(real(shape), float(real([]) / 4)),
        "element [20]",
    ),
    "one value outside the support": (
        "paddle.rand(list[2000,], )",
        lambda real, shape: with_one_element(real(shape), 1.0),
        "outside the support",
    ),
    "one NaN": (NORMAL, lambda real, *args: with_one_element(real(*args), np.nan), "outside the support"),
    "the upper bound is drawn": (
        "paddle.randint(0, 9, list[1,], )",
        lambda real, low, high, shape: real(low, high + 1, shape),
        "outside the support",
    ),
    "wrong dtype": (NORMAL, lambda real, *args: real(*args).astype("float64"), "dtype"),
    "one result for every seed": (NORMAL, always_seeded, "wrong distribution"),
    "another result for the same seed": (NORMAL, never_seeded, "the same seed"),
    "a coin that ignores the seed": ("paddle.randint(0, 2, list[1,], )", never_seeded, "the same seed"),
    "a seed argument is ignored": (
        "paddle.uniform(list[2000,], seed=5, )",
        lambda real, shape, seed: real(shape),
        "the same seed",
    ),
    "dropout rate": (DROPOUT, lambda real, x, p: real(x, 0.35, mode="downscale_in_infer") / 0.7, "wrong distribution"),
    "dropout scale": (DROPOUT, lambda real, x, p: real(x, p) * 1.001, "output"),
    "dropout gradient with another mask": (
        DROPOUT,
        lambda real, x, p: with_gradient_of(real(x, p), real(x, p)),
        "gradient of tensor 1",
    ),
    "channels dropped by element": (CHANNELS, lambda real, x, p: paddle.nn.functional.dropout(x, p), "mask varies"),
    "one channel mask for the batch": (
        CHANNELS,
        lambda real, x, p: paddle.nn.functional.dropout(x, p, axis=1),
        "neighbours along axis 0",
    ),
    "dropout outside training": (
        'paddle.nn.functional.dropout(Tensor([9],"float32"), 0.3, training=False, )',
        lambda real, x, p, training: x * 1.0001,
        "elements are wrong",
    ),
    "attention without dropout": (
        ATTENTION.format(0.3, False),
        lambda real, *args, **kwargs: real(*args, **kwargs) * 1.0001,
        "elements are wrong",
    ),
    "attention's dropout rate": (
        ATTENTION.format(0.3, True),
        lambda real, *args, **kwargs: real(*args, dropout_p=0.5),
        "wrong distribution",
    ),
}


@pytest.mark.parametrize(("case", "fault", "words"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_caught(plant, case, fault, words):
    plant(case.partition("(")[0], fault)
    assert words in assert_status(case, "mismatch").message


@pytest.mark.parametrize(
    "case",
    [
        NORMAL,
        DROPOUT,
        CHANNELS,
        ATTENTION.format(0.3, True),
        "paddle.randperm(500, )",
        "paddle.uniform(list[2000,], seed=5, )",
        'paddle.uniform(list[2000,], "bfloat16", -1.0, 2.0, )',
        'paddle.normal(complex(1.0,1.0), Tensor([2000],"float32"), )',
        "paddle.randn(list[0,3,], )",
    ],
)
def test_a_right_sampler_passes(case):
    assert_status(case, "pass")


def test_another_right_sampler_passes(plant):
    plant(
        "paddle.normal", lambda real, mean, std, shape: mean + std * 2**0.5 * paddle.erfinv(paddle.rand(shape) * 2 - 1)
    )
    assert_status(NORMAL, "pass")


def test_an_imprecise_scale_is_not_called_a_wrong_distribution(plant):
    plant("paddle.nn.functional.dropout", lambda real, x, p: real(x, p) * (1 + 1e-8))
    assert_status('paddle.nn.functional.dropout(Tensor([2000],"float64"), 0.5, )', "imprecise")


def discrepancy(subject, reference, runs=2):
    frame = Frame(subject(), [reference() for _ in range(3)], [], 0.0)

    def draw_pairs(count):
        return [[subject()] for _ in range(count)], [[reference()] for _ in range(count)]

    return find_discrepancy([frame], draw_pairs, runs)


def test_false_alarms_keep_within_their_bound_when_all_elements_are_one_draw(monkeypatch):
    """The real odds are too long to observe, so this shortens them. The screen is wrong nearly every time here."""
    monkeypatch.setattr(distribution, "_WINNING_ODDS", 100.0)
    rng = np.random.default_rng(0)

    def sampler():
        return np.full(50, rng.normal())

    alarms = sum(discrepancy(sampler, sampler) is not None for _ in range(40))
    assert alarms <= 40 * distribution._MOST_SUSPECTS / 100


def test_rounding_the_other_way_is_no_discrepancy():
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 2, 4000).astype(ml_dtypes.bfloat16)
    rounded_up = (values.view(np.uint16) + 2).view(ml_dtypes.bfloat16)

    def dropped(kept):
        return lambda: kept * (rng.random(kept.size) < 0.7).astype(kept.dtype)

    assert discrepancy(dropped(rounded_up), dropped(values), runs=16) is None


def test_the_false_alarm_chance_is_under_one_in_a_million():
    assert distribution.FALSE_ALARM_CHANCE < 1e-6
