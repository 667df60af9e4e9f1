"""Recording the tensor calls of a running program. It needs only the standard library, so that any interpreter can."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from apitest.cases.tracing.children import request_tracing
from apitest.cases.tracing.patching import Tracer
from apitest.cases.tracing.recorder import Recorder
from apitest.system.package_path import importable_apitest

__all__ = ["trace"]


@contextmanager
def trace(path: str | os.PathLike[str], *, plain: bool = False) -> Iterator[None]:
    """Adds each new Paddle call in the block, from any thread or child process, to the case file at `path`.

    `plain` leaves out strides and the values of small integer tensors.
    """
    out = Path(path).absolute()
    with importable_apitest() as (folder, environment):
        tracer = Tracer(Recorder(out), plain)
        request_tracing(folder, environment, out, plain)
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
