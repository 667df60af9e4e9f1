"""The canonical text of a case. Result ids and input values derive from it, so it must never change."""

import math
import re
from typing import Any

from apitest.cases.classes import is_property
from apitest.core.program import Call, DtypeSpec, Name, NumpyComplex, NumpyFloat, PlaceSpec, Program, TensorSpec

_ENDS_SINGLE_QUOTES = re.compile(r"'\s*[,)\]]")


def format_case(case: Program) -> str:
    if type(case) is Call:
        return _format_call(case)
    return "; ".join([f"{name} = {format_value(value)}" if name else format_value(value) for name, value in case.steps])


def _format_call(call: Call) -> str:
    if call.is_method:
        owner, name = format_value(call.args[0]), call.api.rpartition(".")[2]
        if name == "__setattr__":
            return f"{owner}.{call.args[1]} = {format_value(call.args[2])}"
        if is_property(call.api):
            return f"{owner}.{name}"
        text, args = f"{owner}(" if name == "__call__" else f"{owner}.{name}(", call.args[1:]
    else:
        text, args = f"{call.api}(", call.args
    for value in args:
        text += f"{format_value(value)}, "
    for name, value in call.kwargs.items():
        text += f"{name}={format_value(value)}, "
    return text + ")"


def format_value(value: Any) -> str:
    # Nine values in ten are one of these, and a class pattern costs several times as much as this test.
    kind = type(value)
    if kind is TensorSpec:
        return _format_tensor(value)
    if kind is int or kind is bool or value is None:
        return str(value)
    match value:
        case int():
            return str(value)
        case NumpyFloat():
            return f"{value:.0f}."
        case NumpyComplex():
            return f"{value.real}{value.imag:+}j"
        case float():
            return _format_float(value)
        case str():
            # The syntax has no escapes, so the other quote is the only way to hold a double quote.
            return f"'{value}'" if '"' in value and not _ENDS_SINGLE_QUOTES.search(value) else f'"{value}"'
        case list():
            return f"list[{_format_items(value)}]"
        case tuple():
            return f"tuple({_format_items(value)})"
        case dict():
            return f"dict({''.join([f'{key}={format_value(item)}, ' for key, item in value.items()])})"
        case slice():
            return f"slice({format_value(value.start)},{format_value(value.stop)},{format_value(value.step)})"
        case complex():
            return f"complex({_format_float(value.real)},{_format_float(value.imag)})"
        case DtypeSpec(form="numpy"):
            return f"type(numpy.{value.name})"
        case DtypeSpec(form="builtin"):
            return f"type({value.name})"
        case DtypeSpec():
            return f"{value.form}({value.name})"
        case Call():
            return _format_call(value)
        case Name():
            return value.name + "".join(f"[{index}]" for index in value.path)
        case PlaceSpec():
            return f"Place({value.name})"
    if value is Ellipsis:
        return "Ellipsis"
    raise TypeError(f"a case cannot hold a {type(value).__name__}")


def _format_items(items: list[Any] | tuple[Any, ...]) -> str:
    return "".join([f"{format_value(item)}," for item in items])


def _format_float(value: float) -> str:
    if math.isinf(value):
        return "math.inf" if value > 0 else "-math.inf"
    return repr(value)


def _format_tensor(tensor: TensorSpec) -> str:
    text = f'Tensor({list(tensor.shape)},"{tensor.dtype}"'
    if tensor.place is not None:
        text += f",place={format_value(tensor.place)}"
    if tensor.is_contiguous is not None:
        text += f",is_contiguous={tensor.is_contiguous}"
    if tensor.strides is not None:
        text += f",strides={list(tensor.strides)}"
    if tensor.values is not None:
        text += f",values={list(tensor.values)}"
    if tensor.persistable:
        text += ",persistable=True"
    if tensor.range is not None:
        text += f",range={list(tensor.range)}"
    return text + ")"
