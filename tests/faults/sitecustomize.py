"""Adds real segfaults, hangs and exits to Paddle in the fork server of a test's run. See the `faulty` fixture."""

import ctypes
import os
import signal
import sys
from pathlib import Path

libc = ctypes.PyDLL(None)
state = {"is_damaged": False}


def first_time(name):
    marker = Path(os.environ["FAULT_FOLDER"], name)
    is_first = not marker.exists()
    marker.touch()
    return is_first


def segfault(x):
    ctypes.string_at(0)


def hang(x):
    first_time("hanging")
    # PyDLL keeps the interpreter lock, as a stuck kernel would.
    while True:
        libc.sleep(1000)


def exit_zero(x):
    libc._exit(0)


def segfault_once(x):
    return segfault(x) if first_time("segfault") else x.clone()


def raise_once(x):
    if first_time("raise"):
        raise RuntimeError("only this once")
    return x.clone()


def killed_once(x):
    if first_time("killed"):
        os.kill(os.getpid(), signal.SIGKILL)
    return x.clone()


def damage(x):
    state["is_damaged"] = True
    return x.clone()


def victim(x):
    return segfault(x) if state["is_damaged"] else x.clone()


def segfault_in_backward(x):
    result = x.clone()
    result.register_hook(segfault)
    return result.clone()


def double_free(x):
    libc.malloc.restype = ctypes.c_void_p
    block = ctypes.c_void_p(libc.malloc(5000))
    libc.malloc(5000)
    libc.free(block)
    libc.free(block)


def flood(x):
    os.write(1, b"noise\n" * 2_000_000)
    return x.clone()


def go_static(x):
    result = x.detach()
    sys.modules["paddle"].enable_static()
    return result


if "multiprocessing.forkserver" in " ".join(sys.orig_argv):
    if os.environ.get("FAULT_AT_IMPORT"):
        sys.modules["paddle"] = None
    else:
        import paddle

        crashes = (segfault, hang, exit_zero, segfault_once, segfault_in_backward, double_free)
        for fault in (*crashes, raise_once, killed_once, damage, victim, flood, go_static):
            setattr(paddle, f"fault_{fault.__name__}", fault)
