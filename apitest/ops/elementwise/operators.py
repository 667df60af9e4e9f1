"""The function that each operator of Tensor stands for. Its inputs are declared with that function's."""

from collections.abc import Callable

from apitest.ops.registry import op

_FUNCTIONS = {
    "add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "truediv": "divide", "pow": "pow",
    "floordiv": "floor_divide", "mod": "remainder", "abs": "abs", "neg": "neg",
    "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor", "invert": "bitwise_not",
    "lshift": "bitwise_left_shift", "rshift": "bitwise_right_shift", "eq": "equal", "ne": "not_equal",
    "lt": "less_than", "le": "less_equal", "gt": "greater_than", "ge": "greater_equal",
}  # fmt: skip


def operators(*names: str) -> list[str]:
    """The methods behind these operators, plain and reflected."""
    return [f"Tensor.__{form}{name}__" for name in names for form in ("", "r")]


def reflected(constrain: Callable[..., None]) -> Callable[..., None]:
    """The constraint of a reflected operator, from that of the plain one."""
    return lambda x, y: constrain(y, x)


for _name, _function in _FUNCTIONS.items():
    op(*operators(_name), f"Tensor.__i{_name}__", synonym_of=_function)
