"""The layers of `paddle.sparse.nn`."""

from functools import partial
from typing import Any

from apitest.ops.convolution.convolution import for_each_axis
from apitest.ops.layers.dense import Weighted
from apitest.ops.layers.forwarding import Passing, forwards, passes_options
from apitest.ops.normalization.normalization import NO_SPECIAL_MOMENTS, batch_norm
from apitest.ops.objects import LayerInfo
from apitest.ops.operand import Operand
from apitest.ops.registry import describes
from apitest.ops.rules import InvalidCall
from apitest.ops.sparse.sparse_nn import on_sites

passes_options("sparse.nn.functional.relu", "sparse.nn.ReLU")
passes_options("sparse.nn.functional.relu6", "sparse.nn.ReLU6")
passes_options("sparse.nn.functional.leaky_relu", "sparse.nn.LeakyReLU", negative_slope=0.01)
passes_options("sparse.nn.functional.softmax", "sparse.nn.Softmax", axis=-1)


@describes("sparse.nn.MaxPool3D", forwards_to="paddle.sparse.nn.functional.max_pool3d")
class SparseMaxPool(Passing):
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NDHWC",
    ) -> None:
        self.window = {"kernel_size": kernel_size, "stride": stride, "padding": padding, "ceil_mode": ceil_mode}
        self.options = {**self.window, "data_format": data_format}
        self.return_mask = return_mask


class SparseConv(Weighted):
    def __init__(
        self,
        rank: int,
        /,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "",
    ) -> None:
        if padding_mode != "zeros":
            raise InvalidCall("a sparse convolution pads only with zeros")
        shape = [*for_each_axis(kernel_size, rank), in_channels, out_channels]
        self.weight_and_bias(shape, weight_attr, out_channels, bias_attr)
        self.options = {
            "stride": stride,
            "padding": padding,
            "dilation": dilation,
            "groups": groups,
            "data_format": data_format or ("NHWC" if rank == 2 else "NDHWC"),
        }


class SubmanifoldConv(SparseConv):
    def __init__(
        self,
        rank: int,
        /,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "",
        backend: str | None = None,
    ) -> None:
        geometry = (kernel_size, stride, padding, dilation, groups, padding_mode)
        super().__init__(rank, in_channels, out_channels, *geometry, weight_attr, bias_attr, data_format)
        if backend not in (None, "igemm"):
            raise InvalidCall(f"there is no backend {backend!r}")
        self.backend = backend

    def forward(self, x: Operand) -> None:
        # Its kernels are for inference.
        if self.backend == "igemm":
            for operand in (x, *self.parameters()):
                operand.no_grad()


for _rank in (2, 3):
    forwards(f"sparse.nn.functional.conv{_rank}d", f"sparse.nn.Conv{_rank}D")(partial(SparseConv, _rank))
    forwards(f"sparse.nn.functional.subm_conv{_rank}d", f"sparse.nn.SubmConv{_rank}D")(partial(SubmanifoldConv, _rank))


@describes("sparse.nn.BatchNorm", "sparse.nn.SyncBatchNorm", no_special=NO_SPECIAL_MOMENTS)
class SparseBatchNorm(LayerInfo):
    def __init__(
        self, num_features: int, momentum: Any = 0.9, epsilon: Any = 0, weight_attr: Any = None, bias_attr: Any = None
    ) -> None:
        self.parameter("weight", num_features, weight_attr, is_at_least_float32=True)
        self.parameter("bias", num_features, bias_attr, is_at_least_float32=True)
        self.buffer("_mean", num_features, is_updated=True, is_at_least_float32=True)
        self.buffer("_variance", num_features, 0.1, 0.8, is_updated=True, is_at_least_float32=True)

    def forward(self, *args: Operand, **kwargs: Operand) -> None:
        for x in (*args, *kwargs.values()):
            batch_norm(x, self.operands["_mean"], self.operands["_variance"])
            on_sites(x)
