"""The syntax of a whole case: steps, the names that they define, and calls as values."""

import re
from typing import Any

from apitest.cases.builtins import CASE_BUILTINS
from apitest.cases.classes import CHAINED, WRAPPERS, is_property, kind_of, methods_of
from apitest.cases.grammar import KEYWORD, MAX_DEPTH, NAME, RESERVED, Parser
from apitest.cases.names import tensor_methods, why_refused
from apitest.core.program import Call, Name, Program, Step, Steps, TensorSpec, owner_of

MAX_STEPS = 10_000
# Through names, a few steps can describe a sequence of any size.
MAX_ITEMS = 500_000

_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_INDEX = re.compile(r"-?\d{1,9}")
_FLAG = re.compile(r"(True|False)\b")
_SEQUENCE = re.compile(r"tuple\s*\(|list\s*\[")


class ProgramParser(Parser):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        # For each name so far, how many items its value holds, and how deeply they are nested.
        self._extents: dict[str, tuple[int, int]] = {}
        # For each name of an object, its class.
        self._classes: dict[str, str] = {}
        self._calls = 0

    def program(self) -> Program:
        """A plain call ends at its bracket, since a tracer may glue another to it. Steps take the rest of the line."""
        self._calls = 0
        steps = [self._step(is_first=True)]
        name, value = steps[0]
        if name is None and type(value) is Call and self._calls == 1 and not kind_of(value.api):
            return value
        while True:
            has_semicolon, before = self.peek() == ";", self.position
            if self.at_end():
                break
            if not has_semicolon:
                self.position = before
                self.fail("expected ';' before the next step")
            if len(steps) == MAX_STEPS:
                self.fail(f"a case has at most {MAX_STEPS:,} steps", self.position)
            steps.append(self._step())
        if not self._calls:
            self.fail("no step calls an API, so there is nothing to check", before)
        last = steps[-1].value
        is_whole_case = len(steps) == 1 and name is None and kind_of(self._class_of(last)) in ("optimizer", "scheduler")
        if type(last) is Call and kind_of(last.api) and not is_whole_case:
            self.fail(f"{last.api} computes nothing by itself: call it or one of its methods", before)
        return Steps(tuple(steps))

    def call(self) -> Call:
        self._calls += 1
        return super().call()

    def named(self, name: str, start: int) -> Any:
        head = name.partition(".")[0]
        if head in self._extents:
            self.position = start + len(head)
            return self._with_methods(self._item_of(head))
        is_called = self.peek() == "("
        if is_called and name in CASE_BUILTINS:
            self._calls += 1
            args, kwargs = self.arguments()
            return Call(name, tuple(args), kwargs)
        if self._extents and head != "paddle" and not (is_called and why_refused(name) is None):
            self.fail(f"the name {head[:60]!r} is not defined by an earlier step", start)
        if not is_called or "." not in name:
            return super().named(name, start)
        self.position = start
        return self._with_methods(self.call())

    def _step(self, is_first: bool = False) -> Step:
        self.peek()
        start = self.position
        keyword = self.take(KEYWORD)
        if is_first and not keyword and not _SEQUENCE.match(self.text, start):
            return Step(None, self._with_methods(self.call()))
        if keyword and keyword[1] in RESERVED:
            self.fail(f"{keyword[1]} is a word of the syntax, and cannot name a step", start)
        start = self.position
        value = None if self.peek() in ('"', "'") else self.value()
        if not isinstance(value, (TensorSpec, Call, Name, list, tuple)):
            self.fail("a step is a tensor, a call, a name, or a tuple or list of these", start)
        items, depth = self._extent(value)
        if items > MAX_ITEMS or depth > MAX_DEPTH:
            self.fail(f"a step holds at most {MAX_ITEMS:,} items, nested at most {MAX_DEPTH} deep", start)
        if keyword is None:
            return Step(None, self._assignment(value) if self.peek() == "=" else value)
        self._classes[keyword[1]] = self._class_of(value)
        self._extents[keyword[1]] = (1, 0) if type(value) is Call else (items, depth)
        return Step(keyword[1], value)

    def _item_of(self, name: str) -> Name:
        path = []
        while self.peek() == "[":
            self.position += 1
            path.append(int(self.word(_INDEX, "a position in a sequence; index a tensor with __getitem__")))
            self.expect("]")
        if self.peek() == "(" and (path or not self._classes[name]):
            self.fail(f"{name} is not a function, and cannot be called", self.position)
        return Name(name, tuple(path))

    def _with_methods(self, value: Name | Call) -> Name | Call:
        depth = self.depth
        while True:
            owner, start = self._class_of(value), self.position
            if owner and self.text.startswith("(", start):
                value = self._member(value, owner, "__call__", start)
            elif self.text.startswith(".", start) and NAME.match(self.text, start + 1):
                self.position += 1
                value = self._member(value, owner, self.word(_WORD, "a method"), start + 1)
            else:
                self.depth = depth
                return value
            # Each call of a chain holds the one before it.
            self.depth += 1
            if self.depth > MAX_DEPTH:
                self.fail(f"calls are chained or nested more than {MAX_DEPTH} deep", start)

    def _member(self, value: Name | Call, owner: str, name: str, start: int) -> Call:
        api, kind = f"{owner or 'paddle.Tensor'}.{name}", kind_of(owner)
        self._calls += 1
        if is_property(api):
            if self.text.startswith("(", self.position):
                self.fail(f"{name} is a property, and is written without brackets", start)
            return Call(api, (value,), {}, is_method=True)
        if kind is None and name not in tensor_methods():
            self.fail(f"{name[:60]!r} is not one of the tensor methods that a case may call", start)
        if kind is not None and name not in methods_of(kind):
            allowed = ", ".join(method for method in methods_of(kind) if method != "__call__") or "none"
            what = "be called" if name == "__call__" else f"have {name[:60]!r} called"
            self.fail(f"in a case, {owner} cannot {what}; the methods allowed are {allowed}", start)
        args, kwargs = self.arguments()
        return Call(api, (value, *args), kwargs, is_method=True)

    def _assignment(self, target: Any) -> Call:
        if type(target) is not Call or target.api != "paddle.Tensor.stop_gradient":
            self.fail("only a name or a tensor's stop_gradient can be assigned to", self.position)
        self.position += 1
        flag = self.word(_FLAG, "True or False") == "True"
        return Call("paddle.Tensor.__setattr__", (target.args[0], "stop_gradient", flag), {}, is_method=True)

    def _class_of(self, value: Any) -> str:
        """Empty unless the value is an object."""
        if type(value) is Name:
            return "" if value.path else self._classes[value.name]
        if type(value) is not Call:
            return ""
        if value.api in WRAPPERS:
            return self._class_of(value.args[0] if value.args else value.kwargs.get("layer"))
        if value.api.rpartition(".")[2] in CHAINED:
            return owner_of(value.api)
        return value.api if kind_of(value.api) else ""

    def _extent(self, value: Any) -> tuple[int, int]:
        if type(value) is Name:
            return self._extents[value.name]
        if type(value) is Call:
            value = (*value.args, *value.kwargs.values())
        elif type(value) is dict:
            value = tuple(value.values())
        if not isinstance(value, (list, tuple)):
            return 1, 0
        extents = [self._extent(item) for item in value]
        return 1 + sum(items for items, _ in extents), 1 + max((depth for _, depth in extents), default=0)
