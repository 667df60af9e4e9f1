"""The environment in which workers start."""

import multiprocessing
import os
import pickle
from multiprocessing.context import BaseContext

from apitest.settings import Settings, traits_of

SETTINGS_VARIABLE = "APITEST_PRELOAD_SETTINGS"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def worker_context(settings: Settings) -> BaseContext:
    """Workers fork from a server that has imported the frameworks, so a restart costs milliseconds."""
    # With more threads, the order of a sum, and so its bits, would depend on the machine.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(settings.threads)))
    os.environ.update(traits_of(settings.mode).environment)
    os.environ[SETTINGS_VARIABLE] = pickle.dumps(settings).hex()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["apitest.engine.preload"])
    return context
