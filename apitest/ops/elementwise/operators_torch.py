"""The arithmetic, comparison and bitwise operators of Tensor. Unlike most functions, they also take Python numbers."""

import operator
from collections.abc import Callable
from functools import partial

import torch

from apitest.ops.elementwise import arithmetic_torch as arithmetic
from apitest.ops.elementwise import logic_torch as logic
from apitest.ops.elementwise import unary_torch as unary
from apitest.ops.elementwise.promotion_torch import promote, to_scalar_tensor
from apitest.ops.rule_arguments import Scalar, Tensor, require
from apitest.ops.rules import rename, rule


def _operator(name: str, function: Callable[[Scalar, Scalar], Tensor]) -> None:
    rename(f"Tensor.__{name}__", function, "x", "y")
    rename(f"Tensor.__r{name}__", lambda x, y: function(y, x), "x", "y")


def _bitwise_operator(name: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    rename(f"Tensor.__{name}__", function, "x", "y")
    rename(f"Tensor.__r{name}__", lambda x, y: function(_bits_like(x, y), x), "x", "y")


def _shift_operator(name: str, function: Callable[[Tensor, Tensor, bool], Tensor]) -> None:
    @rule(f"Tensor.__{name}__")
    def shift(x: Tensor, y: Scalar, is_arithmetic: bool = True) -> Tensor:
        return function(x, _bits_like(x, y), is_arithmetic)

    @rule(f"Tensor.__r{name}__")
    def reflected(x: Tensor, y: Scalar, is_arithmetic: bool = True) -> Tensor:
        return function(_bits_like(x, y), x, is_arithmetic)


def _bits_like(x: Tensor, y: Scalar) -> Tensor:
    if isinstance(y, Tensor):
        return y
    require(isinstance(y, int), "a bitwise operator takes only integers")
    return to_scalar_tensor(y, x.dtype)


_operator("add", lambda x, y: torch.add(*promote(x, y)))
_operator("sub", lambda x, y: torch.sub(*promote(x, y)))
_operator("mul", lambda x, y: torch.mul(*promote(x, y)))
_operator("div", arithmetic.quotient)
_operator("truediv", arithmetic.quotient)
_operator("floordiv", arithmetic.floor_divide)
_operator("mod", arithmetic.modulo)
_operator("pow", arithmetic.power)

_bitwise_operator("and", partial(logic.bitwise, operator.and_))
_bitwise_operator("or", partial(logic.bitwise, operator.or_))
_bitwise_operator("xor", partial(logic.bitwise, operator.xor))
_shift_operator("lshift", logic.bitwise_left_shift)
_shift_operator("rshift", logic.bitwise_right_shift)

rename("Tensor.__eq__", logic.equal, "x", "y")
rename("Tensor.__ne__", lambda x, y: torch.ne(*promote(x, y)), "x", "y")
rename("Tensor.__lt__", partial(logic.ordered, torch.lt), "x", "y")
rename("Tensor.__le__", partial(logic.ordered, torch.le), "x", "y")
rename("Tensor.__gt__", partial(logic.ordered, torch.gt), "x", "y")
rename("Tensor.__ge__", partial(logic.ordered, torch.ge), "x", "y")

rename("Tensor.__abs__", torch.abs, "x")
rename("Tensor.__neg__", unary.negative, "x")
rename("Tensor.__pos__", unary.positive, "x")
rename("Tensor.__invert__", torch.bitwise_not, "x")
