"""The call that stands for a private operator, where a layer or an optimizer goes straight to one."""

import importlib
from collections.abc import Callable
from typing import Any

from apitest.cases.names import PLAIN_OPERATORS

# An API, its arguments and its keywords.
Translated = tuple[str, tuple[Any, ...], dict[str, Any]]

OPTIMIZER_OPERATORS = frozenset(
    f"paddle._C_ops.{name}_"
    for name in (
        "sgd", "momentum", "merged_momentum", "adam", "adamw", "merged_adam", "adamax", "nadam", "adagrad", "adadelta",
        "rmsprop", "lamb", "asgd", "rprop",
    )
)  # fmt: skip
RNN = "paddle._C_ops.rnn"
_WITH_RULES = PLAIN_OPERATORS | {"add_n", "elementwise_pow", "squared_l2_norm", "clip_by_norm"}
# These operators take the arguments of their functions. A legacy one does if it is given only its tensor.
_ACTIVATIONS = (
    "relu", "relu6", "sigmoid", "tanh", "leaky_relu", "swish", "gelu", "silu", "hardswish", "hardsigmoid", "elu",
    "softplus",
)  # fmt: skip
# These fill a parameter or an accumulator, and are part of no program.
FILLING = frozenset({"full_", "uniform", "gaussian", "truncated_gaussian_random"})


def _batch_norm(
    x: Any, mean: Any, variance: Any, weight: Any, bias: Any, is_test: bool, momentum: float, epsilon: float,
    layout: str, use_global_stats: bool, trainable_statistics: bool,
) -> Translated:  # fmt: skip
    training = not (use_global_stats or (is_test and not trainable_statistics))
    options = {"training": training, "momentum": momentum, "epsilon": epsilon, "data_format": layout}
    return "paddle.nn.functional.batch_norm", (x, mean, variance, weight, bias), options


def _rnn(x: Any, states: Any, weights: Any, lengths: Any, dropout_state: Any, dropout: float, *rest: Any) -> Translated:
    """Its result does not show what its dropout drew, so the step has none. The state of that holds no memory yet."""
    return RNN, (x, states, weights, lengths, importlib.import_module("numpy").zeros(1, "uint8"), 0.0, *rest), {}


def hides_dropout(args: tuple[Any, ...]) -> bool:
    """Given the arguments of `rnn`. There is a dropout only between layers, in training."""
    return bool(args[5] and args[9] > 1 and not args[12])


def _full(shape: Any, value: Any, dtype: Any, place: Any = None) -> Translated:
    return "paddle.full", (shape, float(value) if isinstance(value, str) else value, dtype), {}


def _truncated(shape: Any, mean: float, std: float, seed: int, a: float, b: float, dtype: Any, _: Any) -> Translated:
    like = importlib.import_module("numpy").empty(list(shape), str(dtype).rpartition(".")[2].lower())
    return "paddle.nn.init.trunc_normal_", (like, mean, std, a, b), {}


def _as(api: str, count: int) -> Callable[..., Translated]:
    return lambda *args: (f"paddle.{api}", args[:count], {})


_TRANSLATIONS: dict[str, Callable[..., Translated]] = {
    "batch_norm": _batch_norm,
    "rnn": _rnn,
    "full": _full,
    "full_": lambda tensor, *rest: _full(*rest),
    "uniform": _as("uniform", 4),
    "gaussian": lambda shape, mean, std, *rest: ("paddle.normal", (mean, std, shape), {}),
    "truncated_gaussian_random": _truncated,
    "transpose": _as("transpose", 2),
    "reshape": _as("reshape", 2),
    "matmul": _as("matmul", 4),
    "concat": _as("concat", 2),
    "softmax": _as("nn.functional.softmax", 2),
}


def translated(module: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Translated | None:
    """None if there is no reference for the operator."""
    if kwargs:
        return None
    if name in _ACTIVATIONS and (len(args) == 1 or module == "paddle._C_ops"):
        return f"paddle.nn.functional.{name}", args, {}
    if module != "paddle._C_ops":
        return None
    if translate := _TRANSLATIONS.get(name):
        return translate(*args)
    api = f"{module}.{name}"
    return (api, args, {}) if api in OPTIMIZER_OPERATORS or name.removesuffix("_") in _WITH_RULES else None


def layer_convolution(x: Any, weight: Any, *args: Any, **kwargs: Any) -> Translated:
    """For `_conv_nd`, by which Conv2D and Conv3D go round the public function."""
    names = ("bias", "stride", "padding", "padding_algorithm", "dilation", "groups", "data_format")
    given = dict(zip(names, args, strict=False)) | kwargs
    options = {name: given[name] for name in names if name in given}
    if (algorithm := options.pop("padding_algorithm", None)) in ("SAME", "VALID"):
        options["padding"] = algorithm
    return f"paddle.nn.functional.conv{x.ndim - 2}d", (x, weight), options


def operator_name(module: str, name: str, args: tuple[Any, ...]) -> str:
    return f"the custom operator {args[0]}" if name == "_run_custom_op" and args else f"{module}.{name}"
