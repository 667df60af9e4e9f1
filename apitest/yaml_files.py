"""Loading a YAML file into a schema, with errors that name the file and the line."""

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from apitest.errors import UsageError
from apitest.text_files import read_lines


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


S = TypeVar("S", bound=Schema)
Location = Sequence[str | int]

# What web pages, input methods and joined files leave behind unseen. To YAML these are letters.
_PASTED = str.maketrans({"\xa0": " ", "\u3000": " ", "\u200b": None, "\ufeff": None, "\x1a": None})


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert, so that the version `3.10` does not become 3.1."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = "".join(read_lines(path, str(path))).translate(_PASTED)
        try:
            self._root = yaml.compose(text, _TextLoader)
            self._refuse_repeated_keys(self._root, set())
            self._data = yaml.load(text, _TextLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            advice = "; indent with spaces, not tabs" * ("'\\t'" in str(error.problem))
            raise UsageError(f"{path}:{line}: not valid YAML: {error.problem}{advice}") from None
        except (yaml.YAMLError, RecursionError) as error:
            raise UsageError(f"{path}: not valid YAML: {error}") from None

    def parse(self, schema: type[S], newest_version: int) -> S:
        if not isinstance(self._data, dict):
            raise self.error([], f"expected a mapping that starts with `version: {newest_version}`")
        version = str(self._data.get("version", ""))
        if version.isdecimal() and int(version) > newest_version:
            raise self.error(["version"], f"format {version} is newer than this apitest reads; upgrade apitest")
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
        node, line = self._root, 0
        for part in location:
            if isinstance(node, yaml.MappingNode):
                key, node = next((pair for pair in node.value if pair[0].value == part), (None, None))
                line = key.start_mark.line if key else line
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                node = node.value[part]
                line = node.start_mark.line
        where = ".".join(map(str, location)) + ": " if location else ""
        return UsageError(f"{self.path}:{line + 1}: {where}{cause}")

    def _refuse_repeated_keys(self, node: yaml.Node | None, visited: set[int]) -> None:
        if id(node) in visited or not isinstance(node, yaml.CollectionNode):
            return
        visited.add(id(node))
        seen: list[Any] = []
        for item in node.value:
            if isinstance(node, yaml.MappingNode):
                key, item = item
                if key.value in seen:
                    raise UsageError(f"{self.path}:{key.start_mark.line + 1}: the key {key.value} is given twice")
                seen.append(key.value)
            self._refuse_repeated_keys(item, visited)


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
