"""What a call is to a traced program."""

import re
from enum import Enum, auto
from functools import cache
from typing import Any

from apitest.cases.tracing.describing import Indescribable
from apitest.core.program import find_all

# The methods by which a program looks at a tensor's values.
READING = (
    "numpy", "item", "tolist", "__array__", "__dlpack__", "__bool__", "__nonzero__", "__int__", "__float__",
    "__complex__", "__index__", "__str__", "__repr__", "__format__",
)  # fmt: skip


class Role(Enum):
    STEP = auto()
    # A case of its own, whose result is an input of the program.
    APART = auto()
    # It computes nothing.
    NONE = auto()


# No replay would give the same values. A dropout is a step, since its result shows what it drew.
_UNDETERMINED = re.compile(
    r".*\.(nn\.init\..*|rand(n|int)?(_like)?|randperm|random_|standard_(normal|gamma)|gaussian|(new_)?empty(_like)?"
    r"|(uniform|normal|log_normal|bernoulli)_?|binomial|poisson|multinomial|(exponential|cauchy|geometric)_"
    r"|top_p_sampling|class_center_sample|\w*sample_neighbors|graph_khop_sampler|resize_)"
)
_COMPUTE_NOTHING = re.compile(r".*\.(is_(?!empty)\w+|dim|ndimension|element_size|__len__|broadcast_shapes?)")
_MAKE_TENSORS = ("paddle.to_tensor", "paddle.as_tensor", "paddle.asarray", "paddle.tensor")
_OVERWRITING = (".set_value", ".copy_", ".fill_", ".zero_")
_MAY_RETURN_ARGUMENT = re.compile(
    r".*\.(astype|cast|to|type_as|contiguous|float|double|half|bfloat16|int|long|bool|\w*dropout(\dd)?|atleast_\dd|t)"
)


def role_of(api: str, args: tuple[Any, ...], kwargs: dict[str, Any], paddle: Any) -> Role:
    if not paddle.in_dynamic_mode():
        raise Indescribable("Variable")
    if (role := _role_by_name(api)) is not Role.STEP:
        return role
    first = args[0] if args else next(iter(kwargs.values()), None)
    if isinstance(first, paddle.Tensor):
        # Loading weights is no part of the model.
        return Role.APART if api.endswith(_OVERWRITING) and hasattr(first, "trainable") else Role.STEP
    if find_all((args, kwargs), paddle.Tensor):
        return Role.STEP
    if api in _MAKE_TENSORS:
        return Role.NONE
    # A replay has float32 as its default dtype.
    return Role.STEP if paddle.get_default_dtype() == "float32" else Role.APART


@cache
def _role_by_name(api: str) -> Role:
    return Role.APART if _UNDETERMINED.fullmatch(api) else Role.NONE if _COMPUTE_NOTHING.fullmatch(api) else Role.STEP


def may_return_argument(api: str) -> bool:
    """Whether it does so where there is nothing to do, and not because it has written to it."""
    return bool(_MAY_RETURN_ARGUMENT.fullmatch(api))
