"""In a worker, the fork server or the plug-ins' helper: dying with the coordinator, however that ends. Linux only."""

import ctypes
import fcntl
import multiprocessing.connection
import os
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def become_worker(coordinator_pipe: int) -> None:
    """The kernel kills this process and its children when the coordinator's pipe closes, even in the midst of C++."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # If others exhaust the machine, a worker is the one to lose.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    os.setpgid(0, 0)
    die_with_pipe(coordinator_pipe)


def die_with_pipe(pipe: int) -> None:
    """The group that this process leads is killed when the other end closes."""
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, fcntl.fcntl(pipe, fcntl.F_GETFL) | os.O_ASYNC)
        if multiprocessing.connection.wait([pipe], 0):
            os._exit(1)


@contextmanager
def dying_with_the_parent() -> Iterator[None]:
    """The kernel takes the end of the thread that started this process for the parent's."""
    prctl = getattr(ctypes.CDLL(None), "prctl", lambda *_: None)
    prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    try:
        yield
    finally:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(0))
