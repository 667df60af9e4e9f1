"""Masks and sequence lengths for attention. Every query keeps a key to attend to, or its weights would be 0/0."""

from typing import Any

import numpy as np

from apitest.ops.input_arguments import operands_in
from apitest.ops.open_answers import Spreads, Undefined
from apitest.ops.operand import NoValidValues, Operand
from apitest.ops.random.dropout import fix_values
from apitest.ops.registry import Constraint, constraint, op

_FLASH = "nn.functional.flash_attention."
_DENSE = ("nn.functional.scaled_dot_product_attention", "incubate.nn.functional.fused_dot_product_attention")
_COMPAT = "compat.nn.functional.scaled_dot_product_attention"
_PACKED, _VARLEN_PACKED, _FLASHMASK = (
    (f"nn.functional.{name}", _FLASH + name)
    for name in ("flash_attn_qkvpacked", "flash_attn_varlen_qkvpacked", "flashmask_attention")
)
_WITH_DROPOUT = (
    *(*_DENSE, _COMPAT, *_PACKED, *_VARLEN_PACKED, *_FLASHMASK),
    *(f"{_FLASH}flash_attention", f"{_FLASH}flash_attn_unpadded"),
)
_VERSION_3 = "nn.functional.flash_attention_v3_varlen"
_VARIABLE_LENGTH = "incubate.nn.functional.variable_length_memory_efficient_attention"

NO_SPECIAL_SCORES = {
    "inf": Spreads("an infinite score has no softmax, and a masked one may be skipped or multiplied by zero"),
    "nan": Spreads("a masked NaN may be skipped or multiplied by zero"),
    "large": "the scores overflow in the dtype of the inputs",
    "offset": Undefined("every softmax is then one-hot, and its gradient mere underflow"),
}

op(*_WITH_DROPOUT, output="random", is_sometimes_determined=True)
op(*_WITH_DROPOUT, _VARIABLE_LENGTH, _VERSION_3, "nn.functional.sparse_attention", no_special=NO_SPECIAL_SCORES)
op(_VARIABLE_LENGTH, no_backward="it is for inference only")
op("incubate.softmax_mask_fuse", no_special={"inf": "a row with an infinite maximum has no softmax"})
op("incubate.softmax_mask_fuse", no_special={"all near the maximum": Undefined("x + mask is beyond the range")})
op("incubate.softmax_mask_fuse_upper_triangle", no_special={kind: NO_SPECIAL_SCORES[kind] for kind in ("inf", "nan")})


def _why_undocumented(call: Any) -> str:
    qkv = call.args[0] if call.args else call.kwargs.get("qkv")
    is_full = getattr(qkv, "dtype", None) in ("float32", "float64")
    is_grouped = is_full and len(qkv.shape) == 5 and qkv.shape[2] > 3
    return "grouped heads are documented for float16 and bfloat16 only" if is_grouped else ""


op(*_PACKED, undocumented=_why_undocumented)


def _drops_nothing(
    query: Any, key: Any, value: Any, attn_mask: Any = None, dropout_p: Any = 0.0, is_causal: Any = False,
    training: Any = True,
) -> bool:  # fmt: skip
    return bool(training is False or dropout_p == 0)


op(_DENSE[0], draws_nothing=Constraint(_drops_nothing))


def attention_mask(mask: Any) -> None:
    """A bool or integer mask hides some keys, but never the first."""
    if isinstance(mask, Operand) and not mask.is_inexact:
        _hide_some(mask)


def _hide_some(mask: Operand) -> None:
    is_seen = np.atleast_1d(mask.rng.random(mask.shape) < 0.7)
    is_seen[..., :1] = True
    mask.set(is_seen).no_grad()


def fix_if_dropping(rate: Any, training: bool, *arguments: Any) -> None:
    if rate and training:
        fix_values(*operands_in(*arguments))


@constraint(_DENSE[0])
def dense(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
) -> None:
    attention_mask(attn_mask)
    fix_if_dropping(dropout_p, training, query, key, value, attn_mask)


@constraint(_COMPAT, _DENSE[1])
def dense_in_training(
    query: Operand, key: Operand, value: Operand, attn_mask: Any = None, dropout_p: float = 0
) -> None:
    dense(query, key, value, attn_mask, dropout_p)


@constraint(f"{_FLASH}flash_attention")
def flash(query: Operand, key: Operand, value: Operand, dropout: float = 0.0, *, training: bool = True) -> None:
    fix_if_dropping(dropout, training, query, key, value)


