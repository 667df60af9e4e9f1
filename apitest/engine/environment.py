"""The environment in which workers start."""

import multiprocessing
import os
from multiprocessing.context import BaseContext

MODE_VARIABLE = "APITEST_PRELOAD_MODE"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def worker_context(mode: str) -> BaseContext:
    """Workers fork from a server that has imported the frameworks, so a restart costs milliseconds."""
    # With more threads, the order of a sum, and so its bits, would depend on the machine.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    os.environ[MODE_VARIABLE] = mode
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["apitest.engine.preload"])
    return context
