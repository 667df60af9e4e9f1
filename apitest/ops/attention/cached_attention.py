"""Consistent lengths, offsets and block tables for attention with a cache."""

from typing import Any

import numpy as np

from apitest.ops.attention.attention import NO_SPECIAL_SCORES
from apitest.ops.fused.fused import FUSED
from apitest.ops.input_arguments import operands_in
from apitest.ops.operand import NoValidValues, Operand
from apitest.ops.registry import constraint, op

_MASKED, _BLOCK = f"{FUSED}masked_multihead_attention", f"{FUSED}block_multihead_attention"
# The kernel loads keys 16 bytes at a time.
_KEY_LOAD_BYTES = 16

op(_MASKED, _BLOCK, no_backward="it is for inference only", no_special=NO_SPECIAL_SCORES)


def _scales(*arguments: Any) -> None:
    for scales in operands_in(*arguments):
        scales.uniform(0.01, 0.05).fix()


@constraint(f"{FUSED}blha_get_max_len")
def blha_get_max_len(seq_lens_encoder: Operand, seq_lens_decoder: Operand, batch_size: Operand) -> None:
    if min(seq_lens_encoder.size, seq_lens_decoder.size) < batch_size.shape[0]:
        raise NoValidValues("there are fewer lengths than sequences")
    seq_lens_encoder.integers(0, 100).within(low=0)
    seq_lens_decoder.integers(0, 100).within(low=0)
    batch_size.no_grad()


@constraint(_MASKED)
def masked_multihead_attention(
    x: Operand,
    cache_kv: Operand,
    bias: Any = None,
    src_mask: Any = None,
    cum_offsets: Any = None,
    sequence_lengths: Any = None,
    rotary_tensor: Any = None,
    beam_cache_offset: Any = None,
    qkv_out_scale: Any = None,
) -> None:
    cache = cache_kv.mutated().values.copy()
    # A head's past keys repeat one load, so that they read the same in the documented order and in the kernel's.
    cache[0] = cache[0][..., :1, np.arange(cache.shape[-1]) % (_KEY_LOAD_BYTES // cache.itemsize)]
    cache_kv.set(cache)
    capacity = cache.shape[3] if src_mask is None else min(cache.shape[3], src_mask.shape[-1])
    for lengths in operands_in(sequence_lengths):
        lengths.integers(1, capacity).fix()
    for offsets in operands_in(cum_offsets, beam_cache_offset):
        offsets.set(0)
    for table in operands_in(rotary_tensor):
        table.uniform(-1, 1).within(-1, 1)
    _scales(qkv_out_scale)


@constraint(_BLOCK)
def block_multihead_attention(
    qkv: Operand,
    key_cache: Operand,
    value_cache: Operand,
    seq_lens_encoder: Operand,
    seq_lens_decoder: Operand,
    seq_lens_this_time: Operand,
    padding_offsets: Operand,
    cum_offsets: Operand,
    cu_seqlens_q: Operand,
    cu_seqlens_k: Operand,
    block_tables: Operand,
    pre_key_cache: Any = None,
    pre_value_cache: Any = None,
    cache_k_quant_scales: Any = None,
    cache_v_quant_scales: Any = None,
    cache_k_dequant_scales: Any = None,
    cache_v_dequant_scales: Any = None,
    qkv_out_scale: Any = None,
    qkv_bias: Any = None,
    out_shift: Any = None,
    out_smooth: Any = None,
    max_enc_len_this_time: Any = None,
    max_dec_len_this_time: Any = None,
    rope_emb: Any = None,
    mask: Any = None,
    tgt_mask: Any = None,
    max_seq_len: int = -1,
    block_size: int = 64,
    use_neox_style: bool = False,
    use_dynamic_cachekv_quant: bool = False,
) -> None:
    """One token a sequence is a step of decoding, and more are a prompt."""
    batch = seq_lens_this_time.size
    if not batch or qkv.shape[0] % batch:
        raise NoValidValues("the tokens do not divide into sequences of one length")
    length = qkv.shape[0] // batch
    limits = [block_tables.shape[-1] * block_size]
    limits += [tgt_mask.shape[-1]] if tgt_mask else []
    limits += [rope_emb.shape[2]] if rope_emb else []
    prompt, past = (0, min(limits) - 1) if length == 1 else (length, 0)
    padding = np.arange(batch) * max(max_seq_len - length, 0)
    for arguments, values in (
        ((seq_lens_encoder, max_enc_len_this_time), prompt),
        ((seq_lens_decoder, max_dec_len_this_time), past),
        ((seq_lens_this_time,), length),
        ((cum_offsets,), padding),
        ((padding_offsets,), padding.repeat(length)),
        ((cu_seqlens_q, cu_seqlens_k), np.arange(batch + 1) * length),
    ):
        for operand in operands_in(*arguments):
            operand.set(values)
    block_tables.indices(key_cache.shape[0], distinct=True)
    for operand in operands_in(mask):
        # With a mask, the kernel need not be causal of its own accord.
        operand.set(np.where(np.tril(np.ones(operand.shape, bool)), operand.values, -1e4))
    for table in operands_in(rope_emb):
        table.uniform(-1, 1).within(-1, 1)
    cache_scales = operands_in(
        cache_k_quant_scales, cache_v_quant_scales, cache_k_dequant_scales, cache_v_dequant_scales
    )
    _scales(qkv_out_scale, cache_scales)
    for operand in operands_in(qkv, key_cache, value_cache, cache_scales if use_dynamic_cachekv_quant else None):
        operand.mutated()
