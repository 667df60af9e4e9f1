"""Sparse operands. A trace shows them as ordinary tensors.

A plain draw is COO where the API takes it. The other forms that the API takes are kinds of special draw.
"""

import math
from typing import Any

import numpy as np

from apitest.core.dtypes import Array
from apitest.ops.elementwise.broadcasting import broadcast_elements, broadcasts, quotient_dtype
from apitest.ops.elementwise.unary import periodic
from apitest.ops.input_arguments import length_of, operands_in, pin_axis, pin_each
from apitest.ops.linalg.decompositions import pca_lowrank
from apitest.ops.linalg.products import product_elements
from apitest.ops.operand import NoValidValues, Operand
from apitest.ops.reduction.sizes import reduced_elements, sum_dtype
from apitest.ops.registry import constraint, op

CSR = "CSR layout"
HYBRID = "a dense last axis"
DUPLICATES = "duplicate entries"
BOTH_SPARSE = "both factors sparse"


def _chosen(x: Operand, shape: tuple[int, ...], per: int) -> Array:
    """A mask that holds the greater half of every `per` elements, at random."""
    half = np.arange(per) < (per + 1) // 2
    return x.rng.permuted(np.tile(half, (math.prod(shape) // max(per, 1), 1)), axis=1).reshape(shape)


def zero_outside(x: Operand, mask: Array) -> None:
    x.replace(np.where(mask, x.nonzero(2.0**-10).values, np.zeros((), x.values.dtype)))
    x.allows_zero = True


def make_coo(x: Operand, sparse_dim: int, *, full: bool = False) -> None:
    if not 0 < sparse_dim <= x.ndim:
        raise NoValidValues(f"a tensor of shape {list(x.shape)} has too few axes to be sparse")
    sites = (*x.shape[:sparse_dim], *[1] * (x.ndim - sparse_dim))
    zero_outside(x, _chosen(x, sites, math.prod(sites)) | full)
    x.sparse("coo", sparse_dim)


def make_csr(x: Operand, *, full: bool = False) -> None:
    if x.ndim not in (2, 3):
        raise NoValidValues("a CSR tensor has 2 or 3 dimensions")
    # Torch needs equally many entries in each matrix of a batch.
    zero_outside(x, _chosen(x, x.shape, math.prod(x.shape[-2:])) | full)
    x.sparse("csr")


@constraint("sparse.transpose", "sparse.sum", "Tensor.to_dense", "Tensor.values", "Tensor.nnz")
def make_sparse(x: Operand, *, full: bool = False) -> None:
    """In the form that the kind of draw asks for, if the shape allows it."""
    if x.special == CSR and x.ndim in (2, 3):
        make_csr(x, full=full)
        return
    make_coo(x, x.ndim - (x.special == HYBRID and x.ndim > 1), full=full)
    if x.special == DUPLICATES:
        _with_duplicates(x)


def _with_duplicates(x: Operand) -> None:
    # A dense gradient cannot say what each of two entries in one place should get.
    x.has_duplicates = x.size > 2 and x.dtype != "bool"
    x.needs_grad &= not x.has_duplicates


def open_to_special_values(x: Operand) -> None:
    """The usual special values may be planted: a zero then removes an entry, and any other value adds one."""
    # Rounding to ties, or underflow, leaves negative zeros, which a missing entry cannot stand for.
    x.is_fixed = x.dtype.startswith("complex") or x.special == "ties" or (x.special, x.dtype) == ("tiny", "float16")


_TOTAL = ("abs", "asinh", "atan", "deg2rad", "expm1", "isnan", "neg", "rad2deg", "sinh", "square", "tanh")
_UNARY = [f"sparse.{name}" for name in (*_TOTAL, "asin", "atanh", "log1p", "pow", "sin", "sqrt", "tan")]


@constraint(*(f"sparse.{name}" for name in _TOTAL))
def unary(x: Operand) -> None:
    make_sparse(x)
    open_to_special_values(x)


@constraint("sparse.asin", "sparse.atanh")
def within_one(x: Operand) -> None:
    unary(x.uniform(-0.9, 0.9).within(-1, 1))


@constraint("sparse.sin")
def sin(x: Operand) -> None:
    periodic(x)
    unary(x)


@constraint("sparse.tan")
def tan(x: Operand) -> None:
    sin(x.uniform(-1.3, 1.3))


@constraint("sparse.log1p")
def log1p(x: Operand) -> None:
    unary(x.uniform(-0.8, 3).within(low=-1))


@constraint("sparse.sqrt")
def sqrt(x: Operand) -> None:
    unary(x.positive())


@constraint("sparse.pow")
def power(x: Operand, factor: Any) -> None:
    unary(x.nonzero() if float(factor).is_integer() else x.positive())


@constraint("sparse.cast")
def cast(x: Operand) -> None:
    # Positive, so that every value fits an unsigned dtype.
    make_sparse(x.uniform(0.5, 100))


@constraint("sparse.add", "sparse.subtract", "sparse.multiply")
def binary(x: Operand, y: Any) -> None:
    if isinstance(y, Operand) and y.ndim == 1 < x.ndim:
        # The bias of a sparse convolution, which stays dense.
        make_coo(x, x.ndim - 1)
        y.fix()
        return
    for operand in operands_in(x, y):
        make_sparse(operand)


@constraint("sparse.divide")
def divide(x: Operand, y: Any) -> None:
    make_sparse(x)
    if isinstance(y, Operand):
        # A missing entry would be a division by zero.
        make_sparse(y.nonzero(), full=True)


@constraint("sparse.reshape")
def reshape(x: Operand, shape: Any) -> None:
    if length_of(shape) in (2, 3):
        make_sparse(x)
    else:
        make_coo(x, x.ndim)
    pin_each(shape, [-1] + [1] * (length_of(shape) - 1))


@constraint("Tensor.indices", "Tensor.is_coalesced", "Tensor.sparse_dim", "Tensor.dense_dim")
def described(x: Operand) -> None:
    make_sparse(x.no_grad())


@constraint("Tensor.is_sparse", "Tensor.is_sparse_coo", "Tensor.is_sparse_csr", "sparse.is_same_shape")
def of_any_layout(x: Operand) -> None:
    if x.ndim and x.special in (CSR, HYBRID):
        make_sparse(x)


@constraint("Tensor.crows", "Tensor.cols")
def csr_parts(x: Operand) -> None:
    make_csr(x.no_grad())


@constraint("sparse.coalesce", "Tensor.coalesce")
def coalesce(x: Operand) -> None:
    make_sparse(x)
    _with_duplicates(x)


@constraint("Tensor.to_sparse_coo")
def to_sparse_coo(x: Operand) -> None:
    if x.special == CSR and x.ndim in (2, 3):
        make_csr(x.no_grad())
    else:
        zero_outside(x, _chosen(x, x.shape, x.size))
        x.fix()


@constraint("Tensor.to_sparse_csr")
def to_sparse_csr(x: Operand) -> None:
    zero_outside(x, _chosen(x, x.shape, x.size))


@constraint("sparse.slice")
def slice_(x: Operand, axes: Any, starts: Any, ends: Any) -> None:
    make_sparse(x)
    pin_axis(axes, x.ndim)
    pin_each(starts, [0] * length_of(starts))
    pin_each(ends, [2] * length_of(ends))


@constraint("sparse.mask_as")
def mask_as(x: Operand, mask: Operand) -> None:
    make_sparse(mask.no_grad())


@constraint("sparse.masked_matmul")
def masked_matmul(x: Operand, y: Operand, mask: Operand) -> None:
    # Paddle's only kernel takes CSR.
    make_csr(mask.no_grad())


@constraint("sparse.matmul", "sparse.mv")
def matmul(x: Operand, y: Any = None) -> None:
    make_sparse(x)
    if x.special == BOTH_SPARSE and isinstance(y, Operand):
        make_sparse(y)


@constraint("sparse.addmm")
def addmm(input: Operand, x: Operand, y: Operand) -> None:
    matmul(x, y)
    if x.special == BOTH_SPARSE:
        make_sparse(input)


@constraint("sparse.pca_lowrank")
def sparse_pca_lowrank(x: Operand, q: Any = None, center: Any = True, niter: Any = 2) -> None:
    pca_lowrank(x, q, center, niter)
    x.sparse()


@constraint("sparse.sparse_coo_tensor")
def sparse_coo_tensor(
    indices: Any, values: Any, shape: Any = None, dtype: Any = None, place: Any = None, stop_gradient: Any = True
) -> None:
    if isinstance(values, Operand) and stop_gradient:
        values.no_grad()
    if isinstance(indices, Operand) and indices.ndim == 2:
        axes, count = indices.shape
        sizes = [max(count, 1)] * axes if shape is None else shape[:axes]
        if not axes or len(sizes) < axes or count > math.prod(sizes):
            raise NoValidValues("the shape has no room for so many entries")
        places = np.sort(indices.rng.choice(math.prod(sizes), count, replace=False))
        indices.set(np.stack(np.unravel_index(places, sizes)))


@constraint("sparse.sparse_csr_tensor")
def sparse_csr_tensor(
    crows: Any,
    cols: Any,
    values: Any,
    shape: Any = None,
    dtype: Any = None,
    place: Any = None,
    stop_gradient: Any = True,
) -> None:
    if isinstance(values, Operand) and stop_gradient:
        values.no_grad()
    if not isinstance(crows, Operand) or not isinstance(cols, Operand):
        return
    sizes = [crows.size - 1, cols.size + 1] if shape is None else shape
    if len(sizes) < 2 or crows.size != math.prod(sizes[:-2]) * (sizes[-2] + 1) or cols.size > math.prod(sizes):
        raise NoValidValues("crows and cols do not fit the shape")
    mask = cols.rng.permutation(np.arange(math.prod(sizes)) < cols.size).reshape(sizes)
    ends = mask.sum(-1).cumsum(-1)
    crows.set(np.concatenate([np.zeros((*sizes[:-2], 1), int), ends], -1))
    cols.set(mask.nonzero()[-1])


_BINARY = ("sparse.add", "sparse.subtract", "sparse.multiply", "sparse.divide")
_PREDICATES = ("Tensor.is_sparse", "Tensor.is_sparse_coo", "Tensor.is_sparse_csr", "sparse.is_same_shape")
op(*_UNARY, *_BINARY, *_PREDICATES, "sparse.cast", "sparse.mask_as", extra_special=(CSR, HYBRID))
op("Tensor.values", "Tensor.nnz", "Tensor.sparse_dim", "Tensor.dense_dim", extra_special=(CSR, HYBRID))
op("sparse.reshape", "sparse.transpose", "sparse.slice", "sparse.mv", "Tensor.to_sparse_coo", extra_special=(CSR,))
op("sparse.sum", extra_special=(CSR, DUPLICATES))
op("Tensor.to_dense", extra_special=(CSR, HYBRID, DUPLICATES))
op("Tensor.is_coalesced", extra_special=(DUPLICATES,))
op("sparse.coalesce", "Tensor.coalesce", "Tensor.indices", extra_special=(HYBRID,))
op("sparse.matmul", "sparse.addmm", extra_special=(CSR, BOTH_SPARSE))
op("sparse.coalesce", "Tensor.coalesce", no_backward="Paddle has no gradient for it, and documents none")
op("Tensor.to_sparse_csr", "sparse.sparse_csr_tensor", no_backward="Paddle links a new CSR tensor to no graph")
op("*sparse*", no_graph="a graph takes and returns no sparse tensors")
op("Tensor.is_coalesced", "Tensor.is_same_shape", "Tensor.is_sparse*", output_dtype="bool")
op("sparse.is_same_shape", "sparse.isnan", output_dtype="bool")
op("sparse.sum", output_elements=reduced_elements, converts_to=sum_dtype)
op("sparse.matmul", output_elements=product_elements)
op("sparse.divide", output_elements=broadcast_elements, converts_to=quotient_dtype)
broadcasts("sparse.add", "sparse.subtract", "sparse.multiply", "sparse.pow")
