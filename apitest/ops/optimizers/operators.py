"""The operators of `_C_ops` that update a parameter and its state in place."""

from functools import partial
from typing import Any

from apitest.ops.input_arguments import operands_in
from apitest.ops.operand import Operand
from apitest.ops.optimizers.optimizers import CONVENTIONS
from apitest.ops.registry import Constraint, op

_ADAM = "*param grad learning_rate *moment1 *moment2 *moment2_max *beta1_pow *beta2_pow *master_param"
# The leading arguments of each. It writes to those with a star, and returns them.
_ARGUMENTS = {
    "sgd_": "*param learning_rate grad *master_param",
    "momentum_": "*param grad *velocity learning_rate *master_param",
    "merged_momentum_": "*param grad *velocity learning_rate *master_param",
    "lars_momentum_": "*param grad *velocity learning_rate *master_param",
    "adam_": f"{_ADAM} skip_update",
    "adamw_": f"{_ADAM} skip_update",
    "fused_adam_": f"{_ADAM} skip_update",
    "merged_adam_": _ADAM,
    "adamax_": "*param grad learning_rate *moment *inf_norm beta1_pow *master_param",
    "adagrad_": "*param grad *sum_of_squares learning_rate *master_param",
    "adadelta_": "*param grad *avg_squared_grad *avg_squared_update learning_rate *master_param",
    "rmsprop_": "*param *mean_square grad *moment learning_rate *mean_grad *master_param",
    "lamb_": "*param grad learning_rate *moment1 *moment2 *beta1_pow *beta2_pow *master_param skip_update",
    "nadam_": "*param grad learning_rate *decay_pow *beta2_pow *mu_product *moment1 *moment2 *master_param",
    "radam_": "*param grad learning_rate *beta1_pow *beta2_pow *rho *moment1 *moment2 *master_param",
    "asgd_": "*param grad learning_rate *d *y count *master_param",
    "rprop_": "*param grad *prev *learning_rate *master_param learning_rate_range etas",
    "average_accumulates_": "param *sum_1 *sum_2 *sum_3 *count *count *count",
    "check_finite_and_unscale_": "*grad scale",
    "update_loss_scaling_": "*grad found_infinite *scale *count *count",
}
# Before `amsgrad`, these had no `moment2_max`, and so many arguments.
_COUNTS_WITHOUT_AMSGRAD = {"adam_": 16, "adamw_": 19, "merged_adam_": 14, "fused_adam_": 17}

_RANGES = {
    **dict.fromkeys(("moment2", "moment2_max", "inf_norm", "sum_of_squares"), (0.1, 2.0)),
    **dict.fromkeys(("avg_squared_grad", "avg_squared_update", "scale"), (0.1, 2.0)),
    **dict.fromkeys(("beta1_pow", "beta2_pow", "decay_pow", "mu_product", "rho"), (0.2, 0.7)),
    "learning_rate": (0.1, 0.5),
    # A mean square is at least the square of the mean.
    "mean_square": (1.0, 2.0),
    "mean_grad": (-0.9, 0.9),
}
_PAIRS = {"learning_rate_range": (0.09375, 0.5), "etas": (0.5, 1.25)}


def _constrain(operator: str, *args: Any) -> None:
    names = _ARGUMENTS[operator].split()
    if len(args) == _COUNTS_WITHOUT_AMSGRAD.get(operator):
        names.remove("*moment2_max")
    for name, argument in zip(names, args, strict=False):
        for operand in operands_in(argument):
            operand.is_mutated = name.startswith("*")
            _draw(operand, name.removeprefix("*"))
    if "*master_param" in names[: len(args)]:
        for param, master in zip(operands_in(args[0]), operands_in(args[names.index("*master_param")]), strict=False):
            if master.shape == param.shape:
                master.set(param.fix().values)
    # The betas and epsilon, where they are tensors.
    for operand in operands_in(args[len(names) :]):
        operand.uniform(0.5, 0.9).fix()


def _draw(operand: Operand, name: str) -> None:
    if name in _RANGES:
        operand.uniform(*_RANGES[name]).fix()
    elif name == "count":
        operand.integers(1, 5).fix()
    elif name in _PAIRS and operand.size == 2:
        operand.set(_PAIRS[name])


for _operator in _ARGUMENTS:
    op(
        f"_C_ops.{_operator}",
        constraint=Constraint(partial(_constrain, _operator)),
        no_backward="it works outside autograd",
        no_graph="in a graph it is meant for persistent parameters and state, and returns placeholders for absent ones",
        no_special=CONVENTIONS,
    )
for _operator in _COUNTS_WITHOUT_AMSGRAD:
    op(f"_C_ops.{_operator}", undocumented=lambda call: "this private operator's arguments differ between releases")
op("_C_ops.clip_by_norm", no_backward="it works outside autograd", no_special=CONVENTIONS)
op("_C_ops.squared_l2_norm", no_special={"large": "the sum of squares is beyond the dtype's range"})