@constraint(*_PACKED)
def packed(qkv: Operand, dropout: float = 0.0, *, training: bool = True) -> None:
    fix_if_dropping(dropout, training, qkv)


def _even_offsets(offsets: Operand, total: int, longest: Any) -> None:
    count = offsets.size - 1
    if count < 1 or (isinstance(longest, int) and total > count * longest):
        raise NoValidValues(f"{total} tokens do not fit in {max(count, 0)} sequences")
    offsets.set(np.arange(count + 1) * total // count)
    for operand in operands_in(longest):
        operand.set(-(-total // count))


@constraint(f"{_FLASH}flash_attn_unpadded", _VERSION_3)
def unpadded(
    query: Operand,
    key: Operand,
    value: Operand,
    cu_seqlens_q: Operand,
    cu_seqlens_k: Operand,
    max_seqlen_q: Any,
    max_seqlen_k: Any,
    scale: Any = None,
    dropout: Any = 0.0,
) -> None:
    _even_offsets(cu_seqlens_q, query.shape[0], max_seqlen_q)
    _even_offsets(cu_seqlens_k, key.shape[0], max_seqlen_k)
    fix_if_dropping(dropout, True, query, key, value)


@constraint(*_VARLEN_PACKED)
def varlen_packed(
    qkv: Operand,
    cu_seqlens_q: Operand,
    cu_seqlens_k: Operand,
    max_seqlen_q: Any,
    max_seqlen_k: Any,
    scale: Any = None,
    dropout: float = 0.0,
) -> None:
    unpadded(qkv, qkv, qkv, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, scale, dropout)


@constraint(*_FLASHMASK)
def flashmask(
    query: Operand,
    key: Operand,
    value: Operand,
    startend_row_indices: Any = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    training: bool = True,
) -> None:
    fix_if_dropping(dropout, training, query, key, value)
    bounds = startend_row_indices
    if bounds is None or bounds.ndim != 4 or not bounds.size:
        return
    # The diagonal stays in sight: the lower mask starts under it, and the upper one ends over it.
    rows = query.shape[1]
    diagonal = np.clip(np.arange(bounds.shape[2]) + rows - bounds.shape[2], 0, max(rows - 1, 0))[:, None]
    pair_shape = (*bounds.shape[:3], 2)
    lower = np.sort(bounds.rng.integers(diagonal + 1, max(rows, 1) + 1, pair_shape))
    upper = np.sort(bounds.rng.integers(0, diagonal + 1, pair_shape))
    columns = [0, 3] if bounds.shape[3] == 2 and not causal else np.arange(bounds.shape[3]) % 4
    bounds.set(np.concatenate([lower, upper], axis=-1)[..., columns])


@constraint("nn.functional.sparse_attention")
def sparse_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    sparse_csr_offset: Operand,
    sparse_csr_columns: Operand,
    key_padding_mask: Any = None,
    attn_mask: Any = None,
) -> None:
    length, entries = sparse_csr_offset.shape[-1] - 1, sparse_csr_columns.shape[-1]
    if not 0 < length <= entries <= length**2:
        raise NoValidValues(f"{entries} entries cannot give each of {length} queries its own keys")
    priority = query.rng.random((*sparse_csr_columns.shape[:-1], length**2))
    priority[..., ::length] = -1
    chosen = np.sort(np.argsort(priority)[..., :entries])
    sparse_csr_columns.set(chosen % length)
    sparse_csr_offset.set((chosen[..., None, :] < length * np.arange(length + 1)[:, None]).sum(axis=-1))
    for mask in operands_in(key_padding_mask, attn_mask):
        _hide_some(mask)


@constraint(_VARIABLE_LENGTH)
def variable_length(
    query: Operand,
    key: Operand,
    value: Operand,
    seq_lens: Operand,
    kv_seq_lens: Operand,
    mask: Any = None,
    scale: Any = None,
    causal: bool = False,
    pre_cache_length: int = 0,
) -> None:
    # The documents do not say what the output holds past a query's length.
    seq_lens.set(query.shape[2])
    keys = max(key.shape[2] - pre_cache_length, 0)
    kv_seq_lens.set(keys if causal else kv_seq_lens.integers(min(keys, 1), keys + 1).values)


@constraint("incubate.softmax_mask_fuse")
def softmax_mask_fuse(x: Operand, mask: Operand) -> None:
    mask.no_grad()
