"""Finding the syntax of functions, and the outside names that a piece of syntax uses."""

import ast
import importlib.util
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from types import CodeType, FunctionType
from typing import Any

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FUNCTIONS = (ast.FunctionDef, ast.Lambda)

Located = ast.stmt | ast.expr


@dataclass(frozen=True)
class Code:
    """A value that is already an expression, such as the name of a variable."""

    text: str

    def __repr__(self) -> str:
        return self.text


class ModuleSyntax:
    def __init__(self, name: str) -> None:
        self.name = name
        spec: Any = importlib.util.find_spec(name)
        text = spec.loader.get_source(name)
        self.tree = ast.parse(text)
        # The syntax tree counts columns in bytes.
        self._bytes = text.encode()
        self._line_starts = [0, *(match.end() for match in re.finditer(b"\n", self._bytes))]
        statements = [part for item in self.tree.body for part in (item.body if isinstance(item, ast.Try) else [item])]
        self.bindings = {bound: statement for statement in statements for bound in defined_by(statement)}

    @property
    def values(self) -> dict[str, Any]:
        """Only this needs the module to be loaded."""
        return vars(sys.modules[self.name])

    def find(self, function: FunctionType) -> ast.FunctionDef | ast.Lambda:
        code = function.__code__
        candidates = [
            node
            for node in ast.walk(self.tree)
            if isinstance(node, _FUNCTIONS)
            and getattr(node, "name", "<lambda>") == code.co_name
            and min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) == code.co_firstlineno
        ]
        if len(candidates) == 1:
            return candidates[0]
        # Several lambdas on one line are compiled from left to right.
        compiled = _code_within(compile(self.tree, code.co_filename, "exec", dont_inherit=True))
        twins = [
            item for item in compiled if (item.co_name, item.co_firstlineno) == (code.co_name, code.co_firstlineno)
        ]
        return sorted(candidates, key=lambda node: node.col_offset)[twins.index(code)]

    def text(self, node: Located, replacements: dict[ast.expr, str]) -> str:
        """The node as it is written, comments included and decorators left out, with some expressions replaced."""
        position, end = self._span(node)
        pieces = [b" " * node.col_offset if isinstance(node, ast.stmt) else b""]
        for (start, stop), replacement in sorted((self._span(part), new) for part, new in replacements.items()):
            if position <= start < end:
                pieces += [self._bytes[position:start], replacement.encode()]
                position = stop
        return textwrap.dedent(b"".join([*pieces, self._bytes[position:end]]).decode())

    def _span(self, node: Located) -> tuple[int, int]:
        assert node.end_lineno is not None
        assert node.end_col_offset is not None
        starts = self._line_starts
        return starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset


@cache
def syntax_of(module: str) -> ModuleSyntax:
    return ModuleSyntax(module)


def outside_names(node: ast.AST, inner: frozenset[str] = frozenset()) -> Iterator[ast.Name]:
    """Each mention of a name that no function, class or comprehension within `node` binds."""
    if isinstance(node, ast.Name):
        if node.id not in inner:
            yield node
        return
    body: list[ast.AST] = []
    local = inner
    if isinstance(node, _FUNCTIONS):
        body = [*node.body] if isinstance(node, ast.FunctionDef) else [node.body]
        local |= {item.arg for item in ast.iter_child_nodes(node.args) if isinstance(item, ast.arg)}
        local |= {name for part in body for name in _assigned_in(part)}
    elif isinstance(node, ast.ClassDef):
        # A class's fields are in scope in its body, but not in its methods.
        body = [part for part in node.body if not isinstance(part, ast.FunctionDef)]
        local |= {name for part in body for name in _assigned_in(part)}
    elif isinstance(node, _COMPREHENSIONS):
        inner |= {name for generator in node.generators for name in _assigned_in(generator.target)}
    for child in ast.iter_child_nodes(node):
        yield from outside_names(child, local if child in body else inner)


def _assigned_in(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        yield node.name
    elif not isinstance(node, (ast.Lambda, *_COMPREHENSIONS)):
        for child in ast.iter_child_nodes(node):
            yield from _assigned_in(child)


def defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    is_definition = isinstance(statement, (ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign))
    return list(_assigned_in(statement)) if is_definition else []


def _code_within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _code_within(constant)
