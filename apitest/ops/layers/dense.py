"""Layers with a matrix of weights, and distances between rows."""

from collections.abc import Mapping
from typing import Any

from apitest.ops.layers.forwarding import Passing, dtype_named, forwards, passes_options
from apitest.ops.normalization.normalization import leave_maximum_open
from apitest.ops.objects import Arguments
from apitest.ops.rules import InvalidCall

passes_options("nn.functional.cosine_similarity", "nn.CosineSimilarity", axis=1, eps=1e-08)
passes_options("nn.functional.pairwise_distance", "nn.PairwiseDistance", p=2.0, epsilon=1e-06, keepdim=False)


class Weighted(Passing):
    def weight_and_bias(self, weight: Any, weight_attr: Any, bias: Any, bias_attr: Any, dtype: Any = None) -> None:
        """Declares the two parameters, given their shapes."""
        if weight_attr is False:
            raise InvalidCall("the layer cannot do without its weight")
        self.parameter("weight", weight, weight_attr, dtype=dtype_named(dtype))
        self.parameter("bias", bias, bias_attr, dtype=dtype_named(dtype))
        self.lacks_bias = bias_attr is False


@forwards("nn.functional.linear", "nn.Linear")
class Linear(Weighted):
    def __init__(self, in_features: int, out_features: int, weight_attr: Any = None, bias_attr: Any = None) -> None:
        self.weight_and_bias([in_features, out_features], weight_attr, out_features, bias_attr)


@forwards("compat.nn.functional.linear", "compat.nn.Linear")
class LinearAsInTorch(Weighted):
    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        self.weight_and_bias([out_features, in_features], None, out_features, bool(bias), dtype)


@forwards("nn.functional.bilinear", "nn.Bilinear")
class Bilinear(Weighted):
    def __init__(
        self, in1_features: int, in2_features: int, out_features: int, weight_attr: Any = None, bias_attr: Any = None
    ) -> None:
        self.weight_and_bias([out_features, in1_features, in2_features], weight_attr, [1, out_features], bias_attr)


@forwards("nn.functional.embedding", "nn.Embedding")
class Embedding(Passing):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Any = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
    ) -> None:
        shape = (num_embeddings, embedding_dim)
        if weight_attr is False and _weight is None:
            raise InvalidCall("the layer cannot do without its table")
        if min(shape) < 1 or (_weight is not None and tuple(_weight.shape) != shape):
            raise InvalidCall(f"the table cannot have the shape {list(shape)}")
        if _weight is None:
            self.parameter("weight", shape, weight_attr, dtype=dtype_named(dtype))
        self.given = {} if _weight is None else {"weight": _weight}
        self.is_frozen = _freeze and (weight_attr is None or _weight is not None)
        self.options = {
            "padding_idx": padding_idx,
            "max_norm": max_norm,
            "norm_type": norm_type,
            "sparse": sparse,
            "scale_grad_by_freq": scale_grad_by_freq,
        }

    def constrain(self) -> None:
        # The documents leave open whether the padding row of a given table is cleared.
        table, row = self.given.get("weight"), self.options["padding_idx"]
        if table is not None and row is not None and -table.shape[0] <= row < table.shape[0]:
            values = table.values.copy()
            values[row] = 0
            table.set(values)

    def forward(self) -> None:
        if self.options["max_norm"]:
            leave_maximum_open(self.options["norm_type"], *(self.operands | self.given).values())

    def call(self, state: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Arguments:
        weight = {**state, **self.given}["weight"]
        # Its gradient is still asked for, so that a table which is not frozen after all shows.
        is_detached = self.is_frozen and hasattr(weight, "detach")
        return super().call({"weight": weight.detach() if is_detached else weight}, *args, **kwargs)
