"""Whole transformer layers as one operator, after the pseudocode in Paddle's documents."""

from collections.abc import Sequence

import torch

from apitest.ops.attention.attention_torch import attention_scores, masked, not_covered
from apitest.ops.fused.fused_torch import FUSED, activate, normalized, plus
from apitest.ops.random.dropout_torch import dropout
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.rules import rule

PerLayer = Sequence[Tensor] | None


def _layer_norm(x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float) -> Tensor:
    return normalized(x, scale, bias, epsilon)[0].to(x.dtype)


@rule(f"{FUSED}fused_bias_dropout_residual_layer_norm")
def fused_bias_dropout_residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-5,
    training: bool = True,
    mode: str = "upscale_in_train",
) -> Tensor:
    require(x.shape == residual.shape, "x and residual have different shapes")
    dropped = dropout(plus(x, bias), dropout_rate, training=training, mode=mode)
    return _layer_norm(residual + dropped, ln_scale, ln_bias, ln_epsilon)


@rule(f"{FUSED}fused_feedforward")
def fused_feedforward(
    x: Tensor,
    linear1_weight: Tensor,
    linear2_weight: Tensor,
    linear1_bias: Tensor | None = None,
    linear2_bias: Tensor | None = None,
    ln1_scale: Tensor | None = None,
    ln1_bias: Tensor | None = None,
    ln2_scale: Tensor | None = None,
    ln2_bias: Tensor | None = None,
    dropout1_rate: float = 0.5,
    dropout2_rate: float = 0.5,
    activation: str = "relu",
    ln1_epsilon: float = 1e-5,
    ln2_epsilon: float = 1e-5,
    pre_layer_norm: bool = False,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
) -> Tensor:
    require(x.shape[-1] == len(linear1_weight) == linear2_weight.shape[-1], "the weights do not fit x's last dimension")
    out = _layer_norm(x, ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    out = activate(plus(out @ linear1_weight, linear1_bias), activation)
    out = dropout(out, dropout1_rate, training=training, mode=mode)
    out = dropout(plus(out @ linear2_weight, linear2_bias), dropout2_rate, training=training, mode=mode)
    out = x + out if add_residual else out
    return out if pre_layer_norm else _layer_norm(out, ln2_scale, ln2_bias, ln2_epsilon)


@rule(f"{FUSED}fused_multi_head_attention")
def fused_multi_head_attention(
    x: Tensor,
    qkv_weight: Tensor,
    linear_weight: Tensor,
    pre_layer_norm: bool = False,
    pre_ln_scale: Tensor | None = None,
    pre_ln_bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    pre_ln_epsilon: float = 1e-5,
    qkv_bias: Tensor | None = None,
    linear_bias: Tensor | None = None,
    cache_kv: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.5,
    attn_dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-5,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    if transpose_qkv_wb:
        require(num_heads > 0 and qkv_weight.ndim == 2, "transpose_qkv_wb needs num_heads and a matrix of weights")
        qkv_weight = qkv_weight.T.unflatten(0, (3, num_heads, -1))
    require(x.ndim == 3 and qkv_weight.ndim == 4, "x must be 3-D, and qkv_weight 4-D")
    require(qkv_weight.shape[::3] == (3, x.shape[2]), "qkv_weight must be [3, heads, head size, x's last dimension]")
    is_whole = qkv_weight.shape[1] * qkv_weight.shape[2] == x.shape[2]
    require(is_whole or ring_id != -1, "unless the heads are shared among processes, they must make up x's last axis")
    out = _layer_norm(x, pre_ln_scale, pre_ln_bias, pre_ln_epsilon) if pre_layer_norm else x
    projected = plus(out @ qkv_weight.flatten(0, 2).T, None if qkv_bias is None else qkv_bias.reshape(-1))
    query, key, value = projected.unflatten(-1, qkv_weight.shape[:3]).permute(2, 0, 3, 1, 4)
    if cache_kv is not None:
        cache_kv = torch.cat([cache_kv, torch.stack([key, value])], -2)
        key, value = cache_kv
    if attn_mask is not None and not attn_mask.is_floating_point():
        attn_mask = attn_mask != 0
    weights = masked(attention_scores(query, key), attn_mask).softmax(-1)
    out = (dropout(weights, attn_dropout_rate, training=training, mode=mode) @ value).transpose(1, 2).flatten(2)
    out = dropout(plus(out @ linear_weight, linear_bias), dropout_rate, training=training, mode=mode)
    out = x + out if add_residual else out
    out = out if pre_layer_norm else _layer_norm(out, ln_scale, ln_bias, ln_epsilon)
    return out if cache_kv is None else (out, cache_kv.detach())


@rule(f"{FUSED}fused_gate_attention")
def fused_gate_attention(
    query: Tensor,
    key: Tensor | None = None,
    query_weight: Tensor | None = None,
    key_weight: Tensor | None = None,
    value_weight: Tensor | None = None,
    qkv_weight: Tensor | None = None,
    gate_linear_weight: Tensor | None = None,
    gate_linear_bias: Tensor | None = None,
    out_linear_weight: Tensor | None = None,
    out_linear_bias: Tensor | None = None,
    nonbatched_bias: Tensor | None = None,
    attn_mask: Tensor | None = None,
    has_gating: bool = True,
    merge_qkv: bool = True,
    use_flash_attn: bool = False,
) -> Tensor:
    def project(x: Tensor, weight: Tensor | None) -> Tensor:
        require(weight is not None, "a weight is missing")
        return torch.einsum("nbqa,ahc->nbhqc", x, weight)

    weights = (query_weight, key_weight, value_weight)
    if merge_qkv and qkv_weight is not None:
        first, second, third = qkv_weight.permute(0, 3, 1, 2)
        weights = (first, second, third)
    memory = query if merge_qkv or key is None else key
    scores = attention_scores(project(query, weights[0]), project(memory, weights[1]))
    out = masked(masked(scores, attn_mask), nonbatched_bias).softmax(-1) @ project(memory, weights[2])
    out = out.transpose(2, 3)
    if has_gating:
        out = out * plus(project(query, gate_linear_weight).transpose(2, 3), gate_linear_bias).sigmoid()
    return plus(torch.einsum("nbqhc,hco->nbqo", out, out_linear_weight), out_linear_bias)


@rule(f"{FUSED}fused_multi_transformer")
def fused_multi_transformer(
    x: Tensor,
    ln_scales: PerLayer,
    ln_biases: PerLayer,
    qkv_weights: Sequence[Tensor],
    qkv_biases: PerLayer,
    linear_weights: Sequence[Tensor],
    linear_biases: PerLayer,
    ffn_ln_scales: PerLayer,
    ffn_ln_biases: PerLayer,
    ffn1_weights: Sequence[Tensor],
    ffn1_biases: PerLayer,
    ffn2_weights: Sequence[Tensor],
    ffn2_biases: PerLayer,
    pre_layer_norm: bool = True,
    epsilon: float = 1e-5,
    residual_alpha: float = 1.0,
    cache_kvs: PerLayer = None,
    beam_offset: Tensor | None = None,
    pre_caches: PerLayer = None,
    seq_lens: Tensor | None = None,
    rotary_embs: Tensor | None = None,
    time_step: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.0,
    rotary_emb_dims: int = 0,
    activation: str = "gelu",
    training: bool = False,
    mode: str = "upscale_in_train",
    trans_qkvw: bool = True,
    ring_id: int = -1,
    norm_type: str = "layernorm",
    use_neox_rotary_style: bool = False,
    gqa_group_size: int = -1,
) -> Tensor:
    not_covered(cache_kvs=cache_kvs, beam_offset=beam_offset, pre_caches=pre_caches, time_step=time_step)
    not_covered(seq_lens=seq_lens, rotary_embs=rotary_embs, residual_alpha=residual_alpha != 1)
    not_covered(norm_type=norm_type != "layernorm", gqa_group_size=gqa_group_size > 0)
    rates = (dropout_rate, dropout_rate)
    for layer, qkv_weight in enumerate(qkv_weights):
        scale, shift, qkv_bias, linear_bias, ffn_scale, ffn_shift, bias1, bias2 = (
            tensors[layer] if tensors else None
            for tensors in (
                *(ln_scales, ln_biases, qkv_biases, linear_biases),
                *(ffn_ln_scales, ffn_ln_biases, ffn1_biases, ffn2_biases),
            )
        )
        weights = (qkv_weight if trans_qkvw else qkv_weight.movedim(0, -1), linear_weights[layer])
        norms = (pre_layer_norm, scale, shift, scale, shift, epsilon)
        arguments = (x, *weights, *norms, qkv_bias, linear_bias, None, attn_mask, *rates, epsilon, training, mode)
        attended = fused_multi_head_attention(*arguments)
        assert isinstance(attended, Tensor)
        linears = (ffn1_weights[layer], ffn2_weights[layer], bias1, bias2)
        ffn_norms = (ffn_scale, ffn_shift, ffn_scale, ffn_shift)
        x = fused_feedforward(
            attended, *linears, *ffn_norms, *rates, activation, epsilon, epsilon, pre_layer_norm, training, mode
        )
    return x
