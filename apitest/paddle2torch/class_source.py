"""The source of a class, with only the members that some other code names."""

import ast
import textwrap
from abc import ABC
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Generic, get_args

from apitest.cases.classes import ClassKind, methods_of
from apitest.ops.objects import Info
from apitest.system.python_syntax import Located, defined_by, outside_names

# The text of a node as it is printed, given the names that its class defines.
Link = Callable[[Located, Mapping[str, str]], str]
# In a class that holds an object's options, these only choose inputs.
_CONSTRAINTS = frozenset(
    ["constrain", "constrain_call", "forward", *(name for kind in get_args(ClassKind) for name in methods_of(kind))]
)


class ClassSource:
    def __init__(self, node: ast.ClassDef, value: type, head: str, link: Link) -> None:
        self._node, self._head, self._link = node, head, link
        self._members: dict[ast.stmt, str] = {}
        self._own_names = {name: name for member in node.body for name in defined_by(member)}
        package = value.__module__.partition(".")[0]
        others = [base for base in value.__mro__ if base.__module__.partition(".")[0] != package]
        # A library calls the methods of a class that extends one of its own.
        self._is_whole = not set(others) <= {object, ABC, Generic}
        self._left_out = _CONSTRAINTS if issubclass(value, Info) else frozenset()
        self._has_fields = bool(node.decorator_list) and hasattr(value, "__dataclass_fields__")

    def complete(self, named: Collection[str]) -> None:
        """Adds the members that have these names."""
        new = [member for member in self._node.body if member not in self._members and self._is_kept(member, named)]
        for member in new:
            own = self._own_names
            decorators = [f"@{self._link(item, own)}\n" for item in getattr(member, "decorator_list", ())]
            self._members[member] = "".join(decorators) + self._link(member, {} if _is_method(member) else own)

    def __str__(self) -> str:
        body, is_spaced = "", False
        for member in filter(self._members.__contains__, self._node.body):
            stands_apart = _is_method(member) or isinstance(member, ast.Expr)
            body += ("\n\n" if is_spaced or stands_apart else "\n") + self._members[member]
            is_spaced = stands_apart
        return f"{self._head}:\n{textwrap.indent(body.lstrip() or 'pass', '    ')}"

    def _is_kept(self, member: ast.stmt, named: Collection[str]) -> bool:
        names = defined_by(member)
        if not isinstance(member, ast.AnnAssign) and not self._left_out.isdisjoint(names):
            return False
        if self._is_whole or not names:
            return True
        if isinstance(member, ast.AnnAssign) and (self._has_fields or member.value is None):
            return self._has_fields
        return any(name in named or name.endswith("__") for name in names)


def in_order(definitions: list[str]) -> list[str]:
    """Each after those that running it needs. A method may name a subclass, so the order of use does not do."""
    nodes = {text: ast.parse(text).body[0] for text in definitions}
    owners = {name: text for text, node in nodes.items() for name in defined_by(node)}
    seen: set[str] = set()

    def placed(text: str) -> Iterator[str]:
        if text not in seen:
            seen.add(text)
            for name in _read_at_once(nodes[text]):
                yield from placed(owners[name]) if name in owners else ()
            yield text

    return [found for text in definitions for found in placed(text)]


def _read_at_once(node: ast.AST) -> list[str]:
    functions = [part for part in ast.walk(node) if isinstance(part, ast.FunctionDef)]
    later = {part for function in functions for statement in function.body for part in ast.walk(statement)}
    return [name.id for name in outside_names(node) if name not in later]


def _is_method(member: ast.stmt) -> bool:
    return isinstance(member, ast.FunctionDef)
