"""The source of rules, with the helpers and constants that they use, as code that needs only torch."""

import ast
import builtins
import functools
import inspect
import keyword
import math
import operator
import re
import sys
from collections.abc import Hashable, Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any

import torch

from apitest.ops import rules as registry
from apitest.paddle2torch import converter
from apitest.system.python_syntax import Code, Located, ModuleSyntax, outside_names, syntax_of

_PACKAGE = __name__.partition(".")[0]
# Torch's functions do not know their public names, so they are looked for here.
_HOMES = {
    "torch": torch,
    "torch.linalg": torch.linalg,
    "torch.special": torch.special,
    "torch.fft": torch.fft,
    "torch.nn.functional": torch.nn.functional,
    "torch.Tensor": torch.Tensor,
    "math": math,
    "operator": operator,
}
# Stands in for the converter in rules that call another API.
_CONVERT = """def {name}(api):
    def call(*args, out=None, **kwargs):
        result = {{{table}}}[api](*args, **kwargs)
        return result if out is None else {overwrite}(out, result)

    return call"""


class Source:
    """Collects what calls of rules need, from however many modules, in one namespace."""

    def __init__(self) -> None:
        self._imports = {"import torch"}
        self._definitions: list[str] = []
        self._names: dict[Hashable, str] = {}
        self._taken = {"torch", *vars(builtins)}
        self._mentioned_apis: list[str] = []

    def new_name(self, wanted: str) -> str:
        name = wanted
        # An underscore, since a number might give the name of some function's local variable.
        while name in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(name)
        return name

    def call(self, api: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        """The expression for a call of `api`. Raises `NoRule`, or `TypeError` if the arguments do not fit."""
        converted = converter.convert(api)
        out = None if "out" in converted.rule_signature.parameters else kwargs.get("out")
        args, kwargs = converted.for_rule(args, kwargs)
        bound = converted.rule_signature.bind(*args, **kwargs)
        function = converted.rule
        if converted.derives_in_place:
            first, out = next(iter(bound.arguments.items()))
            bound.arguments[first] = Code(f"{self.expression(out)}.clone()")
            args, kwargs = bound.args, bound.kwargs
        if isinstance(function, registry.Rename):
            bound.apply_defaults()
            function, args, kwargs = function.target, bound.args, {}
        call = self._called(function, args, kwargs)
        if out is None:
            return call
        overwrite, target = self.expression(converter._overwrite), self.expression(out)
        return (
            f"{overwrite}({target}, {call})" if isinstance(out, Code) else f"tuple(map({overwrite}, {target}, {call}))"
        )

    def follow_choices(
        self, api: str, args: tuple[Any, ...], kwargs: dict[str, Any], answer: Code, expected: Code
    ) -> str:
        """The expression for a call of the API's choice rule."""
        converted = converter.convert(api)
        return self._called(converted.choice_rule, [answer], converted.for_choice_rule(expected, args, kwargs))

    def text(self) -> tuple[str, str]:
        """The imports and the definitions that the expressions so far need."""
        stand_in = [self._convert_stand_in()] if converter.convert in self._names else []
        imports = sorted(self._imports, key=lambda line: (line.startswith("from"), line))
        return "\n".join(imports), _joined([*self._definitions, *stand_in])

    def expression(self, value: Any) -> str:
        if isinstance(value, str):
            self._mentioned_apis.append(value)
        if value is None or isinstance(value, (bool, int, str, range, Code, torch.dtype)):
            return repr(value)
        if value is Ellipsis:
            return "..."
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
        if isinstance(value, complex):
            return f"complex({self._arguments([value.real, value.imag])})"
        if isinstance(value, slice):
            return f"slice({self._arguments([value.start, value.stop, value.step])})"
        if isinstance(value, list):
            return f"[{self._arguments(value)}]"
        if isinstance(value, tuple):
            return f"({self._arguments(value)}{',' if len(value) == 1 else ''})"
        if isinstance(value, (set, frozenset)):
            return f"{type(value).__name__}([{self._arguments(sorted(value, key=repr))}])"
        if isinstance(value, Mapping):
            return "{" + ", ".join(": ".join(map(self.expression, pair)) for pair in value.items()) + "}"
        return self._callable(value)

    def _called(self, function: Any, args: Iterable[Any], kwargs: dict[str, Any]) -> str:
        if isinstance(function, functools.partial):
            return self._called(function.func, [*function.args, *args], function.keywords | kwargs)
        return f"{self.expression(function)}({self._arguments(args, kwargs)})"

    def _arguments(self, args: Iterable[Any], kwargs: Mapping[str, Any] | None = None) -> str:
        named = [
            f"{key}={self.expression(value)}"
            if key.isidentifier() and not keyword.iskeyword(key)
            else f"**{self.expression({key: value})}"
            for key, value in (kwargs or {}).items()
        ]
        return ", ".join([*map(self.expression, args), *named])

    def _callable(self, value: Any) -> str:
        if isinstance(value, functools.partial):
            partial = self._imported("import functools", "functools") + ".partial"
            return f"{partial}({self._arguments([value.func, *value.args], value.keywords)})"
        if isinstance(value, converter.Converted):
            return f"{self._convert_name()}({self.expression(value.api)})"
        if isinstance(value, registry.Rename):
            kept = value.__signature__.parameters.values()
            parameters = [
                item.name if item.default is item.empty else self._arguments([], {item.name: item.default})
                for item in kept
            ]
            names = ", ".join(item.name for item in kept)
            return f"(lambda {', '.join(parameters)}: {self.expression(value.target)}({names}))"
        module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
        if _is_own(module) and getattr(sys.modules[module], name, None) is value:
            return self._global(syntax_of(module), name)
        if isinstance(value, FunctionType) and _is_own(value.__globals__["__name__"]):
            return self._lifted(value)
        if getattr(builtins, name, None) is value:
            return name
        for home, namespace in _HOMES.items():
            members = vars(namespace) if isinstance(namespace, ModuleType) else {name: getattr(namespace, name, None)}
            if found := [key for key, member in members.items() if member is value]:
                root = home.partition(".")[0]
                self._imported(f"import {root}", root)
                return f"{home}.{name if name in found else max(found, key=lambda key: not key.startswith('_'))}"
        raise LookupError(f"there is no source for {value!r}")

    def _imported(self, line: str, name: str) -> str:
        is_submodule = line.startswith(f"import {name}.") and " as " not in line
        if line not in self._imports and name in self._taken and not is_submodule:
            if line not in self._names:
                self._names[line] = self.new_name(name)
                self._imports.add(f"{line.partition(' as ')[0]} as {self._names[line]}")
            return self._names[line]
        self._imports.add(line)
        self._taken.add(name)
        return name

    def _global(self, module: ModuleSyntax, name: str) -> str:
        """What a module's global is called here. Its definition is added the first time."""
        key = (module.name, name)
        if key in self._names:
            return self._names[key]
        if name not in module.values:
            return name
        if module.values[name] is converter.convert:
            return self._convert_name()
        statement = module.bindings.get(name)
        if statement is None:
            return self._constant(key, name, module.values[name])
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            return self._follow_import(module, name, statement)
        # One statement may assign several names.
        for other in (other for other, binding in module.bindings.items() if binding is statement):
            self._names[module.name, other] = self.new_name(other)
        kept = [item for item in getattr(statement, "decorator_list", ()) if not _is_registration(module, item)]
        decorators = "".join(f"@{self._linked(module, item)}\n" for item in kept)
        self._definitions.append(decorators + _renamed(self._linked(module, statement), self._names[key]))
        return self._names[key]

    def _follow_import(self, module: ModuleSyntax, name: str, statement: ast.Import | ast.ImportFrom) -> str:
        alias = next(item for item in statement.names if (item.asname or item.name.partition(".")[0]) == name)
        origin = statement.module if isinstance(statement, ast.ImportFrom) else None
        if origin is None or not _is_own(origin):
            return self._imported(f"{f'from {origin} ' if origin else ''}import {ast.unparse(alias)}", name)
        original = self._global(syntax_of(origin), alias.name)
        # The alias stays, as it may be there to avoid a local variable.
        return self._constant((module.name, name), name, Code(original)) if alias.asname else original

    def _constant(self, key: Hashable, name: str, value: Any) -> str:
        if key not in self._names:
            self._names[key] = self.new_name(name)
            self._definitions.append(f"{self._names[key]} = {self.expression(value)}")
        return self._names[key]

    def _lifted(self, function: FunctionType) -> str:
        """A lambda or an inner function, whose enclosed variables become constants."""
        if function in self._names:
            return self._names[function]
        module = syntax_of(function.__globals__["__name__"])
        node = module.find(function)
        name = self._names[function] = self.new_name(getattr(node, "name", "function"))
        enclosed = {
            variable: self._constant((function, variable), variable, cell.cell_contents)
            for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        }
        # Defaults were evaluated in a scope that is gone.
        written = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        defaults = dict(zip(written, map(self.expression, values), strict=True))
        text = self._linked(module, node, enclosed, defaults)
        if isinstance(node, ast.Lambda):
            text = f"{name} = ({text})" if "\n" in text else f"{name} = {text}"
        self._definitions.append(_renamed(text, name))
        return name

    def _linked(
        self,
        module: ModuleSyntax,
        node: Located,
        enclosed: Mapping[str, str] | None = None,
        settled: Mapping[ast.expr, str] | None = None,
    ) -> str:
        """The text of `node` with every outside name as it is called here."""
        replacements = dict(settled or {})
        left_out = [*replacements, *getattr(node, "decorator_list", ())]
        skipped = {part for root in left_out for part in ast.walk(root)}
        parts = [part for part in ast.walk(node) if part not in skipped]
        self._mentioned_apis += [
            item.value for item in parts if isinstance(item, ast.Constant) and isinstance(item.value, str)
        ]
        attributes = {part.value: part for part in parts if isinstance(part, ast.Attribute)}
        for mention in outside_names(node):
            if mention in skipped:
                continue
            value = module.values.get(mention.id)
            if enclosed and mention.id in enclosed:
                replacements[mention] = enclosed[mention.id]
            elif inspect.ismodule(value) and _is_own(value.__name__):
                replacements[attributes[mention]] = self._global(syntax_of(value.__name__), attributes[mention].attr)
            else:
                replacements[mention] = self._global(module, mention.id)
        return module.text(node, replacements)

    def _convert_name(self) -> str:
        if converter.convert not in self._names:
            self._names[converter.convert] = self.new_name("convert")
        return self._names[converter.convert]

    def _convert_stand_in(self) -> str:
        table = {}
        # A rule may complete a namespace with an argument, as `scale` does with the name of an activation.
        homes = ["", *(text for text in self._mentioned_apis if re.fullmatch(r"paddle\.[\w.]+\.", text))]
        # The list grows as the rules that it names are added.
        for api in (home + name for name in self._mentioned_apis for home in homes):
            if api not in table and api.startswith("paddle.") and converter.has_rule(api):
                table[api] = self.expression(converter.convert(api).rule)
        return _CONVERT.format(
            name=self._convert_name(),
            table=", ".join(f"{api!r}: {function}" for api, function in table.items()),
            overwrite=self.expression(converter._overwrite),
        )


def _is_own(module: str) -> bool:
    return module.partition(".")[0] == _PACKAGE


def _is_registration(module: ModuleSyntax, decorator: ast.expr) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else None
    return isinstance(called, ast.Name) and module.values.get(called.id) in (registry.rule, registry.choice_rule)


def _renamed(definition: str, name: str) -> str:
    return re.sub(r"\A(def|class) \w+", rf"\1 {name}", definition)


def _joined(definitions: list[str]) -> str:
    """Two blank lines around functions and classes, and none between constants."""
    spaced = (f"\n\n{text}\n\n" if text.startswith(("def ", "class ", "@")) else text for text in definitions)
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join(spaced)).strip("\n")
