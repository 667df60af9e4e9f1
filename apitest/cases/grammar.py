"""A recursive-descent parser for calls and their arguments. Nothing in a line is ever evaluated."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from apitest.cases.names import FILE_KEYWORDS, why_refused
from apitest.core.program import (
    DTYPES,
    INTEGER_DTYPES,
    Call,
    DtypeSpec,
    NumpyComplex,
    NumpyFloat,
    PlaceSpec,
    TensorSpec,
)

MAX_LINE_LENGTH = 1_000_000
MAX_DEPTH = 32
MAX_RANK = 32

_UNSIGNED = r"(?:\d{1,400}\.?\d{0,400}|\.\d{1,400})(?:[eE][+-]?\d{1,4})?"
_REAL = rf"[+-]?(?:{_UNSIGNED}|(?:(?:math|numpy|np)\.)?(?:inf|nan))"
_NUMBER = re.compile(rf"({_REAL})(?:(j)|(?=[+-])({_REAL})j)?(?![\w.])", re.ASCII)
_INTEGER = re.compile(r"[+-]?\d+")
NAME = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.ASCII)
KEYWORD = re.compile(r"([A-Za-z_]\w*)\s*=\s*", re.ASCII)
_PLACE = re.compile(r"[A-Za-z_]\w*(?::\d+)?", re.ASCII)
_SPACE = re.compile(r"\s*")
_SEPARATOR = re.compile(r"[\s,;]*")
# The usual tensor in one match; anything else takes the slow path, which can explain a mistake.
PLAIN_TENSOR = re.compile(r'Tensor\(\[((?:\d{1,18}(?:, \d{1,18}){0,15})?)\],"(\w+)"\)', re.ASCII)
# Strings are not escaped, so one ends at the first quote that a delimiter follows.
_STRING_END = {quote: re.compile(quote + r"(?=\s*[,)\]])") for quote in "\"'"}

_CONSTANTS = {"None": None, "True": True, "False": False, "Ellipsis": Ellipsis}
_BUILTIN_TYPES = frozenset({"bool", "int", "float", "complex"})
_LARGEST_BOUND = {"float16": 65504, "float8_e4m3fn": 448, "float8_e5m2": 57344}
_DTYPE_ALIASES = {"bool_": "bool", "fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


class ParseError(ValueError):
    def __init__(self, cause: str, column: int) -> None:
        super().__init__(f"column {column}: {cause}")
        self.cause = cause
        self.column = column


class Parser:
    def __init__(self, text: str, depth: int = 0) -> None:
        if len(text) > MAX_LINE_LENGTH:
            raise ParseError(f"the line is longer than {MAX_LINE_LENGTH:,} characters", MAX_LINE_LENGTH + 1)
        self.text = text
        self.position = 0
        self.depth = depth

    def fail(self, cause: str, position: int | None = None) -> NoReturn:
        if position is None:
            position = self.position
            found = self.text[position : position + 12]
            cause += f", found {found!r}" if found else ", but the line ends (was it cut off?)"
        raise ParseError(cause, position + 1)

    def at_end(self) -> bool:
        self.take(_SEPARATOR)
        return self.position == len(self.text) or self.text[self.position] == "#"

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def peek(self) -> str:
        character = self.text[self.position : self.position + 1]
        if character.isspace():
            self.take(_SPACE)
            return self.text[self.position : self.position + 1]
        return character

    def expect(self, character: str) -> None:
        if self.peek() != character:
            self.fail(f"expected {character!r}")
        self.position += 1

    def word(self, pattern: re.Pattern[str], what: str) -> str:
        self.peek()
        match = self.take(pattern)
        if match is None:
            self.fail(f"expected {what}")
        return match[0]

    def call(self) -> Call:
        self.peek()
        start = self.position
        api = self.word(NAME, "an API name such as paddle.abs")
        if reason := why_refused(api):
            self.fail(reason, start)
        args, kwargs = self.arguments()
        return Call(api, tuple(args), kwargs)

    def items(self, opener: str, closer: str) -> Iterator[None]:
        """Yields at the start of each item of a bracketed list, for the caller to read it."""
        self.expect(opener)
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail(f"brackets are nested more than {MAX_DEPTH} deep", self.position - 1)
        while self.peek() != closer:
            yield
            following = self.peek()
            if following == ",":
                self.position += 1
            elif following != closer:
                self.fail(f"expected ',' or {closer!r}")
        self.position += 1
        self.depth -= 1

    def sequence(self, opener: str, closer: str) -> list[Any]:
        return [self.value() for _ in self.items(opener, closer)]

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for _ in self.items("(", ")"):
            start = self.position
            if keyword := self.take(KEYWORD):
                if keyword[1] in kwargs:
                    self.fail(f"the argument {keyword[1]} is given twice", start)
                if keyword[1] in FILE_KEYWORDS:
                    self.fail(f"the argument {keyword[1]} writes files, which a case never does", start)
                kwargs[keyword[1]] = self.value()
            else:
                args.append(self.value())
                if kwargs:
                    self.fail("a positional argument follows a keyword argument", start)
        return args, kwargs

    def value(self) -> Any:
        first = self.peek()
        start = self.position
        if first == "T" and (plain := self.take(PLAIN_TENSOR)):
            return TensorSpec(plain_shape(plain[1]), self.dtype_name(plain[2], plain.start(2)))
        if number := self.take(_NUMBER):
            return _number(*number.groups())
        if first in _STRING_END:
            return self.string(first)
        if first == "[":
            return self.sequence("[", "]")
        if first == "(":
            return self.parenthesised()
        if self.text.startswith("...", start):
            self.position += 3
            return Ellipsis
        name = self.word(NAME, "a value")
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if name in _FORMS:
            return _FORMS[name](self)
        if name.startswith("paddle.") and name[7:] in DTYPES:
            return DtypeSpec("Dtype", name[7:])
        return self.named(name, start)

    def named(self, name: str, start: int) -> Any:
        """The value that starts with a name which the syntax does not know."""
        is_cut_off = not self.text[self.position :].strip(". ")
        hint = " at the end of the line (was it cut off?)" if is_cut_off else ""
        self.fail(f"unknown name {name[:60]!r}{hint}", start)

    def string(self, quote: str) -> str:
        start = self.position
        end = _STRING_END[quote].search(self.text, start + 1)
        if end is None:
            self.fail("the string is never closed (was the line cut off?)", start)
        self.position = end.end()
        return self.text[start + 1 : end.start()]

    def parenthesised(self) -> Any:
        """As in Python, `(1+2j)` is a number and `(1,)` a tuple."""
        start = self.position
        items = self.sequence("(", ")")
        has_comma = self.text[start : self.position - 1].rstrip().endswith(",")
        return items[0] if len(items) == 1 and not has_comma else tuple(items)

    def dtype_name(self, name: str, position: int) -> str:
        if name in DTYPES:
            return name
        short = name.rpartition(".")[2].lower()
        short = _DTYPE_ALIASES.get(short, short)
        if short not in DTYPES:
            self.fail(f"unknown dtype {name[:60]!r}", position)
        return short

    def bracketed(self, pattern: re.Pattern[str], what: str) -> str:
        self.expect("(")
        word = self.word(pattern, what)
        self.expect(")")
        return word

    def dtype(self) -> str:
        start = self.position + 1
        return self.dtype_name(self.bracketed(NAME, "a dtype"), start)

    def python_type(self) -> DtypeSpec:
        start = self.position + 1
        name = self.bracketed(NAME, "a type")
        if name in _BUILTIN_TYPES:
            return DtypeSpec("builtin", name)
        if not name.startswith(("numpy.", "np.")):
            self.fail(f"unknown type {name[:60]!r}", start)
        return DtypeSpec("numpy", self.dtype_name(name, start))

    def slice_value(self) -> slice:
        start = self.position
        bounds = self.sequence("(", ")")
        if not 1 <= len(bounds) <= 3:
            self.fail("a slice takes a start, a stop and a step", start)
        return slice(*bounds)

    def complex_value(self) -> complex:
        start = self.position
        parts = self.sequence("(", ")")
        if len(parts) != 2 or not all(isinstance(part, float) or _is_count(part, signed=True) for part in parts):
            self.fail("complex takes two real numbers", start)
        return complex(*parts)

    def mapping(self) -> dict[str, Any]:
        start = self.position
        args, kwargs = self.arguments()
        if args:
            self.fail("dict takes only keywords, as in dict(learning_rate=0.1, )", start)
        return kwargs

    def size(self) -> list[int]:
        start = self.position
        inner = self.sequence("(", ")")
        if len(inner) != 1 or not isinstance(inner[0], (list, tuple)):
            self.fail("paddle.Size takes one list", start)
        return list(inner[0])

    def tensor(self) -> TensorSpec:
        start = self.position
        args, options = self.arguments()
        if len(args) != 2 or not isinstance(args[0], (list, tuple)) or not isinstance(args[1], str):
            self.fail('a Tensor takes a shape and a dtype, as in Tensor([2, 3],"float32")', start)
        shape = tuple(args[0])
        if len(shape) > MAX_RANK or not all(map(_is_count, shape)):
            self.fail(f"a shape is a list of up to {MAX_RANK} non-negative integers", start + 1)
        dtype = self.dtype_name(args[1], start)
        place, contiguous = options.pop("place", None), options.pop("is_contiguous", None)
        if not isinstance(place, PlaceSpec | None) or not isinstance(contiguous, bool | None):
            self.fail("place takes a Place, and is_contiguous True or False", start)
        strides = self.integers(options.pop("strides", None), len(shape), "strides", "dimension", start)
        values = self.integers(options.pop("values", None), math.prod(shape), "values", "element", start)
        if values is not None and not (dtype in INTEGER_DTYPES and all(map(_range_of(dtype).__contains__, values))):
            self.fail("values is for an integer tensor, and must fit its dtype", start)
        persistable, bounds = options.pop("persistable", False), options.pop("range", None)
        if not isinstance(persistable, bool):
            self.fail("persistable takes True or False", start)
        if bounds is not None and not _is_range(bounds, dtype):
            self.fail("range takes the least and the greatest value, as in [0, 1], which must fit the dtype", start)
        if options:
            self.fail(f"unknown Tensor option {next(iter(options))!r}", start)
        return TensorSpec(shape, dtype, place, contiguous, strides, values, persistable, bounds and tuple(bounds))

    def integers(self, given: Any, count: int, option: str, each: str, start: int) -> tuple[int, ...] | None:
        if given is None:
            return None
        if not isinstance(given, (list, tuple)) or len(given) != count or any(type(item) is not int for item in given):
            self.fail(f"{option} takes one integer for each {each}", start)
        return tuple(given)


_FORMS: dict[str, Callable[[Parser], Any]] = {
    "Tensor": Parser.tensor,
    "list": lambda parser: parser.sequence("[", "]"),
    "tuple": lambda parser: tuple(parser.sequence("(", ")")),
    "dict": Parser.mapping,
    "slice": Parser.slice_value,
    "complex": Parser.complex_value,
    "paddle.Size": Parser.size,
    "Dtype": lambda parser: DtypeSpec("Dtype", parser.dtype()),
    "VarType": lambda parser: DtypeSpec("VarType", parser.dtype()),
    "type": Parser.python_type,
    "Place": lambda parser: PlaceSpec(parser.bracketed(_PLACE, "a place such as gpu:0")),
}
# No step can take one of these names.
RESERVED = frozenset({*_CONSTANTS, *_FORMS, "paddle", "math", "numpy", "np", "inf", "nan"})


def _is_count(value: Any, signed: bool = False) -> bool:
    return type(value) is int and abs(value) < 2**63 and (signed or value >= 0)


def _is_range(bounds: Any, dtype: str) -> bool:
    if not isinstance(bounds, (list, tuple)) or len(bounds) != 2 or dtype == "bool":
        return False
    if dtype in INTEGER_DTYPES:
        fits = all(type(bound) is int and bound in _range_of(dtype) for bound in bounds)
    else:
        fits = all(type(bound) in (int, float) and abs(bound) <= _LARGEST_BOUND.get(dtype, 1e38) for bound in bounds)
    return fits and bounds[0] <= bounds[1]


def _range_of(dtype: str) -> range:
    bits = int(dtype.lstrip("uint"))
    return range(2**bits) if dtype[0] == "u" else range(-(2 ** (bits - 1)), 2 ** (bits - 1))


def _number(first: str, imaginary: str | None, second: str | None) -> int | float | complex:
    if second is not None:
        return NumpyComplex(_real(first), _real(second))
    if imaginary:
        return complex(0.0, _real(first))
    if _INTEGER.fullmatch(first):
        return int(first)
    value = _real(first)
    return NumpyFloat(value) if first.endswith(".") and math.isfinite(value) else value


def _real(text: str) -> float:
    if text.endswith("nan"):
        return math.nan
    if text.endswith("inf"):
        return -math.inf if text[0] == "-" else math.inf
    return float(text)


def plain_shape(sizes: str) -> tuple[int, ...]:
    return tuple(map(int, sizes.split(", "))) if sizes else ()
