"""The docstring examples of each of the installed Paddle's APIs."""

import inspect

from apitest.cases.catalog import public_apis
from apitest.workflows.corpus.tasks.harvest import _examples


def by_api(_: list[None]) -> dict[str, list[str]]:
    return {api: list(_examples(inspect.getdoc(function) or "")) for api, function in public_apis().items()}
