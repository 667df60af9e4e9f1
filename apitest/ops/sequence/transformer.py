"""Transformer layers, stacks of them, and the whole model."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from apitest.ops.input_arguments import pin
from apitest.ops.objects import LayerInfo
from apitest.ops.rules import InvalidCall
from apitest.ops.sequence.attention import MultiHeadAttention, constrain_masks, describes_attention
from apitest.ops.sequence.weights import projection


class Norm(LayerInfo):
    """The state of a `LayerNorm` sublayer."""

    def __init__(self, size: int, epsilon: float = 1e-5) -> None:
        self.size, self.epsilon = size, epsilon
        self.parameter("weight", size, reach=1.5)
        self.parameter("bias", size)


def _for_each(attr: Any, count: int) -> list[Any]:
    if not isinstance(attr, (list, tuple)):
        return [attr] * count
    if len(attr) != count:
        raise InvalidCall(f"a list of attributes needs one for each of the {count} sublayers")
    return list(attr)


@dataclass(eq=False)
class Block(LayerInfo):
    """Its attention sublayers and then a feedforward one, each with a residual connection and a norm."""

    attentions: ClassVar[tuple[str, ...]]

    d_model: int
    nhead: int
    dim_feedforward: int
    dropout: float = 0.1
    activation: str = "relu"
    attn_dropout: float | None = None
    act_dropout: float | None = None
    normalize_before: bool = False
    weight_attr: Any = None
    bias_attr: Any = None
    layer_norm_eps: float = 1e-5

    def __post_init__(self) -> None:
        attention_rate = self.dropout if self.attn_dropout is None else self.attn_dropout
        self.activation_rate = self.dropout if self.act_dropout is None else self.act_dropout
        self.has_hidden_noise = any(0 < rate < 1 for rate in (self.dropout, attention_rate, self.activation_rate))
        count = len(self.attentions) + 1
        attrs = list(zip(_for_each(self.weight_attr, count), _for_each(self.bias_attr, count), strict=True))
        for name, pair in zip(self.attentions, attrs, strict=False):
            self.include(name, MultiHeadAttention(self.d_model, self.nhead, attention_rate, None, None, False, *pair))
        self.include("linear1", projection(self.d_model, self.dim_feedforward, *attrs[-1]))
        self.include("linear2", projection(self.dim_feedforward, self.d_model, *attrs[-1]))
        for number in range(1, count + 1):
            self.include(f"norm{number}", Norm(self.d_model, self.layer_norm_eps))


class _Encoding(LayerInfo):
    def forward(self, src: Any, src_mask: Any = None) -> None:
        constrain_masks(src_mask)


class _Decoding(LayerInfo):
    def forward(self, tgt: Any, memory: Any, tgt_mask: Any = None, memory_mask: Any = None) -> None:
        constrain_masks(tgt_mask, memory_mask)


@describes_attention("nn.TransformerEncoderLayer")
class EncoderLayer(Block, _Encoding):
    attentions = ("self_attn",)


@describes_attention("nn.TransformerDecoderLayer")
class DecoderLayer(Block, _Decoding):
    attentions = ("self_attn", "cross_attn")


class Stack(LayerInfo):
    """The given layer comes first. The others have its options, and parameters of their own."""

    def __init__(self, first: Block, count: int, norm: LayerInfo | None) -> None:
        self.first, self.count = first, count
        layers = LayerInfo()
        for number in range(count):
            layers.include(str(number), replace(first) if number else first)
        self.include("layers", layers)
        if norm is not None:
            self.include("norm", norm)
        self.has_hidden_noise = self.is_random


@describes_attention("nn.TransformerEncoder")
class Encoder(Stack, _Encoding):
    def __init__(self, encoder_layer: Block, num_layers: int, norm: LayerInfo | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)


@describes_attention("nn.TransformerDecoder")
class Decoder(Stack, _Decoding):
    def __init__(self, decoder_layer: Block, num_layers: int, norm: LayerInfo | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)


def _by_sublayer(attr: Any) -> tuple[Any, Any, Any]:
    """For self attention, cross attention and the feedforward network."""
    attrs = attr if isinstance(attr, (list, tuple)) else [attr]
    if not 1 <= len(attrs) <= 3:
        raise InvalidCall("a list of attributes has 1, 2 or 3 items")
    return attrs[0], attrs[1 if len(attrs) == 3 else 0], attrs[-1]


@describes_attention("nn.Transformer")
class Transformer(LayerInfo):
    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        custom_encoder: LayerInfo | None = None,
        custom_decoder: LayerInfo | None = None,
    ) -> None:
        options = (d_model, nhead, dim_feedforward, dropout, activation, attn_dropout, act_dropout, normalize_before)
        weights, biases = _by_sublayer(weight_attr), _by_sublayer(bias_attr)
        encoder_layer, decoder_layer = (
            EncoderLayer(*options, weights[::2], biases[::2]),
            DecoderLayer(*options, weights, biases),
        )
        self.include("encoder", custom_encoder or Encoder(encoder_layer, num_encoder_layers, Norm(d_model)))
        self.include("decoder", custom_decoder or Decoder(decoder_layer, num_decoder_layers, Norm(d_model)))
        self.has_hidden_noise = self.is_random

    def forward(self, src: Any, tgt: Any, src_mask: Any = None, tgt_mask: Any = None, memory_mask: Any = None) -> None:
        constrain_masks(src_mask, tgt_mask, memory_mask)

    def generate_square_subsequent_mask(self, length: Any) -> None:
        pin(length, 4)
