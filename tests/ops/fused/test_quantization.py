"""The rules that read quantized weights, on weights that Paddle's own CPU kernel packed."""

import numpy as np
import paddle
import pytest
import torch

from apitest.paddle2torch import convert
from tests.support import assert_status

RNG = np.random.default_rng(0)
WEIGHT = RNG.uniform(-1, 1, (128, 64)).astype(np.float16)
X = RNG.uniform(-1, 1, (3, 128)).astype(np.float32)


def packed(algo, arch=80, group_size=-1):
    parts = paddle.nn.quant.weight_quantize(paddle.to_tensor(WEIGHT), algo, arch, group_size)
    return [torch.tensor(part.numpy()) for part in parts]


@pytest.mark.parametrize("group_size", [-1, 64])
@pytest.mark.parametrize(("algo", "levels"), [("weight_only_int8", 127), ("weight_only_int4", 7)])
def test_dequantizing_restores_the_weight_to_half_a_level(algo, levels, group_size):
    restored = convert("paddle.nn.quant.weight_dequantize")(*packed(algo, 80, group_size), algo, group_size=group_size)
    np.testing.assert_allclose(restored, WEIGHT, atol=0.5 / levels + 1e-3)


@pytest.mark.parametrize("arch", [70, 80])
def test_weight_only_linear_is_near_the_full_product(arch):
    weight, scale = packed("weight_only_int8", arch)
    out = convert("paddle.nn.quant.weight_only_linear")(torch.tensor(X), weight, torch.ones(64), scale, arch=arch)
    np.testing.assert_allclose(out, X @ WEIGHT + 1, atol=0.06)


def test_llm_int8_linear_keeps_an_outlier_from_coarsening_its_row():
    x = X.copy()
    x[0, 5] = 500
    weight, scale = packed("llm.int8")
    out = convert("paddle.nn.quant.llm_int8_linear")(torch.tensor(x), weight, None, scale)
    np.testing.assert_allclose(out, x @ (weight.T * scale).numpy(), atol=0.06)


def test_fused_act_dequant_reads_packed_exponents():
    exponents = torch.tensor([[126, 129, 127, 127]], dtype=torch.uint8).view(torch.int32)
    out = convert("paddle.incubate.nn.functional.fused_act_dequant")(torch.ones(1, 256), exponents)
    assert out[0, 127:129].tolist() == [0.5, 4.0]


def test_one_wrong_level_is_caught(plant):
    def faulty(real, *args, **kwargs):
        levels, scale = real(*args, **kwargs)
        values = levels.numpy().copy()
        values[3, 7] ^= 2
        return paddle.to_tensor(values), scale

    case = 'paddle.nn.quant.weight_quantize(Tensor([64, 32],"float16"), arch=80, )'
    assert_status(case, "pass")
    plant("paddle.nn.quant.weight_quantize", faulty)
    assert "nearest level" in assert_status(case, "mismatch").message
