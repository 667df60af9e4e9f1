"""Transformers, from their attention layers, projections and norms."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from apitest.ops.normalization.normalization_torch import layer_norm
from apitest.ops.objects_torch import Layer
from apitest.ops.random.dropout_torch import dropout
from apitest.ops.rule_arguments import Int, Tensor, require, to_number
from apitest.ops.rules import rule
from apitest.ops.sequence import attention, transformer
from apitest.ops.sequence.attention_torch import MultiHeadAttention, StaticCache, project
from apitest.ops.sequence.configured_torch import Configured, configured_rule
from apitest.paddle2torch.converter import convert, has_rule


class Norm(Configured[transformer.Norm]):
    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.info.size, self.state["weight"], self.state["bias"], self.info.epsilon)


class Block(Configured[transformer.Block]):
    def __init__(self, info: transformer.Block) -> None:
        super().__init__(info)
        require(info.dim_feedforward > 0, "dim_feedforward must be positive")
        require(has_rule(f"paddle.nn.functional.{info.activation}"), f"{info.activation!r} is not an activation")
        self.children.update({name: _reference_of(child) for name, child in info.children.items()})

    def _sublayer(self, number: int, x: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
        norm, is_before = self.children[f"norm{number}"], self.info.normalize_before
        x = x + dropout(compute(norm(x) if is_before else x), self.info.dropout, training=self.training)
        return x if is_before else norm(x)

    def _attention(
        self, name: str, x: Tensor, memory: Tensor | None, mask: Tensor | None, cache: Any
    ) -> tuple[Tensor, Any]:
        """The sublayer's output, and the new cache if one is given."""

        def attend(query: Tensor) -> Any:
            nonlocal cache
            out = self.children[name](query, memory, memory, mask, cache)
            if cache is not None:
                out, cache = out
            return out

        x = self._sublayer(self.info.attentions.index(name) + 1, x, attend)
        return x, cache

    def _feedforward(self, x: Tensor) -> Tensor:
        def network(x: Tensor) -> Tensor:
            hidden = convert(f"paddle.nn.functional.{self.info.activation}")(project(self.children["linear1"], x))
            return project(self.children["linear2"], dropout(hidden, self.info.activation_rate, training=self.training))

        return self._sublayer(len(self.info.attentions) + 1, x, network)

    def _new_cache(self, name: str, *args: Any) -> Any:
        layer: Any = self.children[name]
        return layer.gen_cache(*args)


class EncoderLayer(Block):
    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        x, cache = self._attention("self_attn", src, None, src_mask, cache)
        x = self._feedforward(x)
        return x if cache is None else (x, cache)

    def gen_cache(self, src: Tensor) -> Any:
        return self._new_cache("self_attn", src)


class DecoderLayer(Block):
    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        incremental, static = (None, None) if cache is None else cache
        x, incremental = self._attention("self_attn", tgt, None, tgt_mask, incremental)
        x, static = self._attention("cross_attn", x, memory, memory_mask, static)
        x = self._feedforward(x)
        return x if cache is None else (x, (incremental, static))

    def gen_cache(self, memory: Tensor) -> Any:
        return self._new_cache("self_attn", memory), self._new_cache("cross_attn", memory, memory, StaticCache)


class Stack(Layer):
    def __init__(self, first: Any, count: int, norm: Layer | None) -> None:
        require(isinstance(first, Block), "a stack is made of Transformer layers")
        self.layers = [_reference_of(first.info) if number else first for number in range(count)]
        self.children["layers"] = Layer()
        self.children["layers"].children.update({str(number): layer for number, layer in enumerate(self.layers)})
        if norm is not None:
            self.children["norm"] = norm

    def _through_layers(self, x: Tensor, others: tuple[Any, ...], caches: Any) -> Any:
        require(caches is None or len(caches) == len(self.layers), "there must be a cache for each layer")
        new_caches = []
        for number, layer in enumerate(self.layers):
            if caches is None:
                x = layer(x, *others)
            else:
                x, cache = layer(x, *others, caches[number])
                new_caches.append(cache)
        x = self.children["norm"](x) if "norm" in self.children else x
        return x if caches is None else (x, new_caches)


@rule("nn.TransformerEncoder")
class Encoder(Stack):
    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        return self._through_layers(src, (src_mask,), cache)

    def gen_cache(self, src: Tensor) -> list[Any]:
        return [layer.gen_cache(src) for layer in self.layers]


@rule("nn.TransformerDecoder")
class Decoder(Stack):
    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        return self._through_layers(tgt, (memory, tgt_mask, memory_mask), cache)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


@rule("nn.Transformer")
class Transformer(Layer):
    __signature__ = inspect.signature(transformer.Transformer)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        options = self.__signature__.bind(*args, **kwargs).arguments
        custom = {name: options.pop(f"custom_{name}", None) for name in ("encoder", "decoder")}
        for name, default in transformer.Transformer(**options).children.items():
            self.children[name] = custom[name] or _reference_of(default)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Any:
        memory = self.children["encoder"](src, src_mask=src_mask)
        return self.children["decoder"](tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: Int) -> Tensor:
        size = to_number(length)
        require(size >= 0, "the length is negative")
        return torch.full((size, size), -torch.inf).triu(1)


_REFERENCES: dict[type, Callable[[Any], Layer]] = {
    attention.MultiHeadAttention: MultiHeadAttention,
    transformer.Norm: Norm,
    transformer.EncoderLayer: EncoderLayer,
    transformer.DecoderLayer: DecoderLayer,
    transformer.Encoder: lambda info: Encoder(EncoderLayer(info.first), info.count, Norm(info.children["norm"])),
    transformer.Decoder: lambda info: Decoder(DecoderLayer(info.first), info.count, Norm(info.children["norm"])),
}


def _reference_of(info: Any) -> Any:
    """Of a sublayer that a constructor makes by itself. A projection only holds state."""
    return _REFERENCES.get(type(info), Configured)(info)


configured_rule("nn.TransformerEncoderLayer", transformer.EncoderLayer, EncoderLayer)
configured_rule("nn.TransformerDecoderLayer", transformer.DecoderLayer, DecoderLayer)
