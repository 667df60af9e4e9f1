"""Imported by the fork server, so that every worker starts with the frameworks already loaded."""

import atexit
import gc
import os
import pickle
import resource
import signal
import warnings
from contextlib import suppress

from apitest.engine.launching import SETTINGS_VARIABLE
from apitest.system.parent_death import dying_with_the_parent


def _preload() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    # Paddle's start-up chatter would land in the user's data on standard output.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    # Imports make next to no garbage, and looking for it is a sixth of their time.
    gc.disable()
    # If this fails, the first worker meets the same error and can report it.
    with dying_with_the_parent(), suppress(Exception):
        import apitest.engine.remote
        import apitest.engine.worker  # noqa: F401
        from apitest.modes.loading import preload

        preload(pickle.loads(bytes.fromhex(os.environ[SETTINGS_VARIABLE])))
    # Collections in a worker then skip these objects, whose pages stay shared.
    gc.freeze()
    gc.enable()
    # The server has nothing to save, and unloading the frameworks takes a second.
    atexit.register(os._exit, 0)


_preload()
