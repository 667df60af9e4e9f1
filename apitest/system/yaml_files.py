"""Loading a YAML file into a schema, with errors that name the file and the line."""

import difflib
import itertools
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from apitest.core.errors import UsageError
from apitest.system.text_files import read_lines


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


S = TypeVar("S", bound=Schema)
Location = Sequence[str | int]

# What web pages, input methods and joined files leave behind unseen. To YAML these are letters.
_PASTED = str.maketrans({"\xa0": " ", "\u3000": " ", "\u200b": None, "\ufeff": None, "\x1a": None})
# Aliases of aliases multiply, so a dozen lines can stand for more values than any machine holds.
_MOST_REPEATED_VALUES = 100_000
_CHARACTERS_IN_A_VALUE = 100


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert, so that the version `3.10` does not become 3.1."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """PyYAML lets through whatever the conversion for a tag raises."""
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError, OverflowError):
            problem = f"the value does not fit its tag !!{node.tag.rpartition(':')[2]}"
            raise yaml.constructor.ConstructorError(problem=problem, problem_mark=node.start_mark) from None


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = "".join(read_lines(path, str(path))).translate(_PASTED)
        try:
            self._root = yaml.compose(text, _TextLoader)
            for node in self._distinct_nodes():
                if isinstance(node, yaml.MappingNode):
                    self._refuse_repeated_keys(node)
            self._data = yaml.load(text, _TextLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            advice = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
            raise UsageError(f"{path}:{line}: not valid YAML: {error.problem}{advice}") from None
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
            raise UsageError(f"{path}: not valid YAML: {error}") from None

    @property
    def is_empty(self) -> bool:
        """Whether it holds comments at most."""
        return self._data is None

    def parse(self, schema: type[S], newest_version: int) -> S:
        if not isinstance(self._data, dict):
            raise self.error([], f"expected a mapping that starts with `version: {newest_version}`")
        version = self._data.get("version")
        if isinstance(version, str) and version.isdecimal():
            # Python's `int` refuses to be converted from or to very long text.
            version = Decimal(version)
        if isinstance(version, (int, Decimal)) and version > newest_version:
            cause = f"format {Decimal(version):.6g} is newer than this apitest reads; upgrade apitest"
            raise self.error(["version"], cause)
        try:
            return schema.model_validate(self._data)
        except ValidationError as error:
            # A misspelt key also leaves the right one missing, and is the better thing to point at.
            problem = max(error.errors(), key=lambda item: item["type"] == "extra_forbidden")
            location = problem["loc"]
            cause = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                cause = "unknown key" + suggest(str(location[-1]), list(_field_names(schema)))
            raise self.error(location, cause) from None

    def error(self, location: Location, cause: str) -> UsageError:
        where = ".".join(map(str, location)) + ": " if location else ""
        return UsageError(f"{self.place(location)}: {where}{cause}")

    def place(self, location: Location) -> str:
        """The file and the line."""
        node, line = self._root, 0
        for part in location:
            if isinstance(node, yaml.MappingNode):
                key, node = next((pair for pair in node.value if pair[0].value == part), (None, None))
                line = key.start_mark.line if key else line
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                node = node.value[part]
                line = node.start_mark.line
        return f"{self.path}:{line + 1}"

    def _distinct_nodes(self) -> list[yaml.Node]:
        """Refuses aliases that repeat too much."""
        sizes: dict[yaml.Node, float] = {}
        repeated = 0.0

        def measure(node: yaml.Node) -> float:
            """How many values it stands for."""
            nonlocal repeated
            if node in sizes:
                repeated += sizes[node]
                if repeated > _MOST_REPEATED_VALUES:
                    cause = f"aliases, such as of the anchor here, repeat over {_MOST_REPEATED_VALUES:,} values"
                    raise UsageError(f"{self.path}:{node.start_mark.line + 1}: {cause}")
            elif isinstance(node, yaml.ScalarNode):
                sizes[node] = 1 + len(node.value) // _CHARACTERS_IN_A_VALUE
            else:
                # An alias inside its own anchor repeats without end.
                sizes[node] = math.inf
                parts = itertools.chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
                sizes[node] = 1 + sum(map(measure, parts))
            return sizes[node]

        if self._root is not None:
            measure(self._root)
        return list(sizes)

    def _refuse_repeated_keys(self, mapping: yaml.MappingNode) -> None:
        seen: list[Any] = []
        for key, _ in mapping.value:
            if key.value in seen:
                raise UsageError(f"{self.path}:{key.start_mark.line + 1}: the key {key.value} is given twice")
            seen.append(key.value)


def suggest(word: str, choices: Sequence[str]) -> str:
    matches = difflib.get_close_matches(word, choices, 1)
    return f"; did you mean {matches[0]}?" if matches else ""


def _field_names(annotation: Any) -> Iterator[str]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, Schema):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from _field_names(field.annotation)
    for argument in get_args(annotation):
        yield from _field_names(argument)
