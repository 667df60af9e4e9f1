"""Inputs from which the mask of a dropout can be read back."""

from typing import Any

from apitest.ops.input_arguments import pin
from apitest.ops.operand import Operand
from apitest.ops.registry import Constraint, constraint, op

_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout", "rrelu")

# Where nothing is dropped, these return their argument.
op(*(f"nn.functional.{name}" for name in _DROPOUTS if name != "rrelu"), is_view=True)
op(
    *(f"nn.functional.{name}" for name in _DROPOUTS),
    "incubate.nn.functional.fused_dropout_add",
    output="random",
    is_sometimes_determined=True,
)
op(
    "nn.functional.dropout",
    draws_nothing=Constraint(lambda x, p=0.5, axis=None, training=True: training is False or p == 0),
)
op(
    *(f"nn.functional.{name}" for name in _DROPOUTS if name not in ("dropout", "rrelu")),
    draws_nothing=Constraint(lambda x, p=0.5, training=True: training is False or p == 0),
)


def fix_values(*operands: Operand) -> None:
    """For a call that draws random numbers: a special value would hide what was drawn."""
    for operand in operands:
        operand.fix()


@constraint("nn.functional.dropout1d", "nn.functional.dropout2d", "nn.functional.dropout3d")
def masked(x: Operand, p: Any = 0.5, training: bool = True) -> None:
    # At this rate the scale is exact in any dtype that the tensor may have.
    if pin(p, 0.75) and training:
        fix_values(x.nonzero())
        if x.is_recorded and not x.values.all():
            # A zero does not show whether it was dropped, so no reference can tell its gradient.
            x.no_grad()


@constraint("nn.functional.dropout")
def dropout(x: Operand, p: Any = 0.5, axis: Any = None, training: bool = True, inplace: bool = False) -> None:
    masked(x, p, training)
    if inplace:
        x.mutated()


@constraint("nn.functional.alpha_dropout", "nn.functional.feature_alpha_dropout")
def alpha_dropout(x: Operand, p: float = 0.5, training: bool = True) -> None:
    if p and training:
        # A kept input near -1.76 would look dropped.
        fix_values(x.uniform(-1.25, 2))


@constraint("incubate.nn.functional.fused_dropout_add")
def fused_dropout_add(x: Operand, y: Operand, p: float = 0.5, training: bool = True) -> None:
    if p and training:
        fix_values(x.nonzero(), y)


@constraint("nn.functional.rrelu")
def rrelu(x: Operand, lower: Any = None, upper: Any = None, training: bool = True) -> None:
    if training:
        values = x.nonzero().values.flatten()
        # Even the smallest tensor needs a negative element to have a slope.
        values[:1] = -abs(values[:1])
        x.set(values)
