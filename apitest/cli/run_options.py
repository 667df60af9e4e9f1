"""The flags of `run`, which `compare` and `bisect` take too."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, get_args

from typer import Option

from apitest.workflows.run_options import RunOptions


def takes_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer a flag for each field of `RunOptions`, in place of the command's keyword `chosen`."""
    flags = []
    for field in fields(RunOptions):
        kind, flag = get_args(field.type)
        option = Option(f"--{field.name.replace('_', '-')}", metavar=flag.metavar, help=flag.help, min=flag.least)
        shown = Annotated[kind, option]  # type: ignore[valid-type]
        flags.append(
            inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=shown)
        )

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        chosen = RunOptions(**{flag.name: given.pop(flag.name) for flag in flags})
        chosen.check()
        command(**given, chosen=chosen)

    signature = inspect.signature(command)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "chosen"] + flags
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
