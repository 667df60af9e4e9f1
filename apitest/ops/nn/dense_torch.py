"""Fully connected layers, distances between rows, and label smoothing."""

import torch

from apitest.ops.normalization.normalization_torch import vector_norm
from apitest.ops.rule_arguments import Tensor, require, to_axis
from apitest.ops.rules import rule


def require_promotable(*tensors: Tensor | None) -> None:
    """Between tensors, Paddle promotes only floats."""
    given = [tensor for tensor in tensors if tensor is not None]
    fits = all(tensor.is_floating_point() for tensor in given) or len({tensor.dtype for tensor in given}) == 1
    require(fits, "Paddle does not promote between these dtypes")


def require_one_dtype(*tensors: Tensor | None) -> None:
    require(len({tensor.dtype for tensor in tensors if tensor is not None}) == 1, "the dtypes differ")


@rule("nn.functional.linear")
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    require(x.ndim and weight.ndim, "a 0-d tensor has no features")
    require(x.shape[-1] == weight.shape[max(weight.ndim - 2, 0)], "x and the weight differ in their input features")
    require_one_dtype(x, weight)
    require_promotable(x, bias)
    return x @ weight if bias is None else x @ weight + bias


@rule("compat.nn.functional.linear")
def linear_as_in_torch(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return linear(input, weight.mT if weight.ndim > 1 else weight, bias)


@rule("nn.functional.bilinear")
def bilinear(x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    require(x1.ndim == x2.ndim == 2 and len(x1) == len(x2), "x1 and x2 must be matrices with one batch size")
    require(weight.shape[1:] == (x1.shape[1], x2.shape[1]), "the weight does not fit the inputs' features")
    require(bias is None or bias.shape == (1, len(weight)), "the bias must have the shape [1, out_features]")
    require_one_dtype(x1, x2, weight, bias)
    out = ((x1 @ weight) * x2).sum(-1).T
    return out if bias is None else out + bias


@rule("nn.functional.cosine_similarity")
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    """`eps` bounds the product of the norms, where torch bounds each of them."""
    require_promotable(x1, x2)
    shorter = min(x1.shape, x2.shape, key=len)
    require(-len(shorter) <= axis < len(shorter), "both inputs must have the axis")
    is_same_axis = axis < 0 or x1.ndim == x2.ndim or set(shorter[: axis + 1]) == {1}
    require(is_same_axis, "after broadcasting, the axis is not the same one in both inputs")
    dtype = torch.result_type(x1, x2)
    x1, x2 = torch.broadcast_tensors(x1.to(dtype), x2.to(dtype))
    axis = to_axis(axis, x1.ndim)
    if x1.shape[axis] == 0:
        return (x1 * x2).sum(axis)
    norms = vector_norm(x1, 2, axis, False) * vector_norm(x2, 2, axis, False)
    return (x1 * x2).sum(axis) / norms.clamp(min=eps)


@rule("nn.functional.pairwise_distance")
def pairwise_distance(x: Tensor, y: Tensor, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False) -> Tensor:
    require_promotable(x, y)
    require(x.ndim or y.ndim, "x and y must be vectors or batches of them")
    return vector_norm(x - y + epsilon, p, -1, keepdim)


@rule("nn.functional.label_smooth")
def label_smooth(label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1) -> Tensor:
    require(0 <= epsilon <= 1, "epsilon is not between 0 and 1")
    require(label.ndim, "the label has no class axis")
    if prior_dist is None:
        return (1 - epsilon) * label + epsilon / max(label.shape[-1], 1)
    require(prior_dist.numel() == label.shape[-1], "the prior must have one entry for each class")
    require_one_dtype(label, prior_dist)
    return (1 - epsilon) * label + epsilon * prior_dist.flatten()
