"""Telling that a call has a form which this build of the API does not offer, by the build's own signature."""

import inspect
import re
import traceback
from collections.abc import Iterable
from typing import Any

from apitest.backends.paddle.functions import resolve
from apitest.cases.classes import kind_of
from apitest.core.outcome import Failure
from apitest.core.program import owner_of
from apitest.generate.draw import Draw
from apitest.ops.operand import Operand

# The words in Paddle's annotations that allow no other kinds of value than these. Any other word allows anything.
_KINDS: dict[str, tuple[type, ...]] = {
    "Tensor": (Operand,),
    "None": (type(None),),
    "str": (str,),
    "bool": (bool, int),
    "int": (bool, int),
    "float": (bool, int, float),
    "Sequence": (list, tuple),
    "list": (list, tuple),
    "tuple": (list, tuple),
}
_ALIASES = {"ShapeLike": "Sequence | Tensor"}
_PLAIN_KINDS = {kind for kinds in _KINDS.values() for kind in kinds}
# Annotations can be narrower than the docs, so an error that Python merely runs into does not count.
_WRONG_TYPE = re.compile(r"(must|should) be .*, but (got|received) |Cannot interpret .* as a data type")


def lacks_signature(draw: Draw, failure: Failure) -> bool:
    """Whether the call failed because it contradicts what the build declares."""
    error = failure.__context__
    if error is None or not draw.api.startswith("paddle."):
        return False
    if not draw.is_one_call:
        return any(_is_refused_by_python(call.api, call.kwargs, failure) for call in draw.calls)
    args, kwargs = draw.arguments
    if _is_refused_by_python(draw.api, kwargs, failure):
        return True
    function = resolve(draw.api)
    try:
        signature = inspect.signature(function)
    except ValueError:
        return False
    # Newer builds accept further forms through decorators. The function itself then gets its usual arguments.
    code = getattr(inspect.unwrap(function), "__code__", None)
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code is code)
    received = next((frame.f_locals for frame in frames), None)
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return received is None and isinstance(error, TypeError)
    return received is not None and any(
        (key == "name" or _WRONG_TYPE.search(failure.reason.text))
        and not _fits(value, signature.parameters[key])
        and _is_same_kind(value, received.get(key))
        for key, value in given.items()
    )


def _is_refused_by_python(api: str, keywords: Iterable[str], failure: Failure) -> bool:
    phrases = [f"got an unexpected keyword argument '{keyword}'" for keyword in keywords]
    name = api.rpartition(".")[2]
    phrases += [f" {name}() takes ", "has too many arguments"]
    if kind_of(api):
        phrases.append(f" {name}.__init__() takes ")
    elif owner_of(api):
        # An older build may lack a parameter's default.
        method = "forward" if name == "__call__" else name
        phrases += [f".{method}() takes ", f".{name}() missing "]
    return any(phrase in failure.reason.text for phrase in phrases)


def takes_number_as_name(api: str, args: tuple[Any, ...]) -> bool:
    """Whether the last argument is a number that lands in `name`, where this build silently ignores it."""
    function, start = resolve(api), 0
    if isinstance(function, type):
        function, start = inspect.getattr_static(function, "__init__"), 1
    code = getattr(function, "__code__", None)
    parameters = code.co_varnames[start : code.co_argcount][: len(args)] if code else ()
    return len(parameters) == len(args) and parameters[-1:] == ("name",) and isinstance(args[-1], int | float)


def _fits(value: Any, parameter: inspect.Parameter) -> bool:
    if type(value) not in _PLAIN_KINDS or value is parameter.default:
        return True
    # Paddle 2 has no annotations, but these two parameters always mean the same.
    if parameter.name == "name":
        return isinstance(value, str)
    if parameter.name == "dtype":
        return not isinstance(value, int)
    if not isinstance(parameter.annotation, str) or parameter.kind is not parameter.POSITIONAL_OR_KEYWORD:
        return True
    outer = re.sub(r"\[.*?\]+", "", _ALIASES.get(parameter.annotation, parameter.annotation))
    return any(isinstance(value, _KINDS.get(word.strip(), object)) for word in outer.split("|"))


def _is_same_kind(given: Any, received: Any) -> bool:
    return type(received).__name__ == "Tensor" if isinstance(given, Operand) else type(received) is type(given)
