"""Attention layers, Transformers and beam search: right ones pass, and planted faults are caught."""

import paddle
import pytest
from paddle.nn.layer import transformer

from tests.support import assert_status

X, MEMORY, STEP = (f'Tensor([2, {length}, 4],"float32")' for length in (3, 5, 1))
ATTENTION = f"paddle.nn.MultiHeadAttention(4, 2, need_weights=True, )({X}, )"
COMPAT = f"""paddle.compat.nn.MultiheadAttention(4, 2, add_bias_kv=True, add_zero_attn=True, batch_first=True, )(\
{X}, {MEMORY}, {MEMORY}, Tensor([2, 5],"bool"), is_causal=True, )"""
CACHED = f"""m = paddle.nn.TransformerDecoder(paddle.nn.TransformerDecoderLayer(4, 2, 3, ), 1, ); m.eval(); \
s = {MEMORY}; a = m({STEP}, s, cache=m.gen_cache(s, ), ); b = m({STEP}, s, cache=a[1], ); b[0]"""
MODEL = f"paddle.nn.Transformer(4, 2, 1, 1, 3, )({MEMORY}, {X}, )"
CAUSAL = f"""m = paddle.nn.Transformer(4, 2, 1, 1, 3, 0.0, ); \
m({MEMORY}, {X}, tgt_mask=m.generate_square_subsequent_mask(3, ), )"""
SEARCH = """paddle.nn.dynamic_decode(paddle.nn.BeamSearchDecoder(paddle.nn.GRUCell(3, 6, ), 0, 1, 3, \
paddle.nn.Embedding(6, 3, ), ), Tensor([3, 6],"float32"), 4, )"""


@pytest.mark.parametrize("case", [ATTENTION, COMPAT, CACHED, MODEL, CAUSAL, SEARCH])
def test_right_layers_pass(case):
    assert_status(case, "pass")


@pytest.mark.parametrize("dtype", ["bool", "int64", "float32"])
def test_an_ignored_mask_is_caught(monkeypatch, dtype):
    case = f'm = paddle.nn.MultiHeadAttention(4, 2, ); m({X}, attn_mask=Tensor([2, 1, 3, 3],"{dtype}"), )'
    assert_status(case, "pass")
    monkeypatch.setattr(transformer, "_convert_attention_mask", lambda mask, dtype: paddle.zeros([1], dtype))
    assert_status(case, "mismatch")


def test_a_scale_that_is_off_by_one_percent_is_caught(monkeypatch):
    prepare = paddle.nn.MultiHeadAttention._prepare_qkv

    def scaled(*args):
        q, *others = prepare(*args)
        return q * 1.01, *others

    monkeypatch.setattr(paddle.nn.MultiHeadAttention, "_prepare_qkv", scaled)
    assert_status(ATTENTION, "mismatch")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("dropout", 1.0),
        ("attn_dropout", 1.0),
        ("act_dropout", 1.0),
        ("normalize_before", True),
        ("activation", '"gelu"'),
        ("layer_norm_eps", 0.001),
    ],
)
def test_an_ignored_option_is_caught(monkeypatch, name, value):
    options = {"dropout": 0.0, name: value}
    keywords = "".join(f"{key}={item}, " for key, item in options.items())
    case = f"m = paddle.nn.TransformerEncoderLayer(4, 2, 3, {keywords}); m({X}, )"
    assert_status(case, "pass")
    construct = paddle.nn.TransformerEncoderLayer.__init__
    monkeypatch.setattr(
        paddle.nn.TransformerEncoderLayer, "__init__", lambda self, *sizes, **ignored: construct(self, *sizes, 0.0)
    )
    assert_status(case, "mismatch")


def test_a_cache_that_does_not_grow_is_caught(monkeypatch):
    prepare = paddle.nn.MultiHeadAttention._prepare_qkv
    monkeypatch.setattr(paddle.nn.MultiHeadAttention, "_prepare_qkv", lambda *args: (*prepare(*args)[:3], args[-1]))
    assert_status(CACHED, "mismatch")


def test_beams_that_are_not_traced_back_are_caught(monkeypatch):
    monkeypatch.setattr(paddle.nn.functional, "gather_tree", lambda ids, parents: ids)
    assert_status(SEARCH, "mismatch")


def test_a_search_without_a_limit_is_not_run():
    assert_status(SEARCH.replace(", 4, )", ", )"), "invalid")


def test_parameters_must_have_the_default_dtype():
    x = 'Tensor([3, 2, 4],"float64")'
    assert_status(f'paddle.compat.nn.MultiheadAttention(4, 2, dtype="float64", )({x}, {x}, {x}, )', "pass")
    result = assert_status(f"paddle.compat.nn.MultiheadAttention(4, 2, )({x}, {x}, {x}, )", "mismatch")
    assert "expected float64" in result.message
