"""The fused operators that stand for a few plain ones."""

from typing import Any

import numpy as np

from apitest.ops.input_arguments import operands_in
from apitest.ops.normalization.normalization import NO_SPECIAL_MOMENTS, standardised
from apitest.ops.operand import Operand
from apitest.ops.registry import constraint, op

FUSED = "incubate.nn.functional."
_NORMS = [FUSED + name for name in ("fused_layer_norm", "fused_rms_norm_ext", "fast_rms_norm", "fast_ln")]

op(f"{FUSED}fused_bias_act", f"{FUSED}fused_layer_norm", no_backward="it is for inference only")
op(f"{FUSED}fused_swiglu_weighted_bwd", f"{FUSED}embedding_grad_add_to_", no_backward="it is itself a backward pass")
op(*_NORMS, f"{FUSED}fused_rms_norm", no_special=NO_SPECIAL_MOMENTS)
constraint(*_NORMS)(standardised)


@constraint(f"{FUSED}fused_bias_act")
def fused_bias_act(x: Operand, bias: Any = None, dequant_scales: Any = None) -> None:
    for scales in operands_in(dequant_scales):
        scales.uniform(0.01, 0.05).fix()
        x.fix()


@constraint(f"{FUSED}fused_rms_norm")
def fused_rms_norm(
    x: Operand,
    norm_weight: Any,
    norm_bias: Any,
    epsilon: Any,
    begin_norm_axis: int = 1,
    bias: Any = None,
    residual: Any = None,
    quant_scale: float = -1,
) -> None:
    standardised(x)
    # The backward operator knows only the plain normalization.
    if bias is not None or residual is not None or quant_scale > 0:
        for operand in operands_in(x, norm_weight, norm_bias, bias, residual):
            operand.no_grad()


@constraint(f"{FUSED}fused_rotary_position_embedding")
def rotary(
    q: Operand, k: Any = None, v: Any = None, sin: Any = None, cos: Any = None, position_ids: Any = None
) -> None:
    for table in operands_in(sin, cos):
        table.uniform(-1, 1).within(-1, 1).no_grad()
        for positions in operands_in(position_ids):
            positions.indices(int(np.prod(table.shape[:-1])))


@constraint(f"{FUSED}int_bincount")
def int_bincount(x: Operand, low: int, high: int) -> None:
    x.integers(low, high).fix()


@constraint(f"{FUSED}moe_combine")
def moe_combine(x: Operand, combine_weights: Operand, scatter_index: Operand) -> None:
    # Each row of x is one expert's output for one token.
    scatter_index.indices(x.shape[0], distinct=True)


@constraint(f"{FUSED}cal_aux_loss")
def cal_aux_loss(gate_prob: Operand, dispatch_mask: Operand, tokens_mask: Any, dispatch_tokens_mask: Any) -> None:
    gate_prob.uniform(0, 1).within(0, 1)
    for mask in operands_in(dispatch_mask, tokens_mask, dispatch_tokens_mask):
        mask.set(mask.rng.random(mask.shape) < 0.7).no_grad()


@constraint(f"{FUSED}embedding_grad_add_to_")
def embedding_grad_add_to_(token_indices: Operand, main_grad_: Operand) -> None:
    token_indices.indices(main_grad_.shape[0]).is_mutated = False
    main_grad_.mutated()
