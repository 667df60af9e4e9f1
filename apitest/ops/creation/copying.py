"""Making a tensor from data, and giving a tensor new contents."""

from typing import Any

from apitest.ops.input_arguments import operands_in, plain_dtype
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op
from apitest.ops.shape.reshaping import require_contiguous

_OUTSIDE_AUTOGRAD = "it replaces the tensor's data without telling autograd"

op("Tensor.detach", "Tensor.contiguous", "Tensor.cpu", "Tensor.set_", is_view=True)
op("Tensor.copy_", returns="either", no_backward=_OUTSIDE_AUTOGRAD)
op("Tensor.set_value", "Tensor.set_", "Tensor.resize_", no_backward=_OUTSIDE_AUTOGRAD)
op("Tensor.set_", "Tensor.resize_", no_strided="it addresses the storage, not the tensor")
op("Tensor.set_", no_widening="the offset counts bytes", shape_position=2)
# Its choice rule checks the elements that are determined.
op("Tensor.resize_", output="uninitialised", shape_position=1)


@constraint("to_tensor", "as_tensor", "tensor")
def to_tensor(data: Any, dtype: Any = None) -> None:
    name = str(plain_dtype(dtype))
    if "int" in name and name != "uint16":
        # Converting a value that an integer dtype cannot hold is undefined.
        for tensor in operands_in(data):
            tensor.uniform(0 if name.startswith("u") else -50, 50).within(0 if name.startswith("u") else -128, 127)


@constraint("asarray")
def asarray(obj: Any, *, dtype: Any = None) -> None:
    to_tensor(obj, dtype)


@constraint("assign")
def assign(x: Any, output: Any = None) -> None:
    if not isinstance(output, Operand):
        return
    # Its old values play no part.
    output.mutated().no_grad()
    if isinstance(x, Operand) and x.dtype != output.dtype:
        x.no_grad()


@constraint("Tensor.set_value")
def set_value(self: Operand) -> None:
    self.mutated()


@constraint("Tensor.set_")
def set_(x: Operand, source: Any = None) -> None:
    require_contiguous(x, source)
