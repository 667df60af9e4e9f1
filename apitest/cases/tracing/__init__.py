"""Recording the tensor calls of a running program. It needs only the standard library, so that any interpreter can."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from apitest.cases.recorded_values import DEFAULT_BUDGET
from apitest.cases.tracing.children import new_tracer, request_tracing
from apitest.cases.tracing.options import TraceOptions
from apitest.cases.tracing.output import counts_folder
from apitest.cases.tracing.summary import summary
from apitest.system.messages import say
from apitest.system.package_path import importable_apitest

__all__ = ["trace"]


@contextmanager
def trace(
    path: str | os.PathLike[str],
    *,
    plain: bool = False,
    programs: bool = False,
    values: bool = False,
    values_budget: int = DEFAULT_BUDGET,
) -> Iterator[None]:
    """Adds each new Paddle call in the block, from any thread or child process, to the case file at `path`.

    `plain` leaves out strides and the values of small integer tensors. `programs` records the flow of data between
    the calls. `values` keeps your real inputs and weights beside the file, in at most `values_budget` bytes.
    """
    if not isinstance(values_budget, int) or values_budget < 0:
        raise ValueError(f"values_budget is a number of bytes, not {values_budget!r}")
    out, options = Path(path).absolute(), TraceOptions(plain, programs, values, values_budget)
    with importable_apitest() as (folder, environment):
        tracer, counts = new_tracer(out, options, folder), counts_folder(out, options, folder)
        skipped = counts.skipped()
        request_tracing(folder, environment, out, options)
        earlier = {name: os.environ.get(name) for name, value in environment.items() if os.environ.get(name) != value}
        try:
            tracer.install()
            os.environ.update({name: environment[name] for name in earlier})
            yield
        finally:
            tracer.uninstall()
            for name, value in earlier.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            for line in summary(counts, skipped, options):
                say(line)
