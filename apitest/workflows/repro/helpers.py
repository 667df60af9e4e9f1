"""The templates of scripts, and the helper functions and imports that a script takes from them as it needs them."""

import ast
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

import jinja2

_LIBRARIES = ("helpers.py.jinja", "modes.py.jinja")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("apitest.workflows.repro"),
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def helper_names() -> set[str]:
    return set(_library(frozenset()))


def helpers_for(code: str, features: Collection[str] = ()) -> tuple[list[str], list[str]]:
    """The imports and the functions that `code` needs. A helper handles only the rare things named in `features`."""
    library = _library(frozenset(features))
    needed: set[str] = set()
    waiting = [code]
    while waiting:
        found = library.keys() & _names_in(waiting.pop()) - needed
        needed |= found
        waiting += [library[name] for name in found]
    texts = [text for name, text in library.items() if name in needed]
    imports = [text for text in texts if text.startswith(("import ", "from "))]
    return imports, [text for text in texts if text not in imports]


def helper_namespace(code: str) -> dict[str, Any]:
    namespace: dict[str, Any] = {}
    imports, functions = helpers_for(code)
    exec("\n".join([*imports, *functions]), namespace)
    return namespace


@cache
def _library(features: frozenset[str]) -> dict[str, str]:
    text = "\n".join(render(template, features=features) for template in _LIBRARIES)
    lines = text.splitlines()
    return {
        name: "\n".join(lines[node.lineno - 1 - len(getattr(node, "decorator_list", ())) : node.end_lineno])
        for node in ast.parse(text).body
        for name in _bound_by(node)
    }


def _bound_by(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef):
        yield node.name
    elif isinstance(node, (ast.Import, ast.ImportFrom)):
        yield from (alias.asname or alias.name for alias in node.names)


def _names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
