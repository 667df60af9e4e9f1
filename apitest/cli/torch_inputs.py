"""A case's tensors as torch code, for `apitest convert`."""

from apitest.ops.operand import Operand
from apitest.workflows.repro.literals import filled_call, shortest

_MOST_LITERAL_ELEMENTS = 64


def tensor_code(operand: Operand) -> str:
    """Literal values, unless there are many and any others from their range would do as well."""
    shape, dtype = list(operand.shape), f"torch.{operand.dtype}"
    if not operand.size:
        code = f"torch.empty({shape}, dtype={dtype})"
    elif operand.size > _MOST_LITERAL_ELEMENTS and operand.is_uniform and not operand.is_fixed:
        code = _random(operand)
    else:
        code = filled_call("torch.tensor", operand.values, f"dtype={dtype}")
    if operand.sparse_layout:
        code += ".to_sparse_csr()" if operand.sparse_layout == "csr" else f".to_sparse({operand.sparse_dim})"
    return code


def _random(operand: Operand) -> str:
    shape, dtype, values = list(operand.shape), f"torch.{operand.dtype}", operand.values
    if not operand.is_inexact:
        return f"torch.randint({int(values.min())}, {int(values.max()) + 1}, {shape}, dtype={dtype})"
    parts = values.real
    bounds = ", ".join(repr(shortest(bound)) for bound in (parts.min(), parts.max()))
    if values.itemsize == 1:
        return f"torch.empty({shape}).uniform_({bounds}).to({dtype})"
    return f"torch.empty({shape}, dtype={dtype}).uniform_({bounds})"
