"""Imported by the fork server, so that every worker starts with the frameworks already loaded."""

import gc
import os
import pickle
import signal
import warnings
from contextlib import suppress

from apitest.engine.environment import SETTINGS_VARIABLE


def _preload() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    # Paddle's start-up chatter would land in the user's data on standard output.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    # If this fails, the first worker meets the same error and can report it.
    with suppress(Exception):
        import apitest.engine.worker  # noqa: F401
        from apitest.modes.loading import preload

        preload(pickle.loads(bytes.fromhex(os.environ[SETTINGS_VARIABLE])))
    # Collections in a worker then skip these objects, whose pages stay shared.
    gc.freeze()


_preload()
