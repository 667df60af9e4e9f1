"""Multi-head attention layers, with their masks and caches."""

from typing import Any, NamedTuple

import torch

from apitest.ops.attention.attention_torch import attend, attention_scores, masked
from apitest.ops.nn.dense_torch import linear, linear_as_in_torch
from apitest.ops.objects_torch import Layer
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.sequence import attention
from apitest.ops.sequence.configured_torch import Configured, configured_rule, require_shape


class Cache(NamedTuple):
    """The keys and values of earlier positions, to which a call adds its own."""

    k: Tensor
    v: Tensor


class StaticCache(NamedTuple):
    """Takes the place of a call's keys and values."""

    k: Tensor
    v: Tensor


def project(layer: Layer, x: Tensor) -> Tensor:
    require("weight" in layer.state, "a projection needs a weight")
    return linear(x, layer.state["weight"], layer.state.get("bias"))


def _require_whole_heads(embed_dim: int, num_heads: int) -> None:
    require(embed_dim > 0 and num_heads > 0 and embed_dim % num_heads == 0, "the heads must divide the features")


def _split_heads(x: Tensor, heads: int) -> Tensor:
    require(x.ndim == 3, "attention needs a batch, a length and a feature axis")
    return x.unflatten(2, (heads, x.shape[2] // heads)).transpose(1, 2)


def _joined_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def _scores(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    require(q.shape[:2] == k.shape[:2] == v.shape[:2], "query, key and value differ in their batch sizes or heads")
    return attention_scores(q, k)


class MultiHeadAttention(Configured[attention.MultiHeadAttention]):
    Cache, StaticCache = Cache, StaticCache

    def __init__(self, info: attention.MultiHeadAttention) -> None:
        super().__init__(info)
        _require_whole_heads(info.embed_dim, info.num_heads)
        self.children.update({name: Layer() for name in info.children})

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        require(cache is None or isinstance(cache, (Cache, StaticCache)), "a cache must come from gen_cache")
        if isinstance(cache, StaticCache):
            k, v = cache
        else:
            k, v = self._heads("k", query if key is None else key), self._heads("v", query if value is None else value)
        if isinstance(cache, Cache):
            for past in cache:
                require_shape(past, (len(k), k.shape[1], None, k.shape[3]), "a cache")
            k, v = cache = Cache(torch.cat([cache.k, k], 2), torch.cat([cache.v, v], 2))
        if attn_mask is not None and not attn_mask.is_floating_point():
            require(((attn_mask == 0) | (attn_mask == 1)).all(), "an integer mask holds only 0 and 1")
            attn_mask = attn_mask.bool()
        scores = masked(_scores(self._heads("q", query), k, v), attn_mask)
        heads, weights = attend(scores, v, self.info.dropout, self.training)
        out = project(self.children["out_proj"], _joined_heads(heads))
        extras = [extra for extra in (weights if self.info.need_weights else None, cache) if extra is not None]
        return (out, *extras) if extras else out

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        require(type in (Cache, StaticCache), "type must be Cache or StaticCache")
        if type is StaticCache:
            require(value is not None, "a StaticCache needs values")
            return StaticCache(self._heads("k", key), self._heads("v", value))
        if value is not None:
            return Cache(key, value)
        shape = (len(key), self.info.num_heads, 0, self.info.embed_dim // self.info.num_heads)
        return Cache(key.new_zeros(shape), key.new_zeros(shape))

    def _heads(self, name: str, x: Any) -> Tensor:
        return _split_heads(project(self.children[f"{name}_proj"], x), self.info.num_heads)


def _hiding(scores: Tensor, mask: Tensor) -> Tensor:
    """True hides a key. The keys that the layer appends are never hidden."""
    require(mask.dtype == torch.bool or mask.is_floating_point(), "a mask is of bools or floats")
    mask = torch.cat([mask, mask.new_zeros(*mask.shape[:-1], scores.shape[-1] - mask.shape[-1])], -1)
    return masked(scores, mask if mask.is_floating_point() else ~mask)


class CompatAttention(Configured[attention.CompatAttention]):
    def __init__(self, info: attention.CompatAttention) -> None:
        super().__init__(info)
        _require_whole_heads(info.embed_dim, info.num_heads)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        require(query.ndim in (2, 3) and query.ndim == key.ndim == value.ndim, "the inputs must all be 2-D or all 3-D")
        is_batched = query.ndim == 3
        query, key, value = (self._batch_first(x) if is_batched else x[None] for x in (query, key, value))
        (batch, queries), keys = query.shape[:2], key.shape[1]
        q, k, v = self._heads("q", query), self._heads("k", key), self._heads("v", value)
        scores = _scores(q, k, v)
        if is_causal:
            is_later = torch.ones(queries, keys, dtype=torch.bool).triu(1)
            if attn_mask is not None:
                causal = is_later if attn_mask.dtype == torch.bool else torch.where(is_later, -torch.inf, 0)
                is_same = attn_mask.shape[-2:] == causal.shape and (attn_mask == causal).all()
                require(is_same, "is_causal promises that attn_mask is the causal mask")
            scores = _hiding(scores, is_later)
        if attn_mask is not None:
            is_shared = attn_mask.ndim == 2
            require_shape(attn_mask, (queries, keys) if is_shared else (batch * q.shape[1], queries, keys), "attn_mask")
            scores = _hiding(scores, attn_mask if is_shared else attn_mask.unflatten(0, q.shape[:2]))
        if key_padding_mask is not None:
            padding = key_padding_mask if is_batched else torch.atleast_2d(key_padding_mask)
            require_shape(padding, (batch, keys), "key_padding_mask")
            scores = _hiding(scores, padding[:, None, None])
        heads, weights = attend(scores, v, self.info.dropout, self.training)
        out = linear_as_in_torch(_joined_heads(heads), self.state["out_proj.weight"], self.state.get("out_proj.bias"))
        weights = weights.mean(1) if average_attn_weights else weights
        out, weights = (self._batch_first(out), weights) if is_batched else (out[0], weights[0])
        return out, weights if need_weights else None

    def _batch_first(self, x: Tensor) -> Tensor:
        return x if self.info.batch_first else x.transpose(0, 1)

    def _heads(self, name: str, x: Tensor) -> Tensor:
        weight, bias = (self._part(name, kind) for kind in ("weight", "bias"))
        x = linear_as_in_torch(x, weight, bias)
        if f"bias_{name}" in self.state:
            x = torch.cat([x, self.state[f"bias_{name}"].expand(len(x), 1, -1)], 1)
        if self.info.add_zero_attn and name != "q":
            x = torch.cat([x, x.new_zeros(len(x), 1, x.shape[2])], 1)
        return _split_heads(x, self.info.num_heads)

    def _part(self, name: str, kind: str) -> Any:
        packed = self.state.get(f"in_proj_{kind}")
        return self.state.get(f"{name}_proj_{kind}") if packed is None else packed.chunk(3)["qkv".index(name)]


configured_rule("nn.MultiHeadAttention", attention.MultiHeadAttention, MultiHeadAttention)
configured_rule("compat.nn.MultiheadAttention", attention.CompatAttention, CompatAttention)
