"""A contract for import-linter, whose own wildcards cannot select modules by the end of their names."""

from typing import Any

from grimp import ImportGraph
from importlinter import ContractCheck
from importlinter.contracts.forbidden import ForbiddenContract
from importlinter.domain.imports import ModuleExpression

from apitest.ops.discovery import is_torch_file


class OpFilesContract(ForbiddenContract):
    """`forbidden`, with the families' torch files left out of the source modules."""

    def check(self, graph: ImportGraph, verbose: bool, **kwargs: Any) -> ContractCheck:
        patterns: Any = self.source_modules
        modules = {module for pattern in patterns for module in graph.find_matching_modules(pattern.expression)}
        self.source_modules = {ModuleExpression(name) for name in modules if not is_torch_file(name)}  # type: ignore[assignment]
        return super().check(graph, verbose, **kwargs)
