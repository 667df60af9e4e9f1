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
from collections.abc import Hashable, Iterable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import torch

from apitest.cases.classes import kind_of
from apitest.ops import rules as registry
from apitest.paddle2torch import converter, stand_ins
from apitest.paddle2torch.class_source import ClassSource, in_order
from apitest.paddle2torch.definitions import (
    OF_INPUTS,
    PACKAGE,
    annotations_of_inputs,
    is_filled_later,
    is_own,
    is_registration,
    joined,
    looked_up,
    renamed,
)
from apitest.system.python_syntax import Code, Located, ModuleSyntax, outside_names, syntax_of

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
_STAND_INS = {
    (converter.__name__, "convert"): "convert",
    (converter.__name__, "choice_rule_for"): "choice_rule_for",
    (f"{PACKAGE}.ops.layers.attributes", "initializer"): "initializer",
    (f"{PACKAGE}.ops.objects", "Forwarding"): "Options",
    (f"{PACKAGE}.ops.objects", "LayerInfo"): "Options",
}
# Marks what the generator may take for an object, and gives a reference nothing.
_PLAIN_BASE = (f"{PACKAGE}.ops.objects", "Info")
_TABLES = ("RULES", "CHOICE_RULES")


class Source:
    """Collects what calls of rules need, from however many modules, in one namespace."""

    def __init__(self) -> None:
        self._imports = {"import torch"}
        self._definitions: list[str | ClassSource] = []
        self._names: dict[Hashable, str] = {}
        self._taken = {"torch", *vars(builtins)}
        # These tell which rules `convert` needs. With the attributes, they tell which members a class does.
        self._strings: dict[str, None] = {}
        self._attributes: set[str] = set()

    def mention(self, member: str) -> None:
        """Keeps the methods and properties that have this name."""
        self._attributes.add(member)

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
        function = inspect.unwrap(converted.rule) if kind_of(api) else converted.rule
        if kind_of(api) and isinstance(function, FunctionType) and function.__closure__:
            self._lifted(function, f"new_{converted.__name__}")
        if converted.derives_in_place:
            first, out = next(iter(bound.arguments.items()))
            bound.arguments[first] = Code(f"{self.expression(out)}.clone()")
            args, kwargs = bound.args, bound.kwargs
        if isinstance(function, registry.Rename):
            bound.apply_defaults()
            function, args, kwargs = function.target, bound.args, {}
        call = self.called(function, args, kwargs)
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
        return self.called(converted.choice_rule, [answer], converted.for_choice_rule(expected, args, kwargs))

    def text(self) -> tuple[str, str]:
        """The imports and the definitions that the expressions so far need."""
        size, tables = None, []
        # What is added names more in turn.
        while size != (size := (len(self._strings), len(self._attributes), len(self._definitions))):
            named = self._attributes.union(self._strings)
            for item in self._definitions:
                if isinstance(item, ClassSource):
                    item.complete(named)
            tables = list(self._tables())
        imports = sorted(self._imports, key=lambda line: (line.startswith("from"), line))
        return "\n".join(imports), joined(in_order([*map(str, self._definitions), *tables]))

    def expression(self, value: Any) -> str:
        if isinstance(value, str):
            self._strings[value] = None
        if value is None or isinstance(value, (bool, int, str, range, Code, torch.dtype)):
            return repr(value)
        if value is Ellipsis:
            return "..."
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
        if isinstance(value, complex):
            return f"complex({self.arguments([value.real, value.imag])})"
        if isinstance(value, slice):
            return f"slice({self.arguments([value.start, value.stop, value.step])})"
        if isinstance(value, list):
            return f"[{self.arguments(value)}]"
        if isinstance(value, tuple):
            return f"({self.arguments(value)}{',' if len(value) == 1 else ''})"
        if isinstance(value, (set, frozenset)):
            return f"{type(value).__name__}([{self.arguments(sorted(value, key=repr))}])"
        if isinstance(value, Mapping):
            return "{" + ", ".join(": ".join(map(self.expression, pair)) for pair in value.items()) + "}"
        return self._callable(value)

    def called(self, function: Any, args: Iterable[Any], kwargs: dict[str, Any]) -> str:
        if isinstance(function, functools.partial):
            return self.called(function.func, [*function.args, *args], function.keywords | kwargs)
        return f"{self.expression(function)}({self.arguments(args, kwargs)})"

    def arguments(self, args: Iterable[Any], kwargs: Mapping[str, Any] | None = None) -> str:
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
            return f"{partial}({self.arguments([value.func, *value.args], value.keywords)})"
        if isinstance(value, converter.Converted):
            return f"{self.expression(converter.convert)}({self.expression(value.api)})"
        if isinstance(value, registry.Rename):
            kept = value.__signature__.parameters.values()
            parameters = [
                item.name if item.default is item.empty else self.arguments([], {item.name: item.default})
                for item in kept
            ]
            names = ", ".join(item.name for item in kept)
            return f"(lambda {', '.join(parameters)}: {self.expression(value.target)}({names}))"
        if isinstance(value, FunctionType) and value in self._names:
            return self._names[value]
        module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
        if is_own(module) and getattr(sys.modules[module], name, None) is value:
            return self._global(syntax_of(module), name)
        if isinstance(value, FunctionType) and is_own(value.__globals__["__name__"]):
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
        if key in _STAND_INS:
            return self._global(syntax_of(stand_ins.__name__), _STAND_INS[key])
        if key == _PLAIN_BASE:
            return "object"
        if module.name == stand_ins.__name__ and name in _TABLES:
            return self._names.setdefault(key, self.new_name(name))
        if module.name in OF_INPUTS:
            raise LookupError(f"{name} is part of making inputs, and not of a reference")
        statement = module.bindings.get(name)
        if statement is None or is_filled_later(statement, module.values[name]):
            return self._constant(key, name, module.values[name])
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            return self._follow_import(module, name, statement)
        # One statement may assign several names.
        for other in (other for other, binding in module.bindings.items() if binding is statement):
            self._names[module.name, other] = self.new_name(other)
        value = module.values[name]
        kept = [item for item in getattr(statement, "decorator_list", ()) if not is_registration(module, item, value)]
        decorators = "".join(f"@{self._linked(module, item)}\n" for item in kept)
        if isinstance(statement, ast.ClassDef):
            bases = ", ".join(text for base in statement.bases if (text := self._linked(module, base)) != "object")
            head = f"{decorators}class {self._names[key]}{bases and f'({bases})'}"
            self._definitions.append(ClassSource(statement, value, head, functools.partial(self._linked, module)))
        else:
            self._definitions.append(decorators + renamed(self._linked(module, statement), self._names[key]))
        return self._names[key]

    def _follow_import(self, module: ModuleSyntax, name: str, statement: ast.Import | ast.ImportFrom) -> str:
        alias = next(item for item in statement.names if (item.asname or item.name.partition(".")[0]) == name)
        origin = statement.module if isinstance(statement, ast.ImportFrom) else None
        if origin is None or not is_own(origin):
            return self._imported(f"{f'from {origin} ' if origin else ''}import {ast.unparse(alias)}", name)
        original = self._global(syntax_of(origin), alias.name)
        # The alias stays, as it may be there to avoid a local variable.
        return self._constant((module.name, name), name, Code(original)) if alias.asname else original

    def _constant(self, key: Hashable, name: str, value: Any) -> str:
        if key not in self._names:
            self._names[key] = self.new_name(name)
            self._definitions.append(f"{self._names[key]} = {self.expression(value)}")
        return self._names[key]

    def _lifted(self, function: FunctionType, wanted: str = "") -> str:
        """A lambda or an inner function, whose enclosed variables become constants."""
        if function in self._names:
            return self._names[function]
        module = syntax_of(function.__globals__["__name__"])
        node = module.find(function)
        name = self._names[function] = self.new_name(wanted or str(getattr(node, "name", "function")))
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        variables = {variable: cell.cell_contents for variable, cell in cells}
        settled = {part: self.expression(value) for part, value in looked_up(node, module, variables)}
        skipped = {inner for part in settled for inner in ast.walk(part)}
        used = {mention.id for mention in outside_names(node) if mention not in skipped}
        enclosed = {
            variable: self.expression(value)
            if isinstance(value, type)
            else self._constant((function, variable), variable, value)
            for variable, value in variables.items()
            if variable in used
        }
        # Defaults were evaluated in a scope that is gone.
        written = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        settled |= zip(written, map(self.expression, values), strict=True)
        text = self._linked(module, node, enclosed, settled)
        if isinstance(node, ast.Lambda):
            text = f"{name} = ({text})" if "\n" in text else f"{name} = {text}"
        self._definitions.append(renamed(text, name))
        return name

    def _linked(
        self,
        module: ModuleSyntax,
        node: Located,
        enclosed: Mapping[str, str] | None = None,
        settled: Mapping[ast.expr, str] | None = None,
    ) -> str:
        """The text of `node` with every outside name as it is called here."""
        replacements = dict.fromkeys(annotations_of_inputs(module, node), "object") | dict(settled or {})
        replacements |= {part: self.expression(value) for part, value in looked_up(node, module, {})}
        left_out = [*replacements, *getattr(node, "decorator_list", ())]
        skipped = {part for root in left_out for part in ast.walk(root)}
        parts = [part for part in ast.walk(node) if part not in skipped]
        attributes = {part.value: part for part in parts if isinstance(part, ast.Attribute)}
        strings = [item.value for item in parts if isinstance(item, ast.Constant) and isinstance(item.value, str)]
        self._strings |= dict.fromkeys(strings)
        self._attributes.update(part.attr for part in attributes.values())
        for mention in outside_names(node):
            if mention in skipped:
                continue
            value = module.values.get(mention.id)
            if enclosed and mention.id in enclosed:
                replacements[mention] = enclosed[mention.id]
                self.mention(mention.id)
            elif inspect.ismodule(value) and is_own(value.__name__):
                replacements[attributes[mention]] = self._global(syntax_of(value.__name__), attributes[mention].attr)
            else:
                replacements[mention] = self._global(module, mention.id)
        return module.text(node, replacements)

    def _tables(self) -> Iterator[str]:
        """For the stand-ins of the converter."""
        words = list(self._strings)
        # A rule may complete a namespace with an argument, as `scale` does with the name of an activation.
        homes = ["", *(text for text in words if re.fullmatch(r"paddle\.[\w.]+\.", text))]
        named = (home + word for word in words for home in homes)
        apis = [api for api in named if api.startswith("paddle.") and converter.has_rule(api)]
        for table, field in zip(_TABLES, ("rule", "choice_rule"), strict=True):
            if name := self._names.get((stand_ins.__name__, table)):
                functions = {
                    Code(repr(api)): inspect.unwrap(found) if kind_of(api) else found
                    for api in apis
                    if (found := getattr(converter.convert(api), field))
                }
                yield f"{name} = {self.expression(functions)}"
