"""apitest: the correctness scanner for PaddlePaddle."""

import importlib
from typing import Any

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # `apitest.trace` loads on first use, so that every other command starts without it.
    if name == "trace":
        return importlib.import_module("apitest.tracing").trace
    raise AttributeError(f"module 'apitest' has no attribute {name!r}")
