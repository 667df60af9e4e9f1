"""The sparse layers that do more than any sparse function."""

import math
from typing import Any

from apitest.ops.layers.forwarding_torch import ForwardingLayer, register_reference
from apitest.ops.layers.sparse import SparseMaxPool
from apitest.ops.normalization.normalization_torch import batch_norm
from apitest.ops.objects_torch import Layer
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.rules import rule
from apitest.ops.sparse.layouts_torch import unpack
from apitest.ops.sparse.sparse_torch import keeping, on_entries, stored
from apitest.paddle2torch.converter import convert


class MaskingMaxPool(ForwardingLayer):
    info: SparseMaxPool

    def forward(self, x: Tensor) -> Any:
        maxima = super().forward(x)
        if not self.info.return_mask:
            return maxima
        entries = unpack(x).masked_fill(~stored(x), -math.inf).movedim(-1, 1)
        _, mask = convert("paddle.nn.functional.max_pool3d")(entries, **self.info.window, return_mask=True)
        return maxima, keeping(mask.movedim(1, -1), stored(maxima), x)


register_reference("sparse.nn.MaxPool3D", "paddle.sparse.nn.functional.max_pool3d", SparseMaxPool, MaskingMaxPool)


@rule("sparse.nn.BatchNorm")
class SparseBatchNorm(Layer):
    """The batch is the stored sites."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NDHWC",
        use_global_stats: bool | None = None,
    ) -> None:
        require(data_format in ("NDHWC", "NHWC"), "the channels must come last")
        self.options = (momentum, epsilon, "NC", use_global_stats)

    def forward(self, input: Tensor) -> Tensor:
        tensors = (self.state["_mean"], self.state["_variance"], self.state.get("weight"), self.state.get("bias"))

        def normalised(entries: Tensor) -> Tensor:
            return batch_norm(entries.reshape(-1, input.shape[-1]), *tensors, self.training, *self.options).flatten()

        return on_entries(input, normalised)


@rule("sparse.nn.SyncBatchNorm")
class SparseSyncBatchNorm(SparseBatchNorm):
    """In one process it is a batch norm. The stored sites are a matrix, whatever the format."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(num_features, momentum, epsilon)
